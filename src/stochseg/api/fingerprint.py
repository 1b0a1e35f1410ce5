"""Short digests, by which images and settings are known again whatever their files are called."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

_LENGTH = 24  # hexadecimal digits
_SLAB = 2**24  # values that are copied at a time


def of_values(*values: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def of_array(array: np.ndarray, dtype: Any = None) -> str:
    """Of its shape and values, as they are in `dtype`. Memory order and byte order do not count."""
    dtype = np.dtype(dtype or array.dtype).newbyteorder("<")
    digest, step = hashlib.sha256(f"{array.shape} {dtype.str}".encode()), _SLAB // math.prod(array.shape[1:]) + 1
    with np.errstate(over="ignore"):
        for start in range(0, len(array), step):
            digest.update(np.ascontiguousarray(array[start : start + step], dtype).data)
    return digest.hexdigest()[:_LENGTH]


def of_pixels(pixels: np.ndarray) -> str:
    """Of (*spatial, channels) pixels, alike for an image and for the copy that its result keeps."""
    return of_array(pixels, np.float32)
