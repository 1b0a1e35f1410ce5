"""From an energy and the options of a run to its draws: warm-up, then sampling until the diagnostics pass."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.diagnostics import Diagnostics, Tolerance
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.ensemble import WARM_UP_STEPS, Ensemble
from stochseg.mcmc.memory import Keeper
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.schedules import moves_for
from stochseg.mcmc.starts import starts_apart
from stochseg.options import Sampling

_FIRST_THIN = {2: 4, 3: 8}  # sweeps between draws, by dimension: about the time in which an outline forgets itself
_FEWEST_DRAWS = 16  # per chain
_MOST_EXTENSION = 3  # a run that needs this many times its first draws starts afresh
_MARGIN = 1.06  # on the predicted need, so that one more round usually does it


class _Attempts(NamedTuple):
    draws: int  # of the first attempt, over all chains
    most_thin: dict[int, int]  # in that attempt, by dimension
    growth: float  # of the thinning, from one attempt to the next


_EXACT = _Attempts(160, _FIRST_THIN, 3)  # a few more draws than the effective number that passes
_TOLERANT = _Attempts(64, {2: 1, 3: 2}, 1.5)  # where the model's own doubt will dwarf that of the chains


class Sampled(NamedTuple):
    draws: Draws
    traces: np.ndarray  # (chains, draws, 1 + regions): the energy, and each region's size
    diagnostics: Diagnostics
    thin: int  # sweeps in which an outline forgets itself


class Runner:
    """Decisions rest on sweep numbers and diagnostics alone, so neither threads nor interruptions change them."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, usual = ensemble, _FIRST_THIN[len(ensemble.energy.lattice.sides)]
        self._first_thin = min(move.first_thin or usual for move in ensemble.chains[0].moves)

    def fixed(self, draws: int, thin: int | None) -> Sampled:
        """A given number of draws per chain, after a warm-up that grows with it."""
        thin = thin or self._first_thin
        for _ in range(2):
            self.ensemble.warm_up(max(thin, draws * thin // (10 * WARM_UP_STEPS)))
        return self._finish(self.ensemble.sample(draws, thin), thin)

    def until_converged(self, thin: int | None, max_sweeps: int) -> Sampled:
        effort = _TOLERANT if self.ensemble.tolerance.share else _EXACT
        first = max(effort.draws // len(self.ensemble.chains), _FEWEST_DRAWS)
        steps, most = first + WARM_UP_STEPS + 1, effort.most_thin[len(self.ensemble.energy.lattice.sides)]
        thin = thin or max(1, min(self._first_thin, most, max_sweeps // steps))
        is_first = True
        while True:
            self.ensemble.warm_up(thin, is_brief=is_first and effort is _TOLERANT)
            diagnostics = self._attempt(first, thin, max_sweeps)
            # The first attempt may still be settling in, so it says too little of what the chains will need.
            need = 0 if is_first else diagnostics.shortfall * diagnostics.draws * thin
            if diagnostics.converged or max(need, steps * thin * effort.growth) > self._left(max_sweeps):
                return self._finish(diagnostics, thin)
            thin, is_first = math.ceil(thin * effort.growth), False

    def _attempt(self, first: int, thin: int, max_sweeps: int) -> Diagnostics:
        """Make the first draws, and add more for as long as that is likely to pay."""
        diagnostics = self.ensemble.sample(max(1, min(first, self._left(max_sweeps) // thin)), thin)
        while not diagnostics.converged:
            have = diagnostics.draws
            need = have * diagnostics.shortfall * _MARGIN
            more = min(math.ceil(min(need - have, have / 4)), self._left(max_sweeps) // thin)
            if need > 2 * _MOST_EXTENSION * first or have > _MOST_EXTENSION * first or more < 1:
                break
            if diagnostics.tolerance and diagnostics.is_stuck:  # after so short a warm-up, they are still settling
                break
            diagnostics = self.ensemble.sample(more, thin)
        return diagnostics

    def _left(self, max_sweeps: int) -> int:
        return max_sweeps - self.ensemble.sweeps

    def _finish(self, diagnostics: Diagnostics, thin: int) -> Sampled:
        self.ensemble.finish()
        return Sampled(self.ensemble.draws, np.array(self.ensemble.traces), diagnostics, max(thin, self._first_thin))


def run_chains(
    energy: BoundEnergy,
    pyramid: Pyramid,
    costs: np.ndarray,
    ids: np.ndarray,
    init: State | None,
    run: Sampling,
    root: np.random.Generator,
    workers: Workers,
    keeper: Keeper | None = None,
    tolerance: Callable[[np.ndarray], Tolerance] = lambda labels: Tolerance(),
) -> Sampled:
    """`tolerance` is given the labels of a chain's start. It does not apply to `doubt="noise"`."""
    rngs, reporter = root.spawn(run.chains), Reporter(run.callback, "starting")
    if init is not None and (run.method != "auto" or energy.keeps_topology):
        states, apart = [init.copy() for _ in rngs], False
    else:
        states, apart = reporter.during(lambda: starts_apart(energy, pyramid, costs, rngs, workers)), run.chains > 1
        if init is not None and energy.value(init) < energy.value(states[0]):
            states[0] = energy.ordered(init)
    tolerated = tolerance(states[-1].labels) if run.doubt == "all" else Tolerance()
    moves = moves_for(energy, run.method, tolerated.share > 0 and run.draws is None)
    chains = [
        Chain(energy, state, [move(energy, workers) for move in moves], rng)
        for state, rng in zip(states, rngs, strict=True)
    ]
    runner = Runner(Ensemble(chains, ids, apart, workers, reporter, keeper, tolerated))
    return runner.until_converged(run.thin, run.max_sweeps) if run.draws is None else runner.fixed(run.draws, run.thin)
