"""What a run was given, by content, so that a checkpoint is never resumed by another run."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from stochseg.core import installation
from stochseg.energy.extra import Extra
from stochseg.energy.lattice import Lattice
from stochseg.store.choices import name_of


def release() -> str:
    """The version, and a digest of the source, which changes between releases too."""
    sources = sorted(installation.SOURCE.rglob("*.py"))
    return f"{installation.version()} ({digest([source.read_bytes() for source in sources])[:8]})"


def summary(value: Any) -> str:
    """A simple value as it would be typed, and a digest, which starts with #, of any other."""
    if isinstance(value, list | tuple) and len(value) <= 4:
        parts = [summary(each) for each in value]
        return f"#{digest(parts)}" if any("#" in part for part in parts) else f"({', '.join(parts)})"
    if isinstance(value, np.generic | np.ndarray) and value.size <= 4:
        return summary(value.tolist())
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return repr(value) if isinstance(value, int | str | None) else f"#{digest(value)}"


def digest(value: Any) -> str:
    found = hashlib.sha256()
    for part in _parts(value):
        found.update(part.encode() + b"\0" if isinstance(part, str) else part)
    return found.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    inner: Any = ()
    if isinstance(value, np.ndarray):
        yield f"{value.dtype.str}{value.shape}"
        # Slab by slab, since a view would otherwise be copied whole. The order in memory must not count.
        yield from (np.ascontiguousarray(slab) for slab in (value if value.ndim > 2 else [value]))
    elif isinstance(value, int | float | np.generic):
        yield summary(value)
    elif isinstance(value, str | bytes | slice | Path | None):
        yield value if isinstance(value, bytes) else repr(value)
    elif isinstance(value, list | tuple):
        inner = (len(value), *value)
    elif isinstance(value, dict):
        inner = sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, Lattice):
        inner = value.shape, value.spacing
    elif is_dataclass(value):
        inner = name_of(value), [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, Extra):
        inner = vars(value).values()
    elif hasattr(value, "__array__"):
        inner = [np.asarray(value)]
    elif isinstance(value, partial):
        inner = value.func, value.args, value.keywords
    elif isinstance(value, FunctionType):
        inner = value.__code__, value.__defaults__
    elif isinstance(value, CodeType):
        inner = value.co_code, value.co_consts, value.co_names
    else:
        yield name_of(value)
    for each in inner:
        yield from _parts(each)
