"""Figure 8: a square and its background, each a mixture of two colours, fitted by k-means.

The fit is a black box, so the speed of the descent is not the gradient of the energy.
"""

import numpy as np
from comparison import SEARCHES, arguments, draw_row, panels, print_row, print_successes, run_all, save

import stochseg as ss

SIDE, SQUARE, NOISE = 80, 32, 0.15
# By region and component. The two regions have the same mean colour.
COLOURS = np.array([[(0.75, 0.35, 0.5), (0.25, 0.65, 0.5)], [(0.65, 0.75, 0.5), (0.35, 0.25, 0.5)]])
SHIFTS = (10, 20)


def square(shift: int) -> np.ndarray:
    labels, first = np.ones((SIDE, SIDE), np.uint8), (SIDE - SQUARE) // 2 + shift
    labels[first : first + SQUARE, first : first + SQUARE] = 2
    return labels


def picture(rng: np.random.Generator) -> np.ndarray:
    return rng.normal(COLOURS[square(0) - 1, rng.integers(2, size=(SIDE, SIDE))], NOISE)


def main() -> None:
    folder, seeds = arguments(__doc__, 10)
    images = [picture(np.random.default_rng(seed)) for seed in seeds]
    model = ss.Mixture(2, algorithm="kmeans")
    energies = [ss.Energy(image, channel_axis=-1, model=model, temperature=1) for image in images]
    figure, rows = panels(len(SHIFTS), more=1)
    print_row("Under 1% wrong", SEARCHES)
    for row, shift in zip(rows, SHIFTS, strict=True):
        runs = [run_all(energy, square(shift), seed) for seed, energy in zip(seeds, energies, strict=True)]
        print_successes(f"shifted by {shift}", runs, square(0), 0.01)
        draw_row(row, images[0].clip(0, 1), square(shift), runs[0])
        path = range(-shift, shift + 1)
        row[-1].plot(path, [energies[0](square(at)) for at in path], "k.-")
        row[-1].set(xlabel="shift of the square", ylabel="energy")
    save(figure, folder, "mixture-square")


if __name__ == "__main__":
    main()
