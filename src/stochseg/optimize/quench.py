"""Greedy flips, until no pixel on the boundary can lower the energy alone."""

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, apply_flip, flip_cost, may_flip

_ROUNDING = 1e-5  # of an island's cost; a smaller gain may be an error of single precision, and could cycle
_PIXELS_PER_CALL = 2**22  # bounds the time for which Ctrl-C waits


def quench(energy: BoundEnergy, state: State, workers: Workers) -> None:
    """The costs stay as they are, and `extra` takes no part."""
    due = state.dissent > 0
    while due.any():
        for start in range(0, len(due), _PIXELS_PER_CALL):
            workers.check()
            pixels = start + np.flatnonzero(due[start : start + _PIXELS_PER_CALL])
            _flip_greedily(energy.terms, state, pixels.astype(Index), due, _ROUNDING * energy.island_cost)


@kernel
def _flip_greedily(terms: Terms, state: State, pixels: np.ndarray, due: np.ndarray, least_gain: float) -> None:
    for x in pixels:
        due[x] = False
        if state.dissent[x] == 0:
            continue
        for label in range(1, state.costs.shape[1]):
            new = np.uint8(label)
            gains = new != state.labels[x] and flip_cost(terms, state, x, new)[0] < -least_gain
            if gains and may_flip(terms, state, x, new):
                apply_flip(terms, state, x, new)
                _mark_within_reach(terms, state, x, due)


@inlined
def _mark_within_reach(terms: Terms, state: State, x: Index, due: np.ndarray) -> None:
    """A flip's cost depends on labels up to two pixels away."""
    for j in range(len(terms.offsets)):
        y = x + terms.offsets[j]
        if state.labels[y] != OUTSIDE:
            due[y] = True
            for k in range(len(terms.offsets)):
                due[y + terms.offsets[k]] = True
