"""Proposals of new pieces and holes, anywhere. Motion cannot start one away from the contour."""

import math

import numpy as np

from stochseg.energy.flips import State, count_codes
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.optimize.search import Search

_ROUNDS = 3  # of labelling blocks and refitting; the first has only a ball's pixels to go by
_WIDEST = 0.25  # a ball's radius, as a share of the image's longest side


def birth(search: Search, state: State) -> np.ndarray:
    """Flat labels: a random ball changes region, or blocks of a random size go to the regions that suit them."""
    kind = search.rng.integers(3)
    if kind == 0:
        return np.where(_ball(search), np.uint8(search.rng.integers(search.energy.regions) + 1), state.labels)
    return _block_labels(search, state.counts if kind == 1 else _with_new_region(search, state))


def fresh_costs(search: Search, state: State) -> np.ndarray:
    """Costs under parameters that owe nothing to the present ones in one region."""
    return search.energy.fitted_costs(_counts(search, _block_labels(search, _with_new_region(search, state))))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * math.exp(rng.uniform() * math.log(max(high / low, 1)))


def _with_new_region(search: Search, state: State) -> np.ndarray:
    """The state's counts, with one region's replaced by those of a random ball."""
    counts = state.counts.copy()
    counts[:, search.rng.integers(search.energy.regions) + 1] = _counts(search, _ball(search).view(np.uint8))[:, 1]
    return counts


def _block_labels(search: Search, counts: np.ndarray) -> np.ndarray:
    """No boundary term takes part, so that the faintest difference between the regions can grow."""
    energy, level = search.energy, int(search.rng.integers(len(search.pyramid.levels)))
    for _ in range(_ROUNDS if energy.model else 1):
        search.workers.check()
        labels = CoarseToFine(energy, search.pyramid, energy.fitted_costs(counts)).cheapest(level)
        counts = _counts(search, labels)
    return labels


def _counts(search: Search, labels: np.ndarray) -> np.ndarray:
    counts = np.zeros_like(search.present.state.counts)
    count_codes(search.energy.codes, labels, counts)
    return counts


def _ball(search: Search) -> np.ndarray:
    """A flat boolean array, around a random pixel inside the mask."""
    lattice, inside = search.energy.lattice, search.energy.inside
    centre = np.array(np.unravel_index(search.rng.choice(np.flatnonzero(inside)), lattice.padded)) - 1
    longest = max(np.multiply(lattice.extent, lattice.sides))
    radius = log_uniform(search.rng, 0.7 * min(lattice.sides), max(_WIDEST * longest, 2 * min(lattice.sides)))
    axes = zip(np.indices(lattice.extent, sparse=True), centre, lattice.sides, strict=True)
    squares = sum((((index - at) * side) ** 2 for index, at, side in axes), np.zeros(()))
    return lattice.pad((squares <= radius**2).reshape(lattice.shape)) & inside
