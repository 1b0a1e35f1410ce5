"""The one digest, by which images, models and whole jobs are known again, whatever their files are called."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_LENGTH = 24  # hexadecimal digits
_CONVERTED = 2**22  # values at a time
_READ = 2**27  # bytes at a time, if they are still on disk


def digest(*values: Any) -> str:
    """Of numbers, text, arrays, functions, dataclasses, and lists and dicts of those, all by their content.

    Any other object counts by its `identity` if it has one, and else by the name of its class.
    """
    found = hashlib.sha256()
    for part in _parts(values):
        found.update((part.encode(errors="surrogatepass") if isinstance(part, str) else part) + b"\0")
    return found.hexdigest()[:_LENGTH]


def array_digest(array: Any, dtype: Any = None) -> str:
    """Of its shape and values, as they are in `dtype`. Memory order and byte order do not count.

    Settings files hold that of an image's (*spatial, channels) pixels as float32, so it must never change.
    """
    dtype = np.dtype(dtype or array.dtype).newbyteorder("<")
    found = hashlib.sha256(f"{tuple(array.shape)} {dtype.str}".encode())
    with np.errstate(over="ignore"):
        for part in _slabs(array, _READ // array.dtype.itemsize):
            for slab in _slabs(part, _CONVERTED):
                found.update(np.ascontiguousarray(slab, dtype).data)
    return found.hexdigest()[:_LENGTH]


def file_digest(path: Path) -> str:
    """Manifests hold that of each file that they list, so it must never change."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def _slabs(array: Any, size: int) -> Iterator[np.ndarray]:
    step = size // max(math.prod(array.shape[1:]), 1) + 1
    return (np.asarray(array[start : start + step]) for start in range(0, array.shape[0], step))


def _parts(value: Any) -> Iterator[str | bytes]:
    inner: Any = ()
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim):
        inner = [value.item()]
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, int | float):
        yield repr(value).removesuffix(".0")
    elif isinstance(value, str | slice | Path | None):
        yield repr(value)
    elif isinstance(value, list | tuple):
        inner = (len(value), *value)
    elif isinstance(value, Mapping):
        inner = [sorted(value.items(), key=lambda item: str(item[0]))]
    elif hasattr(value, "identity"):
        inner = [value.identity]
    elif is_dataclass(value):
        inner = type(value).__name__, [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, np.ma.MaskedArray):
        inner = value.data, np.ma.getmaskarray(value)
    elif hasattr(value, "__array__"):
        yield array_digest(value if isinstance(getattr(value, "dtype", None), np.dtype) else np.asarray(value))
    elif isinstance(value, partial):
        inner = value.func, value.args, value.keywords
    elif isinstance(value, FunctionType):
        inner = value.__code__, value.__defaults__
    elif isinstance(value, CodeType):
        inner = value.co_code, value.co_consts, value.co_names
    else:
        yield getattr(value, "__name__", type(value).__name__)
    for each in inner:
        yield from _parts(each)
