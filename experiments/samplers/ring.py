"""A ring, from a disc. A method that moves one curve finds the outer edge and never the hole."""

import numpy as np
from common import disc, observe, output_folder, picture_grid, polar, save

import stochseg as ss

SIDE = 96
RUNS = {"bfps": 4, "ufps": 4, "gimh": 4, "chen-radke": 80, "fan": 200}  # and the sweeps between their draws


def main() -> None:
    folder, radius = output_folder(__doc__), polar(SIDE)[0]
    truth, init = 1 + ((radius > 0.17) & (radius < 0.36)), disc(SIDE, 0.42)
    image = observe(truth, 0.6)
    energy = ss.Energy(image)
    figure, panels = picture_grid(1, 1 + len(RUNS))
    panels[0].imshow(image, cmap="gray")
    panels[0].contour(init, [1.5], colors="tab:orange")
    panels[0].set_title("image and start")
    for axes, (method, thin) in zip(panels[1:], RUNS.items(), strict=True):
        post = ss.sample(energy, method=method, init=init, draws=50, thin=thin, doubt="noise", rng=0, workers=1)
        print(f"{method}: {np.mean(post.labels != truth):.1%} of pixels wrong")
        axes.imshow(post.probability[1], cmap="gray", vmin=0, vmax=1)
        axes.set_title(method)
    print(f"the hole is {np.mean(radius <= 0.17):.1%} of the image")
    save(figure, folder, "ring")


if __name__ == "__main__":
    main()
