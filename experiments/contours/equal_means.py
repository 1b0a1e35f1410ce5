"""Figure 6: two Gaussian regions with the same mean, one with twice the deviation of the other."""

import numpy as np
from comparison import SEARCHES, arguments, disc, draw_row, panels, print_row, print_successes, run_all, save

import stochseg as ss

SHAPE = (96, 96)
STARTS = {"overlapping start": disc(SHAPE, (36, 36), 24), "distant start": disc(SHAPE, (13, 13), 9)}


def flower() -> np.ndarray:
    rows, columns = np.indices(SHAPE) - 51.3
    radius = np.hypot(rows, columns)
    return 1 + ((radius < 28 + 8 * np.sin(5 * np.arctan2(rows, columns))) & (radius > 9))


def main() -> None:
    folder, seeds = arguments(__doc__, 10)
    truth = flower()
    images = [truth * np.random.default_rng(seed).standard_normal(SHAPE) for seed in seeds]
    energies = [ss.Energy(image, model="gaussian", temperature=1) for image in images]
    figure, rows = panels(len(STARTS))
    print_row("Under 6% wrong", SEARCHES)
    for row, (title, start) in zip(rows, STARTS.items(), strict=True):
        runs = [run_all(energy, start, seed) for seed, energy in zip(seeds, energies, strict=True)]
        print_successes(title, runs, truth, 0.06)
        draw_row(row, images[0], start, runs[0])
    save(figure, folder, "equal-means")


if __name__ == "__main__":
    main()
