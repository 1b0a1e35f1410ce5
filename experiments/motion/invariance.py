"""Figures 2 and 3, right: how much the final area depends on the choice of phi, under Itô and Stratonovich noise.

Each run moves a signed distance d and its warp, 6 (exp(d / 6) - 1), by the same noise. There is no redistancing,
except where the label says so.
"""

import numpy as np
from common import ball, mean_and_error, output_folder, panels, save, size

import stochseg as ss

WARP, RUNS, DT = 6, 12, 0.02
TIMES = np.linspace(0, 8, 5)
SCHEMES = {
    "Itô": {"calculus": "ito"},
    "Stratonovich": {},
    "Stratonovich, Δx = 0.5": {"spacing": 0.5},
    "Stratonovich, redistanced": {"redistance": True},
}


def areas(phi: np.ndarray, spacing: float, **options) -> np.ndarray:
    found = []
    options |= {"dt": DT, "spacing": spacing, "frame_interval": TIMES[1]}
    ss.evolve(phi, TIMES[-1], callback=lambda _, frame: found.append(size(frame, spacing)), **options)
    return np.array(found)


def relative_difference(spacing: float = 1.0, redistance: bool = False, **options) -> tuple[np.ndarray, np.ndarray]:
    """The change of the mean area that the warp causes, in percent, at each of TIMES, and its standard error."""
    disc = ball(16, 64, spacing=spacing)
    plain, warped = (
        np.array([areas(phi, spacing, redistance=redistance, rng=seed, **options) for seed in range(RUNS)])
        for phi in (disc, WARP * np.expm1(disc / WARP))
    )
    return mean_and_error(100 * (warped - plain) / plain.mean(axis=0))


def main() -> None:
    folder = output_folder(__doc__)
    figure, (one, several) = panels(2)
    gaps = [32, 16, 8, 4]
    for label, options in SCHEMES.items():
        mean, error = relative_difference(**options)
        one.errorbar(TIMES, mean, error, marker="o", label=label)
        print(f"{label}, one source: {mean.round(2)} % at T = {TIMES}, ± {error[-1]:.2f}")
        mean, error = np.array([relative_difference(source_spacing=gap, **options) for gap in gaps])[..., -1].T
        several.errorbar([str(gap) for gap in gaps], mean, error, marker="o", label=label)
        print(f"{label}, source spacings {gaps}: {mean.round(2)} % ± {error.round(2)}")
    one.set(xlabel="T", ylabel="change of the mean area, %", title="One source")
    several.set(xlabel="source spacing", title=f"Several sources, T = {TIMES[-1]:g}")
    several.sharey(one)
    one.legend()
    save(figure, folder, "invariance")


if __name__ == "__main__":
    main()
