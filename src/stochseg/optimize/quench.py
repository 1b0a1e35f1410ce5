"""Greedy flips, down to labels that no single pixel can improve."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import (
    OUTSIDE,
    Index,
    State,
    Terms,
    apply_flip,
    data_change,
    flip_cost,
    likely_boundary_change,
    may_flip,
)
from stochseg.jit import kernel
from stochseg.workers import Workers

_ROUNDING = 1e-5  # of an island's cost; a smaller gain may be an error of single precision, and could cycle
_PIXELS_PER_CALL = 2**22  # bounds the time for which Ctrl-C waits


def quench(energy: BoundEnergy, state: State, workers: Workers) -> None:
    """The costs stay as they are, and `extra` takes no part."""
    size, flips = energy.lattice.size, 1
    while flips:
        flips = 0
        for start in range(0, size, _PIXELS_PER_CALL):
            workers.check()
            stop = min(start + _PIXELS_PER_CALL, size)
            flips += _greedy_sweep(energy.terms, state, start, stop, _ROUNDING * energy.island_cost)


@kernel
def _greedy_sweep(terms: Terms, state: State, start: int, stop: int, least_gain: float) -> int:
    flips = 0
    for pixel in range(start, stop):
        x = Index(pixel)
        for label in range(1, state.costs.shape[1]):
            new = np.uint8(label)
            if state.labels[x] == OUTSIDE or state.labels[x] == new:
                continue
            # Among its like, a pixel pays at least its own share of an island, which is over half of the guess.
            if state.dissent[x] == 0 and data_change(terms, state, x, new) > -likely_boundary_change(terms, x, 0) / 2:
                continue
            if flip_cost(terms, state, x, new)[0] < -least_gain and may_flip(terms, state, x, new):
                apply_flip(terms, state, x, new)
                flips += 1
    return flips
