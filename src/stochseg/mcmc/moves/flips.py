"""Single-pixel flips along the boundary."""

from functools import cached_property

import numpy as np

from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.energy.sweeps import Plan
from stochseg.mcmc.moves.move import Move, WarmUp


class Flips(Move):
    @cached_property
    def _sweeper(self) -> Sweeper:
        return Sweeper(self.energy, self.workers)

    def adapt(self, warm_up: WarmUp) -> None:
        self._sweeper.plan = warm_up.once(_focus)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        self._sweeper.run(state, sweeps, rng)


import os
def _focus(warm_up: WarmUp) -> Plan:
    """Pixels that have changed in warm-up, and more often those where the doubt is wide, since it is slow there."""
    energy = warm_up.energy
    ER,DI,REP,DISP=map(int,os.environ.get("F","2,3,3,0").split(","))
    varied = energy.inside & (warm_up.steady[0] == 0)
    for steady in warm_up.steady[1:]:
        varied |= steady != warm_up.steady[0]
    wide = ~energy.lattice.dilated(energy.inside & ~varied, ER) & energy.inside
    slow = energy.lattice.dilated(wide, DI)
    if DISP:
        d = np.zeros_like(slow); d[warm_up.once(_disputes).pixels]=1; slow |= energy.lattice.dilated(d, DISP-1)
    slow &= energy.inside
    return Sweeper(energy).focused([(varied | slow, 1), (slow, REP)])
from stochseg.mcmc.moves.patches import _disputes
