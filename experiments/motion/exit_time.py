"""Figure 5: the mean time until some point of a circle is δ from where the circle began."""

import numpy as np
from common import ball, mean_and_error, output_folder, panels, save

import stochseg as ss

RADIUS, SIDE, DT = 20, 64, 1 / 64
DISC = ball(RADIUS, SIDE)
DISTANCES = np.array([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])


def farthest(phi: np.ndarray) -> float:
    """How far from the first circle the front gets, among its crossings of the grid's lines."""
    found = 0.0
    for now, start in ((phi, DISC), (phi.T, DISC.T)):
        cut = (now[:-1] > 0) != (now[1:] > 0)
        share = now[:-1][cut] / (now[:-1][cut] - now[1:][cut])
        found = np.abs((1 - share) * start[:-1][cut] + share * start[1:][cut]).max(initial=found)
    return found


def exit_times(gap: float | None, seed: int) -> list[float]:
    times = []

    def watch(time: float, phi: np.ndarray) -> None:
        times.extend([time] * int(np.sum(DISTANCES[len(times) :] <= farthest(phi))))
        if len(times) == len(DISTANCES):
            raise StopIteration

    ss.evolve(DISC, 1e4, source_spacing=gap, dt=DT, callback=watch, rng=seed)
    return times


def main() -> None:
    folder = output_folder(__doc__)
    figure, (by_distance, by_count) = panels(2)
    counts, factors = [], []
    for gap in (None, 64, 32, 16, 8, 4, 2):
        times = np.array([exit_times(gap, seed) for seed in range(100 if gap is None else 50)])
        mean, error = mean_and_error(times)
        counts.append(1 if gap is None else (SIDE // gap + 1) ** 2)
        factors.append(np.array(mean_and_error(times / DISTANCES**2)))
        if gap in (None, 32, 8, 2):
            by_distance.errorbar(DISTANCES, mean, error, marker="o", label=f"m = {counts[-1]}")
        power = np.polyfit(np.log(DISTANCES), np.log(mean), 1)[0]
        factor, doubt = factors[-1][:, [1, -1]].round(2)
        print(f"spacing {gap}, {counts[-1]} sources: T/δ² at δ = 2 and 6 is {factor} ± {doubt}, power {power:.2f}")
    by_distance.plot(DISTANCES, DISTANCES**2, "k:", label="δ²")
    by_distance.set(xscale="log", yscale="log", xlabel="δ, pixels", ylabel="mean exit time T")
    by_distance.set_xticks(DISTANCES, [f"{distance:g}" for distance in DISTANCES])
    by_distance.legend()
    for place in (1, 3, 5):
        by_count.errorbar(counts, *np.array(factors)[..., place].T, marker="o", label=f"δ = {DISTANCES[place]:g}")
    by_count.set(xscale="log", xlabel="number of sources m", ylabel="T / δ²", ylim=(0, None))
    by_count.legend()
    save(figure, folder, "exit-time")


if __name__ == "__main__":
    main()
