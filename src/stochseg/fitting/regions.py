"""What a pilot's counts say of its regions: how they look, and how well they can be told apart."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import count_codes
from stochseg.fitting.pilot import Pilot


def code_shares(counts: np.ndarray) -> np.ndarray:
    """Each column of counts over its sum. That of an empty region stays 0."""
    return counts / counts.sum(0).clip(1)


def region_means(energy: BoundEnergy, counts: np.ndarray, power: int = 1) -> np.ndarray:
    """The mean of a power of the palette's first channel under each label, 0 included, from a state's counts."""
    assert energy.palette is not None
    return energy.palette.means[:, 0] ** power @ code_shares(counts[:-1])


def divergences(counts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(regions, regions) from (codes, regions) tables: what two regions' pixels would lose by trading their labels."""
    means = code_shares(counts).T @ costs
    margins = means - np.diag(means)[:, None]
    return margins + margins.T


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
