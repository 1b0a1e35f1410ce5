"""What lets a run go on after an interruption. The runner says what to keep; a `Keeper` knows where and how often."""

from typing import Any, NamedTuple, Protocol

import numpy as np


class Snapshot(NamedTuple):
    present: dict[str, Any]  # arrays, NumPy scalars, and anything that is plain JSON
    logs: dict[str, list[np.ndarray]]  # of flat arrays of one type; under one name a list only ever grows


class Keeper(Protocol):
    def take(self) -> Snapshot | None:
        """What an earlier run kept, if anything."""

    def is_due(self, is_last: bool = False) -> bool:
        """Whether it is time to keep the run, which may have ended. Any thread may ask."""

    def keep(self, snapshot: Snapshot) -> None: ...

    def refusal(self, reason: str) -> ValueError:
        """The error for a snapshot that proves to be of another run."""
