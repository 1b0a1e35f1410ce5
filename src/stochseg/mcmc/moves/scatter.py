"""Single flips at random places. Slower than sweeps, but reversible."""

import math

import numpy as np

from stochseg.core.jit import float32, kernel
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, apply_flip
from stochseg.energy.metropolis import ALWAYS_PROPOSED, accepts, propose_flip
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.energy.sweeper import Sweeper
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.moves.reversible import ReversibleMove

_ANYWHERE = 1 / 32  # of the pixels are visited in a sweep, once warm-up has shown where the doubt is


class Scatter(ReversibleMove):
    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self.steps_per_sweep, self._interior_rate = energy.lattice.size, Sweeper(energy).plan.interior_rate
        self._focus = np.zeros(0, np.uint32)

    def adapt(self, warm_up: WarmUp) -> None:
        lattice, inside = self.energy.lattice, self.energy.inside
        if warm_up.has_run:
            focus = np.flatnonzero(lattice.dilated(inside & (warm_up.agreed == 0), 1) & inside).astype(np.uint32)
            self._focus, self.steps_per_sweep = focus, len(focus) + math.ceil(_ANYWHERE * lattice.size)

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        _scatter(self.energy.terms, state, count, self._focus, self.steps_per_sweep, self._interior_rate, new_key(rng))


@kernel
def _scatter(
    terms: Terms, state: State, count: int, focus: np.ndarray, places: int, interior_rate: float, key: Stream
) -> None:
    """Each step picks one of `places`. The first are the pixels of `focus`, and the others stand for any pixel."""
    stream, interior_cost = open_stream(key, 0), float32(-math.log(interior_rate))
    for _ in range(count):
        stream = advance(stream)
        place = below(stream, places)
        stream = advance(stream)
        is_focused = place < len(focus)
        x = Index(focus[place]) if is_focused else Index(below(stream, len(state.labels)))
        proposal_cost = ALWAYS_PROPOSED if is_focused else interior_cost
        stream = advance(stream)
        if is_focused or (state.labels[x] != OUTSIDE and (state.dissent[x] > 0 or uniform(stream) < interior_rate)):
            new, may_pass, stream = propose_flip(terms, state, x, proposal_cost, float32(1), stream)
            if may_pass and accepts(terms, state, x, new, proposal_cost, float32(1), stream):
                apply_flip(terms, state, x, new)
