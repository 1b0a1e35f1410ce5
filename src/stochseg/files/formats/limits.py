"""Refuse a file that cannot fit in memory, or cannot hold what its header claims, before any memory is taken."""

import math
from collections.abc import Sequence

import numpy as np
import psutil
from numpy.typing import DTypeLike

AGAIN = "copy or export it again"


def bytes_of(shape: Sequence[int], dtype: DTypeLike) -> int:
    return math.prod(map(int, shape)) * np.dtype(dtype).itemsize


def check_fits(
    shape: Sequence[int], dtype: DTypeLike, cure: str = "crop or bin it, or in Python give lazy=True"
) -> None:
    if (size := bytes_of(shape, dtype)) > (total := psutil.virtual_memory().total):
        raise ValueError(
            f"its {' x '.join(map(str, shape))} pixels need {size / 1e9:,.1f} GB of memory, "
            f"and this machine has {total / 1e9:,.1f}; {cure}"
        )


def check_whole(present: int, needed: int) -> None:
    if present < needed:
        raise ValueError(f"it is cut short, with {max(present, 0):,} of the {needed:,} bytes that it needs; {AGAIN}")
