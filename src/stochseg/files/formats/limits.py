"""Refuse a file from its header, before any memory is taken or another file is opened."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np
import psutil
from numpy.typing import DTypeLike

AGAIN = "copy or export it again"
MOST_DEFLATION = 1032  # bytes of pixels from one byte of zlib or gzip


def bytes_of(shape: Sequence[int], dtype: DTypeLike) -> int:
    return math.prod(map(int, shape)) * np.dtype(dtype).itemsize


@cache  # asking takes a tenth as long as reading a small slice
def _memory() -> int:
    return psutil.virtual_memory().total


def check_fits(
    shape: Sequence[int], dtype: DTypeLike, cure: str = "crop or bin it, or in Python give lazy=True"
) -> None:
    if (size := bytes_of(shape, dtype)) > (total := _memory()):
        raise ValueError(
            f"its {' x '.join(map(str, shape))} pixels need {size / 1e9:,.1f} GB of memory, "
            f"and this machine has {total / 1e9:,.1f}; {cure}"
        )


def check_whole(present: int, needed: int) -> None:
    if present < needed:
        raise ValueError(f"it is cut short, with {max(present, 0):,} of the {needed:,} bytes that it needs; {AGAIN}")


def beside(header: Path, name: str) -> Path:
    """The file that `header` names, which must lie in its folder. A received file could otherwise read any other."""
    path, written = header.parent / name, PureWindowsPath(name)
    # DataLad and git-annex keep every file as a link to a store, the header too.
    is_linked_out = not header.is_symlink() and not path.resolve().is_relative_to(header.parent.resolve())
    if written.anchor or ".." in written.parts or is_linked_out:
        raise ValueError(f"it refers to {name}, outside its own folder; put that file beside it, and name it so there")
    return path


def data_file(header: Path, name: str) -> Path:
    if not (path := beside(header, name)).is_file():
        raise ValueError(f"a part of it is in {name}, which is missing; put that file beside it")
    return path
