"""A run's checkpoint: whose it is, and when it is written."""

import logging
import os
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from stochseg.core import installation
from stochseg.core.digest import digest
from stochseg.mcmc.memory import Snapshot
from stochseg.store.snapshots import READ_ERRORS, SnapshotFolder

Result = TypeVar("Result")

LEAST_SECONDS = 10.0  # between checkpoints, and before the first
RUN_PER_WRITE = 40  # the run goes on for at least this many times as long as the last write took


class Checkpoint:
    """The `Keeper` of a run. Until one is due it writes nothing, and works nothing out.

    `given` is all that the result depends on, by the name that the user knows it under. An earlier checkpoint is
    refused unless it was given the same. `root` is the run's generator; unless `is_seeded`, an earlier one replaces it.
    """

    def __init__(self, path: str | Path, given: dict[str, Any], root: np.random.Generator, is_seeded: bool) -> None:
        self._folder, self._given = SnapshotFolder(_usable(path)), given
        self._due, self._has_warned = time.monotonic() + LEAST_SECONDS, False
        self._seed = root.bit_generator.seed_seq.entropy.tolist()  # type: ignore[attr-defined]
        self._earlier = self._read(self._folder.header) if self._folder.holds_one else None
        self._energy: object = None
        if self._earlier:
            self._compare(self._earlier, is_seeded)
            self._seed = self._earlier["seed"]
        self.root = np.random.default_rng(np.array(self._seed))

    def bind(self, energy: object) -> None:
        """Name the fitted energy, in which shows whatever a user's function or model does to the image."""
        self._energy = energy
        if self._earlier and self._earlier["energy"] != self._header["energy"]:
            raise self.refusal("the model that was fitted to the image came out differently then")

    def take(self) -> Snapshot | None:
        return self._read(self._folder.read) if self._earlier else None

    def is_due(self, is_last: bool = False) -> bool:
        return self._folder.holds_one if is_last else time.monotonic() >= self._due

    def keep(self, snapshot: Snapshot) -> None:
        """A failure does not stop the run, whose results may well fit in memory, or on another disk."""
        header, start = self._header, time.monotonic()
        try:
            self._folder.write(header, snapshot)
            self._has_warned = False
        except OSError as error:
            if not self._has_warned:
                logging.getLogger("stochseg.checkpoint").warning(
                    f"The checkpoint {self._folder.path} could not be written: {error.strerror or error}. "
                    "The run goes on and will try again; an earlier checkpoint still holds."
                )
            self._has_warned = True
        self._due = time.monotonic() + max(LEAST_SECONDS, RUN_PER_WRITE * (time.monotonic() - start))

    def refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"the checkpoint {self._folder.path} is of another run: {reason}; repeat that run's call to resume it, "
            "or give another checkpoint, or delete this one"
        )

    @cached_property
    def _identity(self) -> dict[str, Any]:
        return {"release": _release(), "given": {name: _summary(value) for name, value in self._given.items()}}

    @cached_property
    def _header(self) -> dict[str, Any]:
        return self._identity | {"seed": self._seed, "energy": digest(self._energy)}

    def _compare(self, earlier: dict[str, Any], is_seeded: bool) -> None:
        if earlier["release"] != self._identity["release"]:
            raise self.refusal(f"stochseg {earlier['release']} wrote it, and this is {self._identity['release']}")
        for name, now in self._identity["given"].items():
            if (then := earlier["given"].get(name, "None")) != now:
                raise self.refusal(f"{name} was another" if "#" in then + now else f"{name} was {then}, not {now}")
        if is_seeded and earlier["seed"] != self._seed:
            raise self.refusal("rng was another (without rng, the checkpoint supplies its own)")

    def _read(self, read: Callable[[], Result]) -> Result:
        try:
            return read()
        except READ_ERRORS as error:
            raise ValueError(
                f"the checkpoint {self._folder.path} is damaged ({error}); delete it to start afresh"
            ) from error


def _release() -> str:
    """The version, and a digest of the source, which changes between releases too."""
    sources = sorted(installation.SOURCE.rglob("*.py"))
    return f"{installation.version()} ({digest([source.read_bytes() for source in sources])[:8]})"


def _summary(value: Any) -> str:
    """A simple value as it would be typed, and a digest, which starts with #, of any other."""
    if isinstance(value, list | tuple) and len(value) <= 4:
        parts = [_summary(each) for each in value]
        return f"#{digest(parts)}" if any("#" in part for part in parts) else f"({', '.join(parts)})"
    if isinstance(value, np.generic | np.ndarray) and value.size <= 4:
        return _summary(value.tolist())
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return repr(value) if isinstance(value, int | str | None) else f"#{digest(value)}"


def _usable(path: str | Path) -> Path:
    """Checked at once, rather than when the first checkpoint is due."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f'checkpoint is {path!r}, which is no path; name a folder, such as "run.checkpoint"')
    path = Path(path).expanduser().absolute()
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"checkpoint is {path}, but {nearest} is no folder that can be written to; name another")
    return path
