"""What a pilot's counts say of its regions: how they look, and how well they can be told apart."""

from itertools import combinations

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import count_codes
from stochseg.fitting.pilot import Pilot

_PILED_UP = 0.3  # of a region; a Poisson count of 1.2 is zero so often


def code_shares(counts: np.ndarray) -> np.ndarray:
    """Each column of counts over its sum. That of an empty region stays 0."""
    return counts / counts.sum(0).clip(1)


def region_means(energy: BoundEnergy, counts: np.ndarray, power: int = 1) -> np.ndarray:
    """The mean of a power of the palette's first channel under each label, 0 included, from a state's counts."""
    assert energy.palette is not None
    return energy.palette.means[:, 0] ** power @ code_shares(counts[:-1])


def region_quantiles(energy: BoundEnergy, counts: np.ndarray) -> np.ndarray:
    """(3, regions) values of the first channel: the median, and where a Gaussian is one standard deviation from it."""
    assert energy.palette is not None
    order = np.argsort(values := energy.palette.means[:, 0])
    places = (code_shares(counts[order, 1:]).cumsum(0) < np.array([0.16, 0.5, 0.84])[:, None, None]).sum(1)
    return values[order].take(places, mode="clip")


def has_one_variance(energy: BoundEnergy) -> bool:
    """Whether the model's regions differ in their means alone, under the same noise."""
    return bool(getattr(energy.model, "shared", False))


def is_piled_up(energy: BoundEnergy, counts: np.ndarray) -> bool:
    """Whether much of a region has the lowest or the highest value, as with few photons or with saturation."""
    is_gray = energy.palette is not None and energy.palette.channels == 1
    return is_gray and bool(code_shares(counts[:-1, 1:])[[0, -1]].max() > _PILED_UP)


def divergences(counts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(regions, regions) from (codes, regions) tables: what two regions' pixels would lose by trading their labels."""
    means = code_shares(counts).T @ costs
    margins = means - np.diag(means)[:, None]
    return margins + margins.T


def contrast_to_noise(pilot: Pilot) -> float:
    """Between the two regions whose means are closest, in the spread within regions. 0 if one is empty."""
    assert pilot.energy.palette is not None
    counts, values = pilot.state.counts[:-1, 1:], pilot.energy.palette.means
    sizes, means = counts.sum(0), code_shares(counts).T @ values
    if not sizes.all():
        return 0.0
    gaps = np.array([first - second for first, second in combinations(means, 2)])
    within = (values.T * counts.sum(1) @ values - means.T * sizes @ means) / sizes.sum() + 1e-6 * np.eye(len(gaps.T))
    return float(np.sqrt((gaps * np.linalg.solve(within, gaps.T).T).sum(1).min()))


def separation(pilot: Pilot) -> float:
    """The share of the variance of a model's evidence that lies between its regions rather than within them."""
    counts, costs = held_out_counts(pilot), pilot.state.costs[:-1, 1:].astype(float)
    sizes = counts.sum(0)
    evidence = costs - costs.mean(1, keepdims=True)
    evidence -= counts.sum(1) @ evidence / max(sizes.sum(), 1)
    between = ((counts.T @ evidence) ** 2).sum(1) @ (1 / sizes.clip(1))
    return float(between / (counts.sum(1) @ (evidence**2).sum(1) + 1e-300))


def held_out_counts(pilot: Pilot) -> np.ndarray:
    """(codes, regions) counts that pair each pixel with the label a little way off, which its noise has not swayed."""
    lattice, counts = pilot.energy.lattice, np.zeros_like(pilot.state.counts)
    away = 2 * lattice.strides[np.argmax(lattice.extent)]
    count_codes(pilot.energy.codes[away:], pilot.state.labels[:-away], counts)
    return counts[:-1, 1:]
