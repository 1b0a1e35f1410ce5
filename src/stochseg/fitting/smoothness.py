"""How smooth to expect the regions, judged from a pilot segmentation."""

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State

FIRST_GUESS = {2: 1.14, 3: 0.65}
WITHOUT_EVIDENCE = {2: 3.0, 3: 2.0}  # with no region model, only the boundary term holds the regions together
# A boundary term pulls a region of thickness t inwards in proportion to smoothness / t, and each pixel's evidence
# resists. The law was fitted to the smoothness of least Brier score on phantoms of many sizes and noise levels.
_LAW = {2: (0.92, 0.21), 3: (0.42, 0.35)}  # by dimension: the factor and the power
_CRITICAL = {2: 0.95, 3: 0.48}
_LEAST_EVIDENCE = 5.0  # with less, fibres break up and specks vanish
_RANGE = {2: (1.14, 3.0), 3: (0.55, 2.5)}  # below it, the prior alone would break the image into specks


def suited_smoothness(energy: BoundEnergy, state: State, most: float = np.inf) -> float:
    evidence, ndim = least_evidence(energy, state), len(energy.lattice.sides)
    factor, power = _LAW[ndim]
    if evidence is None:
        return energy.smoothness
    return round(float(np.clip(min(factor * evidence**power, most), *_RANGE[ndim])), 2)


def bearable_temperature(energy: BoundEnergy, state: State) -> float:
    """Above it, even the least smoothness would erase the thinnest region, however plainly the image shows it."""
    evidence = least_evidence(energy, state)
    return np.inf if evidence is None else max(round(energy.temperature * evidence / _LEAST_EVIDENCE, 1), 1.0)


def other_smoothness(energy: BoundEnergy, change: float) -> float:
    """With its lead over the value at which the prior turns to specks changed by this share."""
    return energy.smoothness + change * max(energy.smoothness - _CRITICAL[len(energy.lattice.sides)], 0)


def least_evidence(energy: BoundEnergy, state: State) -> float | None:
    """The evidence behind a unit of boundary, in the region that has least. None if there is no boundary."""
    sizes, thickness = state.counts.sum(0)[1:], thicknesses(energy, state)
    totals = state.counts[:, 1:].T @ state.costs[:, 1:].astype(float)
    if energy.field is not None:
        _add_field(state.labels, energy.terms.field, totals)
    present = sizes > 0
    if present.sum() < 2:
        return None
    costs = (totals / sizes.clip(1)[:, None])[present][:, present]
    margins = costs - np.diag(costs)[:, None]
    divergence = np.where(np.eye(len(costs)), np.inf, margins).min(1)
    return float((divergence * thickness[present]).min().clip(0))


def thicknesses(energy: BoundEnergy, state: State) -> np.ndarray:
    """Twice each region's size over its boundary's, which for a disc is the radius. At most the image's length."""
    boundaries, longest = np.zeros(1 + energy.regions), max(energy.lattice.extent)
    _add_dissent(state.labels, state.dissent - energy.domain.absence, boundaries)
    boundaries = boundaries[1:] * energy.lattice.stencil.unit
    return np.where(boundaries, 2 * state.counts.sum(0)[1:] / boundaries.clip(1e-9), longest).clip(max=longest)


@kernel
def _add_dissent(labels: np.ndarray, dissent: np.ndarray, totals: np.ndarray) -> None:
    for x in range(len(labels)):
        if dissent[x]:
            totals[labels[x]] += dissent[x]


@kernel
def _add_field(labels: np.ndarray, field: np.ndarray, totals: np.ndarray) -> None:
    for x in range(len(field)):
        for k in range(field.shape[1] if labels[x] else 0):
            totals[labels[x] - 1, k] += field[x, k]
