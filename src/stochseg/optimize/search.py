"""What every search keeps: where it stands, the best that it has met, and how long ago that was."""

from typing import NamedTuple

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.options import Progress

# Gains count as progress once they add up to this share of the outline's cost. Smaller ones move stray pixels only.
_NOTABLE = 0.002
_ROUNDING = 1e-3  # a gain that is no progress even without an outline, since sums under a blur drift by less


class Solution(NamedTuple):
    """A state whose parameters are fitted to its labels, and its energy. Nothing writes to it."""

    state: State
    value: float


def judged(energy: BoundEnergy, state: State) -> Solution:
    """Fit the parameters of a state, which the solution then owns."""
    state.costs[:] = energy.fitted_costs(state.counts)
    return Solution(state, energy.value(state))


def lower(*solutions: Solution) -> Solution:
    """The first of those with least energy."""
    return min(solutions, key=lambda solution: solution.value)


class Search:
    def __init__(
        self, energy: BoundEnergy, pyramid: Pyramid, start: State, rng: np.random.Generator, workers: Workers
    ) -> None:
        self.energy, self.pyramid, self.rng, self.workers = energy, pyramid, rng, workers
        self.present = self.best = judged(energy, start)
        self.history = [self.present.value]
        self.progress = Progress("starting", 0, 1)
        self._idle, self._mark = 0, self.best.value

    def step_to(self, solution: Solution) -> None:
        self.workers.check()
        self.present, self.best = solution, lower(self.best, solution)
        self.history.append(solution.value)
        self._idle += 1
        if self.best.value < self._mark - max(_NOTABLE * self._outline_cost(), _ROUNDING):
            self._idle, self._mark = 0, self.best.value

    def resume_from_best(self) -> None:
        """Begin another stage, with all of its patience."""
        self.present, self._idle = self.best, 0

    def goes_on(self, stage: str, patience: int) -> bool:
        """Whether any of the last `patience` steps made progress."""
        done = len(self.history) - 1
        self.progress = Progress(stage, done, done + max(patience - self._idle, 0))
        return self._idle < patience

    def _outline_cost(self) -> float:
        energy = self.energy
        dissent = int(self.best.state.dissent.sum()) - int(energy.domain.absence.sum())
        return energy.smoothness * energy.lattice.stencil.unit * dissent / 2
