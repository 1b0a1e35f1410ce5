"""Runs chains through warm-up, and then until their diagnostics pass or cannot be expected to."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.chain import Chain
from stochseg.mcmc.diagnostics import Diagnostics, diagnose
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.moves.move import Move, WarmUp
from stochseg.options import Progress
from stochseg.workers import Workers

_FIRST_THIN = {2: 4, 3: 8}  # sweeps between draws, by dimension: about the time in which an outline forgets itself
_FIRST_DRAWS = 144  # over all chains; a few more than the effective number that passes
_FEWEST_DRAWS = 16  # per chain
_GROWTH = 3  # a run that needs this many times its first draws starts afresh, thinned this much more
_WARM_UP_STEPS = 5
_MARGIN = 1.06  # on the predicted need, so that one more round usually does it


class Run(NamedTuple):
    draws: Draws
    traces: np.ndarray  # (chains, draws, 1 + regions): the energy, and each region's size
    diagnostics: Diagnostics
    thin: int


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
        self._first_thin = min(
            move.first_thin or _FIRST_THIN[len(self.energy.lattice.sides)] for move in chains[0].moves
        )
        self._adapt([chain.state.labels for chain in chains], has_run=False)

    def fixed(self, draws: int, thin: int | None) -> Run:
        """A given number of draws per chain, after a warm-up that grows with it."""
        thin = thin or self._first_thin
        for _ in range(2):
            self._warm_up(max(thin, draws * thin // (10 * _WARM_UP_STEPS)))
        return self._extend(None, draws, thin)

    def until_converged(self, thin: int | None, max_sweeps: int) -> Run:
        first = max(_FIRST_DRAWS // len(self.chains), _FEWEST_DRAWS)
        steps = first + _WARM_UP_STEPS + 1
        thin = thin or max(1, min(self._first_thin, max_sweeps // steps))
        is_first = True
        while True:
            run = self._attempt(first, thin, max_sweeps)
            # The first attempt may still be settling in, so it says too little of what the chains will need.
            need = 0 if is_first else run.diagnostics.shortfall * run.diagnostics.draws * thin
            thin, is_first = thin * _GROWTH, False
            if run.diagnostics.converged or max(need, steps * thin) > self._left(max_sweeps):
                return run
            del run

    def _attempt(self, first: int, thin: int, max_sweeps: int) -> Run:
        """Warm up, make the first draws, and add more for as long as that is likely to pay."""
        self._warm_up(thin)
        run = self._extend(None, max(1, min(first, self._left(max_sweeps) // thin)), thin)
        while not run.diagnostics.converged:
            have = run.diagnostics.draws
            need = have * run.diagnostics.shortfall * _MARGIN
            more = min(math.ceil(min(need - have, have / 4)), self._left(max_sweeps) // thin)
            if need > 2 * _GROWTH * first or have > _GROWTH * first or more < 1:
                break
            run = self._extend(run, more, thin)
        return run

    def _left(self, max_sweeps: int) -> int:
        return max_sweeps - self.chains[0].sweeps

    def _warm_up(self, sweeps_per_step: int) -> None:
        def settle(chain: Chain) -> np.ndarray:
            chain.step(sweeps_per_step, warming_up=True)
            steady = chain.state.labels.copy()
            for _ in range(_WARM_UP_STEPS - 1):
                chain.step(sweeps_per_step, warming_up=True)
                steady *= steady == chain.state.labels
            return steady

        report = self._reporter("warm-up", _WARM_UP_STEPS * sweeps_per_step)
        self._adapt(self.workers.map(settle, self.chains, report))
        if not hasattr(self.energy.model, "draw"):
            costs = self.energy.fitted_costs(np.mean([chain.state.counts for chain in self.chains], axis=0))
            for chain in self.chains:
                chain.state.costs[:] = costs
        # What the moves have just learnt may call for a jump, which must not count as a draw.
        self.workers.map(lambda chain: chain.step(sweeps_per_step), self.chains)

    def _adapt(self, steady: list[np.ndarray], has_run: bool = True) -> None:
        def teach(copies: tuple[Move, ...]) -> None:
            for move in copies:
                move.adapt(warm_up)

        warm_up = WarmUp(self.energy, [chain.state.labels for chain in self.chains], steady, has_run)
        self.workers.map(teach, zip(*(chain.moves for chain in self.chains), strict=True))

    def _extend(self, run: Run | None, more: int, thin: int) -> Run:
        reference = self.chains[-1].state.labels
        draws = run.draws if run else Draws(self.energy.lattice, reference.copy(), self.ids, len(self.chains))

        def record(number: int) -> np.ndarray:
            chain, trace = self.chains[number], np.empty((more, 1 + self.energy.regions))
            for row in trace:
                chain.step(thin)
                draws.record(number, chain.state.labels)
                row[:] = chain.summary()
            return trace

        traces = np.array(self.workers.map(record, range(len(self.chains)), self._reporter("sampling", more * thin)))
        traces = np.concatenate([run.traces, traces], axis=1) if run else traces
        return Run(draws, traces, diagnose(traces, draws, self.chains[0].sweeps, self.started_apart), thin)

    def _reporter(self, stage: str, sweeps: int) -> Callable[[], None]:
        planned = sum(chain.sweeps + sweeps for chain in self.chains)

        def report() -> None:
            self.callback(Progress(stage, sum(chain.sweeps for chain in self.chains), planned))

        return report
