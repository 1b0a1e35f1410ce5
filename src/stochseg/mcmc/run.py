"""Runs chains through warm-up, and then until their diagnostics pass or cannot be expected to."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.chain import Chain
from stochseg.mcmc.diagnostics import Diagnostics, diagnose
from stochseg.mcmc.moves.move import WarmUp
from stochseg.options import Progress
from stochseg.store.draws import Draws
from stochseg.workers import Workers

_FIRST_THIN = 12  # sweeps between draws: about the time in which an outline forgets itself
_FIRST_DRAWS = 144  # over all chains; a few more than the effective number that passes
_FEWEST_DRAWS = 16  # per chain
_MOST_STRETCH = 3  # of the first number of draws; a run that needs more starts afresh, thinned more
_WARM_UP_STEPS = 5  # of which the first is too early to show what is steady
_MARGIN = 1.15  # on the predicted need, so that one more round usually does it


class Run(NamedTuple):
    draws: Draws
    traces: np.ndarray  # (chains, draws, 1 + regions): the energy, and each region's size
    diagnostics: Diagnostics


class Runner:
    """Every decision falls at a fixed sweep number, so the result does not depend on the threads."""

    def __init__(
        self,
        chains: list[Chain],
        ids: np.ndarray,
        started_apart: bool,
        workers: Workers,
        callback: Callable[[Progress], object],
    ) -> None:
        self.chains, self.ids, self.started_apart = chains, ids, started_apart
        self.workers, self.callback = workers, callback
        self.energy = chains[0].energy

    def fixed(self, draws: int, thin: int | None) -> Run:
        """A given number of draws per chain, after a warm-up that grows with it."""
        thin = thin or _FIRST_THIN
        for _ in range(2):
            self._warm_up(max(thin, draws * thin // (10 * _WARM_UP_STEPS)))
        return self._extend(None, draws, thin)

    def until_converged(self, thin: int | None, max_sweeps: int) -> Run:
        first = max(_FIRST_DRAWS // len(self.chains), _FEWEST_DRAWS)
        thin = thin or max(1, min(_FIRST_THIN, max_sweeps // (first + _WARM_UP_STEPS)))
        while True:
            self._warm_up(thin)
            run = self._extend(None, max(1, min(first, self._left(max_sweeps) // thin)), thin)
            while not run.diagnostics.converged:
                have = run.diagnostics.draws
                need = have * run.diagnostics.shortfall * _MARGIN
                if need > 2 * _MOST_STRETCH * first or have > _MOST_STRETCH * first or self._left(max_sweeps) < have * thin:
                    break
                run = self._extend(run, math.ceil(min(need - have, have / 3)), thin)
            else:
                return run
            # Chains that are stuck look like slow ones, so the next try is only a few times longer.
            thin = math.ceil(thin * min(need / first, 3))
            if (first + _WARM_UP_STEPS) * thin > self._left(max_sweeps):
                return run
            del run

    def _left(self, max_sweeps: int) -> int:
        return max_sweeps - self.chains[0].sweeps

    def _warm_up(self, sweeps_per_step: int) -> None:
        def settle(chain: Chain) -> np.ndarray:
            chain.step(sweeps_per_step)
            steady = chain.state.labels.copy()
            for _ in range(_WARM_UP_STEPS - 1):
                chain.step(sweeps_per_step)
                steady *= steady == chain.state.labels
            return steady

        report = self._reporter("warm-up", _WARM_UP_STEPS * sweeps_per_step)
        steady = self.workers.map(settle, self.chains, report)
        warm_up = WarmUp(self.energy, [chain.state.labels for chain in self.chains], steady)
        for chain in self.chains:
            for move in chain.moves:
                move.adapt(warm_up)
        if not hasattr(self.energy.model, "draw"):
            costs = self.energy.fitted_costs(np.mean([chain.state.counts for chain in self.chains], axis=0))
            for chain in self.chains:
                chain.state.costs[:] = costs
        # What the moves have just learnt may call for a jump, which must not count as a draw.
        self.workers.map(lambda chain: chain.step(sweeps_per_step), self.chains)

    def _extend(self, run: Run | None, count: int, thin: int) -> Run:
        reference = self.chains[-1].state.labels
        draws = run.draws if run else Draws(self.energy.lattice, reference.copy(), self.ids, len(self.chains))

        def record(number: int) -> np.ndarray:
            chain, trace = self.chains[number], np.empty((count, 1 + self.energy.regions))
            for row in trace:
                chain.step(thin)
                draws.record(number, chain.state.labels)
                row[:] = chain.summary()
            return trace

        traces = np.array(self.workers.map(record, range(len(self.chains)), self._reporter("sampling", count * thin)))
        traces = np.concatenate([run.traces, traces], axis=1) if run else traces
        return Run(draws, traces, diagnose(traces, draws, self.chains[0].sweeps, self.started_apart))

    def _reporter(self, stage: str, sweeps: int) -> Callable[[], None]:
        planned = sum(chain.sweeps + sweeps for chain in self.chains)

        def report() -> None:
            self.callback(Progress(stage, sum(chain.sweeps for chain in self.chains), planned))

        return report
