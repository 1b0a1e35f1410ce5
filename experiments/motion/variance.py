"""Figures 2 and 3, left: the variance of a disc's area as Δt and Δx shrink, and against time, with a ball's too."""

import numpy as np
from common import ball, brownian_paths, output_folder, panels, save, size, variance_and_error
from matplotlib.axes import Axes

import stochseg as ss

RADIUS, SIDE, DURATION = 12, 44, 4


def exact_variance(ndim: int, radius: float, time: np.ndarray | float) -> np.ndarray | float:
    """Of the size of a disc or ball of radius R + W(t), while it is unlikely to have vanished."""
    if ndim == 2:
        return np.pi**2 * (4 * radius**2 * time + 2 * time**2)
    return (4 * np.pi / 3) ** 2 * (9 * radius**4 * time + 36 * radius**2 * time**2 + 15 * time**3)


def against_step(axes: Axes) -> None:
    """Every setting follows the same paths, so that their differences are not sampling noise."""
    counts, finest = [4, 16, 64, 256], 256
    paths = brownian_paths(np.random.default_rng(0), 200, DURATION, finest)
    exact = exact_variance(2, RADIUS, DURATION)
    on_these_paths, error = variance_and_error(np.pi * (RADIUS + paths[:, -1]) ** 2)
    print(f"Exact radii on these paths: {on_these_paths / exact:.4f} ± {error / exact:.2f} of the closed form")
    for spacing, erroneous in [(4, False), (2, False), (1, False), (1, True)]:
        disc, ratios = ball(RADIUS, SIDE, spacing=spacing), []
        for count in counts:
            # Increments of Δt N(0, 1) in place of √Δt N(0, 1).
            scale = np.sqrt(DURATION / count) if erroneous else 1.0
            options = {"noise": scale, "dt": DURATION / count, "spacing": spacing}
            ends = (ss.evolve(disc, DURATION, brownian=path[:: finest // count], **options) for path in paths)
            ratios.append(np.var([size(phi, spacing) for phi in ends], ddof=1) / on_these_paths)
        label = "Δt in place of √Δt" if erroneous else f"Δx = {spacing}"
        axes.plot(np.divide(counts, DURATION), ratios, "o--" if erroneous else "o-", label=label)
        print(f"{label}: variance over exact {np.round(ratios, 4)} at {counts} steps")
    axes.set(xscale="log", xlabel="1 / Δt", ylabel="variance of the area / exact", title="Convergence")
    axes.legend()


def against_time(axes: Axes, ndim: int, radius: float, side: float, duration: float, runs: int) -> None:
    start, times = ball(radius, side, ndim), np.linspace(0, duration, 9)
    sizes = []
    for seed in range(runs):
        ss.evolve(start, duration, dt=times[1], callback=lambda _, phi: sizes.append(size(phi)), rng=[ndim, seed])
    variance, error = variance_and_error(np.reshape(sizes, (runs, -1)))
    exact = exact_variance(ndim, radius, times)
    linear = exact_variance(ndim, radius, 1e-9) / 1e-9 * times
    axes.errorbar(times, variance, error, fmt="o", label="measured")
    axes.plot(times, exact, "k", label="closed form")
    axes.plot(times, linear, "k:", label="its linear term")
    name = "area of a disc" if ndim == 2 else "volume of a ball"
    axes.set(xlabel="T", ylabel="variance", title=f"The {name}, R = {radius}")
    axes.ticklabel_format(axis="y", scilimits=(0, 0))
    axes.legend()
    print(f"{name}: variance over closed form {(variance[1:] / exact[1:]).round(2)} at T = {times[1:]}")
    print(f"  at the end ± {error[-1] / exact[-1]:.2f}; closed form over its linear term {exact[-1] / linear[-1]:.2f}")


def main() -> None:
    folder = output_folder(__doc__)
    figure, axes = panels(3)
    against_step(axes[0])
    against_time(axes[1], 2, radius=12, side=56, duration=16, runs=1000)
    against_time(axes[2], 3, radius=8, side=38, duration=8, runs=300)
    save(figure, folder, "variance")


if __name__ == "__main__":
    main()
