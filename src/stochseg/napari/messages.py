"""What the panel sends to its worker process, and what it hears back. Both sides import this, so it stays light."""

from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.image import Image


class ScribbleUse(Enum):
    TEACH = "teach how regions look"
    PICK = "pick out objects"
    CORRECT = "correct the result"


class LayerImage(NamedTuple):
    """An image as its layer has it, with what other layers say of it."""

    image: Image
    name: str
    path: Path | None  # the file that the layer came from
    scribbles: np.ndarray | None
    options: dict[str, Any]  # its mask, box and prior


class RunRequest(NamedTuple):
    shown: LayerImage
    use: ScribbleUse
    options: dict[str, Any]
    others: tuple[LayerImage, ...] = ()  # further images whose scribbles teach
    is_stroke: bool = False  # whether a stroke has started it, so that it should be quick


class StageUpdate(NamedTuple):
    text: str
    percent: float  # of the whole job


class Compiling(NamedTuple):
    is_busy: bool


class Preview(NamedTuple):
    labels: np.ndarray
    ids: tuple[int, ...]
    background: int


class ResultMaps(NamedTuple):
    labels: np.ndarray
    ids: tuple[int, ...]
    background: int
    probability: np.ndarray
    entropy: np.ndarray
    draws: int
    suggestion: tuple[tuple[int, ...], float] | None  # where to mark next, and the share of doubt that this removes
    converged: bool
    diagnostics: str
    cautions: tuple[str, ...]
    validation: str  # how well a taught model did on held-out marks


class RegionRow(NamedTuple):
    region: int
    cells: tuple[str, str, str]  # the quantity, its estimate and its interval
    budget: str


class ObjectRow(NamedTuple):
    region: int
    cells: tuple[str, ...]
    position: tuple[float, ...]


class ResultTables(NamedTuple):
    regions: list[RegionRow]
    object_headings: list[str]
    objects: list[ObjectRow]
    object_labels: np.ndarray


class Finished(NamedTuple):
    """The last reply to a call, unless that is `Failed`."""

    value: Any


class Failed(NamedTuple):
    message: str


def failure(error: Exception) -> Failed:
    """An error as a sentence for the user."""
    if isinstance(error, MemoryError):
        return Failed("There is not enough memory; crop the image, or choose a coarser resolution.")
    text = str(error) if isinstance(error, ValueError | OSError) else f"unexpected {type(error).__name__}: {error}"
    return Failed(f"{text[:1].upper()}{text[1:].rstrip('.')}.")


def marks_several(*scribbles: np.ndarray) -> bool:
    """Whether more than one region is marked, as teaching needs."""
    return len({int(label) for each in scribbles for label in np.unique(each[each != 0])}) > 1
