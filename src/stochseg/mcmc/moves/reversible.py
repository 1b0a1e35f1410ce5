"""Moves in detailed balance, which therefore can take an `extra` term by delayed acceptance."""

import math

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.mcmc.moves.move import Move

_ACCEPTANCE = 0.4  # of a batch, by `extra`; warm-up sizes batches to it
_MOST_CALLS = 8  # of `extra` in a sweep; if it needs smaller batches, sweeps do less
_MEMORY = 12  # batches behind the tilt


class ReversibleMove(Move):
    """Subclasses give `take_steps`, which need not know of `extra`.

    A batch of steps is reversible too, so it can be the proposal that `extra` alone accepts or undoes. As far as
    `extra` goes by the regions' sizes, warm-up learns it as a *tilt* of their costs, which the steps then see.
    """

    steps_per_sweep: int
    steps_per_call = 2**20  # bounds the time for which Ctrl-C waits

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self._batch, self._tilt = 1 / _MOST_CALLS, np.zeros(1 + energy.regions, np.float32)
        self._recent = np.empty((0, 2 + energy.regions))

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        """Take independent, identically drawn steps, each in detailed balance with the energy less `extra`."""
        raise NotImplementedError

    def own_arrays(self) -> list[np.ndarray]:
        """What steps change besides the state, so that it can be undone."""
        return []

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        if self.energy.extra is None:
            self._take(state, sweeps * self.steps_per_sweep, rng)
            return
        extra = self.energy.extra(state.labels)
        for _ in range(math.ceil(sweeps * min(1 / self._batch, _MOST_CALLS))):
            extra = self._screened_batch(state, extra, rng)

    def _take(self, state: State, count: int, rng: np.random.Generator) -> None:
        for done in range(0, count, self.steps_per_call):
            self.workers.check()
            self.take_steps(state, min(count - done, self.steps_per_call), rng)

    def _screened_batch(self, state: State, extra: float, rng: np.random.Generator) -> float:
        assert self.energy.extra is not None
        arrays = [state.labels, state.dissent, state.counts, state.blurred, *self.own_arrays()]
        saved, sizes = [array.copy() for array in arrays], np.einsum("ij->j", state.counts)
        # Its length is random, since an even number of steps could be bound to return.
        count = int(rng.integers(1, 2 + int(2 * self._batch * self.steps_per_sweep)))
        self._take(state._replace(costs=state.costs + self._tilt), count, rng)
        growth, proposed = np.einsum("ij->j", state.counts) - sizes, self.energy.extra(state.labels)
        # From labels that are forbidden, any way out will do.
        accepted = extra == math.inf or proposed - extra - growth @ self._tilt < rng.exponential()
        if self.is_warming_up:
            self._learn(growth, proposed - extra, accepted)
        if accepted:
            return proposed
        for array, earlier in zip(arrays, saved, strict=True):
            array[...] = earlier
        return extra

    def _learn(self, growth: np.ndarray, rise: float, accepted: bool) -> None:
        self._batch = float(np.clip(self._batch * math.exp((accepted - _ACCEPTANCE) / 2), 1 / self.steps_per_sweep, 1))
        if math.isfinite(rise) and growth.any():
            rows = self._recent = np.vstack([self._recent, np.append(growth, rise)])[-_MEMORY - self.energy.regions :]
            slopes = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=1e-6)[0]
            explained = 1 - ((rows[:, :-1] @ slopes - rows[:, -1]) ** 2).sum() / ((rows[:, -1] ** 2).sum() or 1)
            self._tilt[:] = slopes * explained * (len(rows) > self.energy.regions)
