"""The marginals of many draws against one descent and against the best outline, at low and at high noise."""

import numpy as np
from common import disc, observe, output_folder, picture_grid, save, star

import stochseg as ss

SIDE, NOISES, IMAGES = 128, (0.5, 2.0), 5


def main() -> None:
    folder, truth, init = output_folder(__doc__), star(SIDE), disc(SIDE)
    figure, grid = picture_grid(len(NOISES), 5)
    print("| Noise | One descent | `segment` | `bfps` marginals | `auto` marginals |\n|---|--:|--:|--:|--:|")
    for panels, noise in zip(grid, NOISES, strict=True):
        errors = []
        for seed in range(IMAGES):
            image = observe(truth, noise, seed)
            energy, options = ss.Energy(image), {"rng": seed, "workers": 1}
            results = {
                "one descent": ss.segment(energy, method="descent", init=init, **options),
                "segment": ss.segment(energy, **options),
                "bfps marginals": ss.sample(energy, method="bfps", init=init, draws=40, thin=12, **options),
                "auto marginals": ss.sample(energy, **options),
            }
            errors.append([np.mean(result.labels != truth) for result in results.values()])
        print(f"| {noise} |", *(f"{error:.2%} |" for error in np.mean(errors, axis=0)), flush=True)
        panels[0].imshow(image, cmap="gray")
        panels[0].set_title(f"noise {noise}")
        for axes, (name, result) in zip(panels[1:], results.items(), strict=True):
            shown = result.probability[1] if isinstance(result, ss.Posterior) else result.labels == 2
            axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
            axes.contour(truth, [1.5], colors="tab:orange", linewidths=0.7)
            axes.set_title(name)
    save(figure, folder, "marginals")


if __name__ == "__main__":
    main()
