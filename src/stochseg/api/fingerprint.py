"""Short digests, by which images and settings are known again whatever their files are called."""

import hashlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_LENGTH = 24  # hexadecimal digits
_SLAB = 2**22  # values that are converted at a time
_READ = 2**27  # bytes that are read at a time, if they are still on disk


def of_values(*values: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def of_array(array: np.ndarray, dtype: Any = None) -> str:
    """Of its shape and values, as they are in `dtype`. Memory order and byte order do not count."""
    dtype = np.dtype(dtype or array.dtype).newbyteorder("<")
    digest = hashlib.sha256(f"{array.shape} {dtype.str}".encode())
    with np.errstate(over="ignore"):
        for part in _slabs(array, _READ // array.dtype.itemsize):
            for slab in _slabs(part, _SLAB):
                digest.update(np.ascontiguousarray(slab, dtype).data)
    return digest.hexdigest()[:_LENGTH]


def _slabs(array: np.ndarray, size: int) -> Iterator[np.ndarray]:
    step = size // math.prod(array.shape[1:]) + 1
    return (np.asarray(array[start : start + step]) for start in range(0, array.shape[0], step))


def of_pixels(pixels: np.ndarray) -> str:
    """Of (*spatial, channels) pixels, alike for an image and for the copy that its result keeps."""
    return of_array(pixels, np.float32)
