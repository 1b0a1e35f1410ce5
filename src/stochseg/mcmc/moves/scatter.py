"""Single flips at random places. Slower than sweeps, but reversible."""

import math

import numpy as np

from stochseg.core.jit import float32, kernel
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, apply_flip
from stochseg.energy.metropolis import accepts, propose_flip
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.energy.sweeper import Sweeper
from stochseg.mcmc.moves.reversible import ReversibleMove


class Scatter(ReversibleMove):
    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self.steps_per_sweep, self._interior_rate = energy.lattice.size, Sweeper(energy).plan.interior_rate

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        _scatter(self.energy.terms, state, count, self._interior_rate, new_key(rng))


@kernel
def _scatter(terms: Terms, state: State, count: int, interior_rate: float, key: Stream) -> None:
    stream, proposal_cost = open_stream(key, 0), float32(-math.log(interior_rate))
    for _ in range(count):
        stream = advance(stream)
        x = Index(below(stream, len(state.labels)))
        stream = advance(stream)
        if state.labels[x] != OUTSIDE and (state.dissent[x] or uniform(stream) < interior_rate):
            new, may_pass, stream = propose_flip(terms, state, x, proposal_cost, float32(1), stream)
            if may_pass and accepts(terms, state, x, new, proposal_cost, float32(1), stream):
                apply_flip(terms, state, x, new)
