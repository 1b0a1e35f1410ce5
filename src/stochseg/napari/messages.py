"""What the panel asks of its worker process, and what it hears back. Each reply bears the number of its request."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.image import Image


class Use(Enum):
    """What scribbles are for."""

    TEACH = "teach how regions look"
    PICK = "pick out objects"
    CORRECT = "correct the result"


@dataclass(frozen=True, eq=False)
class Run:
    image: Image  # as the layer has it
    name: str
    path: Path | None  # the file that the layer came from
    options: dict[str, Any]
    scribbles: np.ndarray | None
    use: Use
    keep: int | None = None  # the earlier run that the panel still shows


class WarmUp(NamedTuple):
    ndim: int


class Cancel(NamedTuple):
    pass


class Fetch(NamedTuple):
    run: int
    draw: int


class Save(NamedTuple):
    run: int
    parent: Path


class Stage(NamedTuple):
    name: str
    done: int = 0
    planned: int = 0  # 0 if there is no telling


class Compiling(NamedTuple):
    is_busy: bool


class Preview(NamedTuple):
    labels: np.ndarray


class Maps(NamedTuple):
    ids: tuple[int, ...]
    labels: np.ndarray
    probability: np.ndarray
    entropy: np.ndarray
    draws: int
    doubt: tuple[tuple[int, ...], float] | None  # where to mark next, and the share of doubt that this should remove
    converged: bool
    diagnostics: str
    cautions: tuple[str, ...]


class Row(NamedTuple):
    region: int
    quantity: str
    unit: str
    mean: str
    low: str
    high: str
    is_corrected: bool


class Measured(NamedTuple):
    rows: list[Row]


class Draw(NamedTuple):
    run: int
    draw: int
    labels: np.ndarray


class Saved(NamedTuple):
    folder: Path


class Warm(NamedTuple):
    ndim: int


class Failed(NamedTuple):
    message: str


class Lost(NamedTuple):
    """The worker has ended, and its results with it."""


def failure(error: Exception) -> Failed:
    """An error as a sentence for the user."""
    if isinstance(error, MemoryError):
        return Failed("There is not enough memory; crop the image, or choose a coarser resolution.")
    text = str(error) if isinstance(error, ValueError | OSError) else f"unexpected {type(error).__name__}: {error}"
    return Failed(f"{text[:1].upper()}{text[1:].rstrip('.')}.")


def marks_several(scribbles: np.ndarray) -> bool:
    """Whether more than one region is marked, as teaching needs."""
    return len(np.unique(scribbles[scribbles != 0])) > 1
