"""The chains of a run, which go through its stages together, and can be kept and resumed between any two steps.

To resume, a run goes through its stages again from the first. Those that ended before the snapshot take no steps, and
give the diagnostics that they gave then. So the same decisions lead to the same place.
"""

import math
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.lattice import named
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.diagnostics import Diagnostics, Tolerance, diagnose
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.memory import Keeper, Snapshot
from stochseg.mcmc.moves.move import Move, WarmUp
from stochseg.mcmc.reporter import Reporter
from stochseg.options import Progress

WARM_UP_STEPS = 5


class Ensemble:
    def __init__(
        self,
        chains: list[Chain],
        ids: np.ndarray,
        started_apart: bool,
        workers: Workers,
        reporter: Reporter,
        keeper: Keeper | None,
        tolerance: Tolerance,
    ) -> None:
        self.chains, self.ids, self.started_apart = chains, ids, started_apart
        self.workers, self.reporter, self.keeper = workers, reporter, keeper
        self.energy, self.tolerance = chains[0].energy, tolerance
        self.sweeps = 0  # of each chain, when the present stage ends
        self._resumes_at = self._warmed_at = 0  # the same for the snapshot's stage, and for the latest warm-up
        self._was_brief = False  # the warm-up that the moves last adapted to
        self._steady: dict[int, np.ndarray] = {}  # in warm-up, each chain's labels where they have not changed
        self._adapted_to: list[np.ndarray] = []  # the labels that the moves last adapted to
        self._diagnostics: dict[str, Diagnostics] = {}
        self._drop_draws()
        reporter.progress = lambda: Progress("starting", 0, 1, self._preview)
        self._adapt([chain.state.labels for chain in chains], [chain.state.labels for chain in chains], has_run=False)
        if keeper and (snapshot := keeper.take()):
            self._resume(snapshot, keeper)

    def warm_up(self, sweeps_per_step: int, is_brief: bool = False) -> None:
        """Let the chains settle and the moves adapt. Earlier draws are dropped."""

        def settle(number: int, chain: Chain) -> None:
            chain.step(sweeps_per_step, warming_up=True)
            if number in self._steady:
                self._steady[number] *= self._steady[number] == chain.state.labels
            else:
                self._steady[number] = chain.state.labels.copy()

        if self.sweeps >= self._resumes_at:
            self._drop_draws()
        if self._stage("warm-up", WARM_UP_STEPS * sweeps_per_step, settle):
            self._was_brief = is_brief
            self._learn()
        # What the moves have just learnt may call for a jump, which must not count as a draw.
        if self._stage("warm-up", sweeps_per_step, lambda number, chain: chain.step(sweeps_per_step)):
            self.draws.reference = self.chains[-1].state.labels.copy()

    def sample(self, more: int, thin: int) -> Diagnostics:
        """Add draws to each chain, and judge all since warm-up."""

        def record(number: int, chain: Chain) -> None:
            chain.step(thin)
            self.draws.record(number, chain.state.labels)
            self.traces[number].append(chain.summary())

        if self._stage("sampling", more * thin, record):
            self._diagnostics[str(self.sweeps)] = self.reporter.during(
                lambda: diagnose(np.array(self.traces), self.draws, self.sweeps, self.started_apart, self.tolerance)
            )
        return self._diagnostics[str(self.sweeps)]

    def finish(self) -> None:
        if self.keeper and self.keeper.is_due(is_last=True):
            self._keep(self.keeper)
        del self.reporter  # it refers back here, which would keep the chains in memory

    def _stage(self, name: str, sweeps: int, step: Callable[[int, Chain], None]) -> bool:
        """Step each chain through these sweeps. False if a snapshot holds the stage, and what followed from it."""
        self.sweeps += sweeps
        if self.sweeps < self._resumes_at:
            return False

        def advance(number: int) -> None:
            while self.chains[number].sweeps < self.sweeps:
                step(number, self.chains[number])
                if self.keeper and self.keeper.is_due():
                    break

        self.reporter.progress = lambda: Progress(
            name, sum(chain.sweeps for chain in self.chains), self.sweeps * len(self.chains), self._preview
        )
        while behind := [number for number, chain in enumerate(self.chains) if chain.sweeps < self.sweeps]:
            self.workers.map(advance, behind, self.reporter)
            if self.keeper and self.keeper.is_due():
                self._keep(self.keeper)
        return True

    def _keep(self, keeper: Keeper) -> None:
        """On a worker, so that callbacks go on, and an interrupt lets the write end."""
        self.workers.map(lambda _: keeper.keep(self._snapshot()), [None], self.reporter)

    def _preview(self) -> np.ndarray:
        return named(self.energy.lattice.crop(self.chains[0].state.labels), self.ids)

    def _drop_draws(self) -> None:
        self._dropped_at = self.sweeps
        self.draws = Draws(self.energy.lattice, np.empty(0, np.uint8), self.ids, len(self.chains))
        self.traces: list[list[np.ndarray]] = [[] for _ in self.chains]  # of `Chain.summary`, at each draw

    def _learn(self) -> None:
        labels, steady = [chain.state.labels for chain in self.chains], [*map(self._steady.pop, sorted(self._steady))]
        self._warmed_at = self.sweeps
        self._adapt(labels, steady)
        if self.keeper:
            self._adapted_to = [*map(np.copy, labels), *map(np.packbits, steady)]
        if not hasattr(self.energy.model, "draw"):
            costs = self.energy.fitted_costs(np.mean([chain.state.counts for chain in self.chains], axis=0))
            for chain in self.chains:
                chain.state.costs[:] = costs

    def _adapt(self, labels: list[np.ndarray], steady: list[np.ndarray], has_run: bool = True) -> None:
        def adapt(copies: tuple[Move, ...]) -> None:
            for move in copies:
                move.adapt(warm_up)

        warm_up = WarmUp(self.energy, labels, steady, has_run, self._was_brief)
        self.workers.map(adapt, zip(*(chain.moves for chain in self.chains), strict=True), self.reporter)

    def _snapshot(self) -> Snapshot:
        present = {
            "sweeps": self.sweeps,
            "dropped_at": self._dropped_at,
            "warmed_at": self._warmed_at,
            "was_brief": self._was_brief,
            "diagnostics": {at: asdict(each) for at, each in self._diagnostics.items()},
            "energies": [self.energy.value(chain.state) for chain in self.chains],
            "reference": self.draws.reference,
        }
        logs = {f"{self._warmed_at}-lesson": self._adapted_to}
        for number, chain in enumerate(self.chains):
            present |= {f"chain{number}/{key}": value for key, value in chain.memory().items()}
            present[f"steady{number}"] = self._steady.get(number)
            logs[f"{self._dropped_at}-draws{number}"] = self.draws.chains[number]
            logs[f"{self._dropped_at}-trace{number}"] = self.traces[number]
        return Snapshot(present, logs)

    def _resume(self, snapshot: Snapshot, keeper: Keeper) -> None:
        (present, logs), count = snapshot, len(self.chains)
        self._resumes_at, self._dropped_at, self._warmed_at = map(present.pop, ("sweeps", "dropped_at", "warmed_at"))
        self._was_brief = present["was_brief"]
        self._diagnostics = {at: Diagnostics(**each) for at, each in present["diagnostics"].items()}
        self.draws.reference, self._adapted_to = present["reference"], logs[f"{self._warmed_at}-lesson"]
        if labels := self._adapted_to[:count]:
            held = zip(labels, self._adapted_to[count:], strict=True)
            self._adapt(labels, [each * np.unpackbits(bits, count=len(each)) for each, bits in held])
        for number, chain in enumerate(self.chains):
            own = f"chain{number}/"
            chain.recall({key.removeprefix(own): value for key, value in present.items() if key.startswith(own)})
            if present[f"steady{number}"] is not None:
                self._steady[number] = present[f"steady{number}"]
            self.draws.chains[number] = logs[f"{self._dropped_at}-draws{number}"]
            self.traces[number] = logs[f"{self._dropped_at}-trace{number}"]
            # A user's function may rest on data that nothing else can see.
            if not math.isclose(self.energy.value(chain.state), present["energies"][number], rel_tol=1e-12):
                raise keeper.refusal("extra gave other values then")
