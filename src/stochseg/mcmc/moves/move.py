"""What every move offers, and what it may learn from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State

Learnt = TypeVar("Learnt")


@dataclass(frozen=True, eq=False)
class WarmUp:
    """What the chains have shown in a stretch of warm-up that has just ended."""

    energy: BoundEnergy
    labels: list[np.ndarray]  # of each chain, now
    steady: list[np.ndarray]  # the same where they have not changed in this stretch, and 0 elsewhere
    has_run: bool = True  # False before the first stretch, when the labels are the starts
    is_brief: bool = False  # the first stretch of a tolerant run, which is most often its last
    _learnt: dict[Callable[..., Any], Any] = field(default_factory=dict)

    @cached_property
    def agreed(self) -> np.ndarray:
        """The labels that all chains have held throughout, and 0 elsewhere."""
        agreed = self.steady[0].copy()
        for steady in self.steady[1:]:
            agreed *= steady == agreed
        return agreed

    def once(self, learn: Callable[["WarmUp"], Learnt]) -> Learnt:
        """`learn(self)`, shared by all chains that ask for it."""
        if learn not in self._learnt:
            self._learnt[learn] = learn(self)
        return self._learnt[learn]


class Move:
    """One chain's copy of a move.

    A checkpoint keeps those of its attributes that are numbers or arrays. Any other must follow from the energy and
    from the latest `adapt` alone.
    """

    first_thin: int | None = None  # sweeps between draws, if fewer than usual are enough with this move
    is_warming_up = False  # while it is, the move may tune itself

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        self.energy, self.workers = energy, workers

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        """Change `state` in place, with about the work of `sweeps` passes along the boundary."""
        raise NotImplementedError

    def adapt(self, warm_up: WarmUp) -> None:
        """Tune the move. No draw from before this call is kept."""
