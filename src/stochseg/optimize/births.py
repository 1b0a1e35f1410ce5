"""Proposals of new pieces and holes, anywhere. Motion cannot start one away from the contour."""

import math

import numpy as np

from stochseg.energy.flips import State
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.optimize.pieces import relabel
from stochseg.optimize.search import Search

_STIFFNESS = (0.5, 2.0)  # the range of a proposal's smoothness, as a multiple of the energy's
_WIDEST = 0.25  # a ball's radius, as a share of the image's longest side
# Block sizes, from the coarsest down, on which new parameters are trained. Finer blocks let them split the histogram.
_TRAINING = (0, 0, 1, 1)


def random_ball(search: Search, state: State) -> State:
    """A ball goes to a random region. This asks nothing of the data, so it can find what only `extra` favours."""
    region = np.uint8(search.rng.integers(search.energy.regions) + 1)
    return _towards(search, state, np.where(_ball(search), region, state.labels))


def pooled_evidence(search: Search, state: State) -> State:
    """Pieces wherever the present parameters, pooled over blocks of any size, pay for their outline."""
    searcher = CoarseToFine(search.energy, search.pyramid, state.costs)
    found = searcher.search(search.rng, stiffness=log_uniform(search.rng, *_STIFFNESS), workers=search.workers)
    return _towards(search, state, found.labels)


def new_region(search: Search, state: State) -> State:
    """As `pooled_evidence`, after one region has learnt its parameters anew, beginning with a random ball."""
    energy, counts = search.energy, state.counts.copy()
    if energy.model is None:
        return pooled_evidence(search, state)
    counts[:, search.rng.integers(energy.regions) + 1] = energy.counts(_ball(search).view(np.uint8))[:, 1]
    # No boundary term takes part, so that the faintest difference between the regions can grow.
    coarsest = len(search.pyramid.levels) - 1 - int(search.rng.integers(2))
    for depth in _TRAINING:
        search.workers.check()
        searcher = CoarseToFine(energy, search.pyramid, energy.fitted_costs(counts))
        counts = energy.counts(searcher.cheapest(max(coarsest - depth, 0)))
    return pooled_evidence(search, state._replace(costs=energy.fitted_costs(counts)))


BIRTHS = (pooled_evidence, new_region, random_ball)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * math.exp(rng.uniform() * math.log(high / low))


def _towards(search: Search, state: State, labels: np.ndarray) -> State:
    state = state.copy()
    relabel(search.energy, state, labels)
    state.costs[:] = search.energy.fitted_costs(state.counts)
    return state


def _ball(search: Search) -> np.ndarray:
    """A flat boolean array, around a random pixel inside the mask."""
    lattice, inside = search.energy.lattice, search.energy.inside
    centre = np.array(np.unravel_index(search.rng.choice(np.flatnonzero(inside)), lattice.padded)) - 1
    longest = max(np.multiply(lattice.extent, lattice.sides))
    radius = log_uniform(search.rng, 0.7 * min(lattice.sides), max(_WIDEST * longest, 2 * min(lattice.sides)))
    axes = zip(np.indices(lattice.extent, sparse=True), centre, lattice.sides, strict=True)
    squares = sum((((index - at) * side) ** 2 for index, at, side in axes), np.zeros(()))
    return lattice.pad((squares <= radius**2).reshape(lattice.shape)) & inside
