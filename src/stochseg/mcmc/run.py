"""Runs chains through warm-up, and then until their diagnostics pass or cannot be expected to."""

import math
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.ensemble import WARM_UP_STEPS, Ensemble

_FIRST_THIN = {2: 4, 3: 8}  # sweeps between draws, by dimension: about the time in which an outline forgets itself
_FIRST_DRAWS = 160  # over all chains; worth a few more than the effective number that passes
_FEWEST_DRAWS = 16  # per chain
_GROWTH = 3  # a run that needs this many times its first draws starts afresh, thinned this much more
_MARGIN = 1.06  # on the predicted need, so that one more round usually does it


class Run(NamedTuple):
    draws: Draws
    traces: np.ndarray  # (chains, draws, 1 + regions): the energy, and each region's size
    diagnostics: Diagnostics
    thin: int


class Runner:
    """Decisions rest on sweep numbers and diagnostics alone, so neither threads nor interruptions change them."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, usual = ensemble, _FIRST_THIN[len(ensemble.energy.lattice.sides)]
        self._first_thin = min(move.first_thin or usual for move in ensemble.chains[0].moves)

    def fixed(self, draws: int, thin: int | None) -> Run:
        """A given number of draws per chain, after a warm-up that grows with it."""
        thin = thin or self._first_thin
        for _ in range(2):
            self.ensemble.warm_up(max(thin, draws * thin // (10 * WARM_UP_STEPS)))
        return self._finish(self.ensemble.sample(draws, thin), thin)

    def until_converged(self, thin: int | None, max_sweeps: int) -> Run:
        first = max(_FIRST_DRAWS // len(self.ensemble.chains), _FEWEST_DRAWS)
        steps = first + WARM_UP_STEPS + 1
        thin = thin or max(1, min(self._first_thin, max_sweeps // steps))
        is_first = True
        while True:
            diagnostics = self._attempt(first, thin, max_sweeps)
            # The first attempt may still be settling in, so it says too little of what the chains will need.
            need = 0 if is_first else diagnostics.shortfall * diagnostics.draws * thin
            if diagnostics.converged or max(need, steps * thin * _GROWTH) > self._left(max_sweeps):
                return self._finish(diagnostics, thin)
            thin, is_first = thin * _GROWTH, False

    def _attempt(self, first: int, thin: int, max_sweeps: int) -> Diagnostics:
        """Warm up, make the first draws, and add more for as long as that is likely to pay."""
        self.ensemble.warm_up(thin)
        diagnostics = self.ensemble.sample(max(1, min(first, self._left(max_sweeps) // thin)), thin)
        while not diagnostics.converged:
            have = diagnostics.draws
            need = have * diagnostics.shortfall * _MARGIN
            more = min(math.ceil(min(need - have, have / 4)), self._left(max_sweeps) // thin)
            if need > 2 * _GROWTH * first or have > _GROWTH * first or more < 1:
                break
            diagnostics = self.ensemble.sample(more, thin)
        return diagnostics

    def _left(self, max_sweeps: int) -> int:
        return max_sweeps - self.ensemble.sweeps

    def _finish(self, diagnostics: Diagnostics, thin: int) -> Run:
        self.ensemble.finish()
        return Run(self.ensemble.draws, np.array(self.ensemble.traces), diagnostics, thin)
