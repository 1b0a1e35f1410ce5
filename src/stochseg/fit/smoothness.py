"""How smooth to expect the regions, judged from a pilot segmentation."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.jit import kernel

FIRST_GUESS = {2: 1.1, 3: 0.65}
WITHOUT_EVIDENCE = {2: 3.0, 3: 2.0}  # with no region model, only the boundary term holds the regions together
# A boundary term pulls a region of thickness t inwards in proportion to smoothness / t, and each pixel's evidence
# resists. The law was fitted to the smoothness of least Brier score on phantoms of many sizes and noise levels.
_LAW = {2: (0.92, 0.21), 3: (0.42, 0.35)}  # by dimension: the factor and the power
_RANGE = {2: (1.0, 3.0), 3: (0.55, 2.5)}  # below it, the prior alone would break the image into specks


def suited_smoothness(energy: BoundEnergy, state: State) -> float:
    """Rises with the evidence behind a unit of boundary, in the region that has least."""
    sizes = state.counts.sum(0)[1:]
    totals, dissent = state.counts[:, 1:].T @ state.costs[:, 1:].astype(float), np.zeros(1 + energy.regions)
    _sum_by_label(state.labels, state.dissent - energy.domain.absence, energy.terms.field, dissent, totals)
    present = (sizes > 0) & (dissent[1:] > 0)
    if present.sum() < 2:
        return energy.smoothness
    costs = (totals / sizes.clip(1)[:, None])[present][:, present]
    margins = costs - np.diag(costs)[:, None]
    divergence = np.where(np.eye(len(costs)), np.inf, (margins + margins.T) / 2).min(1)
    thickness = sizes[present] / (dissent[1:][present] * energy.lattice.stencil.unit)
    evidence, ndim = (divergence * 2 * thickness).min().clip(0), len(energy.lattice.sides)
    factor, power = _LAW[ndim]
    return round(float(np.clip(factor * evidence**power, *_RANGE[ndim])), 2)


@kernel
def _sum_by_label(
    labels: np.ndarray, dissent: np.ndarray, field: np.ndarray | None, dissents: np.ndarray, costs: np.ndarray
) -> None:
    for x in range(len(labels)):
        if dissent[x]:
            dissents[labels[x]] += dissent[x]
        if field is not None and labels[x]:
            for k in range(field.shape[1]):
                costs[labels[x] - 1, k] += field[x, k]
