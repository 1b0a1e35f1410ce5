"""Figures 7, 9 and 10: photographs from scikit-image, with one Gaussian or a mixture of three in each region.

They have no true outline. A run succeeds if it gains 95% of the most that any run gains over a single region.
"""

import numpy as np
from comparison import SEARCHES, arguments, disc, draw_row, panels, print_row, run_all, save
from skimage import data, transform

import stochseg as ss

HEIGHT = 96
PHOTOGRAPHS = {
    "camera": (data.camera, "gaussian"),
    "tissue": (data.immunohistochemistry, "gaussian"),
    "coffee": (data.coffee, ss.Mixture(3, algorithm="kmeans")),
    "astronaut": (data.astronaut, ss.Mixture(3, algorithm="kmeans")),
}


def main() -> None:
    folder, seeds = arguments(__doc__, 5)
    figure, rows = panels(len(PHOTOGRAPHS))
    print_row("95% of the gain", SEARCHES)
    for row, (name, (load, model)) in zip(rows, PHOTOGRAPHS.items(), strict=True):
        original = load()
        channel_axis = -1 if original.ndim == 3 else None
        image = transform.rescale(original, HEIGHT / len(original), channel_axis=channel_axis)
        energy, shape = ss.Energy(image, model=model, channel_axis=channel_axis), image.shape[:2]
        starts = [disc(shape, np.random.default_rng(seed).uniform(0.2, 0.8, 2) * shape, HEIGHT / 6) for seed in seeds]
        runs = [run_all(energy, start, seed) for seed, start in zip(seeds, starts, strict=True)]
        gains = energy(np.ones(shape, int)) - np.array([[found.energy for found in run.values()] for run in runs])
        shares = gains.T / gains.max()
        print_row(name, (f"{np.sum(share >= 0.95)}/{len(runs)} ({np.median(share):.0%})" for share in shares))
        draw_row(row, image, starts[0], runs[0])
    save(figure, folder, "photographs")


if __name__ == "__main__":
    main()
