"""Descent by merging regions that touch, which is how an energy with many regions chooses their number."""

from dataclasses import replace

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, Index, State, Terms


def merged(energy: BoundEnergy, state: State) -> tuple[BoundEnergy, State]:
    """Merge pairs of regions for as long as that lowers the data term and the length, and number the rest from 1.

    The energy has edge weights and a model whose regions share no parameter, and has neither a field nor seeds.
    """
    borders = np.zeros((1 + energy.regions,) * 2)
    assert energy.edge_weights is not None
    _add_borders(energy.terms, state.labels, energy.edge_weights, borders)
    borders = (borders + borders.T)[1:, 1:] * (energy.smoothness * energy.lattice.stencil.unit / 2)
    counts, owners = np.ascontiguousarray(state.counts[:-1, 1:].T, float), np.arange(energy.regions)
    misfits = _misfits(energy, counts)
    first, second = np.nonzero(np.triu(borders, 1))
    joint = np.zeros_like(borders)
    while len(first):
        joint[first, second] = joint[second, first] = _misfits(energy, counts[first] + counts[second])
        rise = joint - (misfits + misfits[:, None])
        price = np.divide(rise, borders, np.full_like(joint, np.inf), where=borders > 0)
        # Pairs that are each other's cheapest share no region, so all of them can merge at once.
        regions, partner = np.arange(len(price)), price.argmin(1)
        kept = np.flatnonzero((partner[partner] == regions) & (partner > regions) & (price.min(1) < 1))
        gone = partner[kept]
        misfits[kept] = joint[kept, gone]
        for table in (counts, borders, borders.T):
            table[kept] += table[gone]
            table[gone] = 0
        np.fill_diagonal(borders, 0)
        regions[gone] = kept
        owners = regions[owners]
        rows, second = np.nonzero(borders[kept])
        first = kept[rows]
    survivors = np.unique(owners[state.counts[:, 1:].any(0)])
    numbers = np.insert(1 + np.searchsorted(survivors, owners), 0, OUTSIDE).astype(np.uint8)
    energy = replace(energy, regions=len(survivors))
    return energy, energy.state(numbers[state.labels])


def _misfits(energy: BoundEnergy, counts: np.ndarray) -> np.ndarray:
    """The data term of each row of (regions, codes) counts, under the parameters that fit it."""
    assert energy.model is not None and energy.palette is not None
    shares = counts.T / energy.temperature
    return np.einsum("ij,ij->j", shares, energy.model.costs(energy.palette, energy.model.fit(energy.palette, shares)))


@kernel
def _add_borders(terms: Terms, labels: np.ndarray, edge_weights: np.ndarray, borders: np.ndarray) -> None:
    """Add each pixel's weighted dissent to `borders[its label, the neighbour's]`."""
    for x in range(len(labels)):
        if labels[x] != OUTSIDE:
            for j in range(len(terms.offsets)):
                other = labels[Index(x) + terms.offsets[j]]
                if other != labels[x]:
                    borders[labels[x], other] += terms.weights[j] * (edge_weights[x] / 255)
