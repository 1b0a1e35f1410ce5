"""Single-pixel flips along the boundary."""

from functools import cached_property

import numpy as np

from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.energy.sweeps import Plan
from stochseg.mcmc.moves.move import Move, WarmUp


class Sweeps(Move):
    """Along all of the boundary. Beside strips, which do the work on outlines, what is left is specks everywhere."""

    @cached_property
    def _sweeper(self) -> Sweeper:
        return Sweeper(self.energy, self.workers)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        self._sweeper.run(state, sweeps, rng)


class Flips(Sweeps):
    """Mostly where warm-up has shown doubt."""

    def adapt(self, warm_up: WarmUp) -> None:
        self._sweeper.plan = warm_up.once(_focus)


def _focus(warm_up: WarmUp) -> Plan:
    """The pixels that have changed in warm-up, or on which chains differ."""
    return Sweeper(warm_up.energy).focused(warm_up.energy.inside & (warm_up.agreed == 0))
