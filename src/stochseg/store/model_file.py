"""A model as JSON, in a file of its own or within a saved run. Its dataclasses are the schema."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from stochseg.core import installation
from stochseg.core.digest import digest
from stochseg.store.atomic import flush

Parsed = TypeVar("Parsed")

FORMAT = 1  # docs/fitting.md specifies it
MOST_BYTES = 2**28


@dataclass
class _StoredArray:
    dtype: Literal["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"]
    shape: tuple[int, ...]
    data: bytes


@dataclass
class _StoredModel:
    checksum: str
    model: dict[str, Any]


def entries(model: Any) -> dict[str, Any]:
    return {"stochseg_model": FORMAT, "version": installation.version()} | vars(_stored(model))


def parsed(saved: Any, kind: type[Parsed]) -> Parsed:
    number = saved.get("stochseg_model") if isinstance(saved, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise ValueError(
            f"the model has format {number}, from stochseg {saved.get('version')}, but this release reads formats up "
            f"to {FORMAT}; upgrade stochseg"
        )
    try:
        stored = msgspec.convert(saved, _StoredModel)
        if number != FORMAT or stored.checksum != digest(stored.model):
            raise ValueError("its content has changed")
        return msgspec.convert(stored.model, kind, dec_hook=_array)
    except (ValueError, msgspec.ValidationError) as error:
        raise _damaged(error) from error


def write(path: Path, saved: dict[str, Any], overwrite: bool) -> None:
    """The file appears only once it is whole."""
    text = json.dumps(saved, separators=(",", ":")).encode()
    if path.exists() and not is_model_file(path):
        raise ValueError(f"{path} exists and is no saved model, so it is never replaced; choose another name")
    if path.exists() and not overwrite and path.read_bytes() != text:
        raise ValueError(f"{path} already holds another model; choose another name, or pass overwrite=True")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".stochseg-saving-{os.getpid()}-{path.name}")
    try:
        partial.write_bytes(text)
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> Any:
    if path.stat().st_size > MOST_BYTES:
        raise _damaged(f"it is larger than {MOST_BYTES >> 20} MB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _damaged("it cannot be read") from error


def is_model_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"stochseg_model"' in file.read(64)


def _stored(model: Any) -> _StoredModel:
    plain = msgspec.to_builtins(model, enc_hook=_plain)
    return _StoredModel(digest(plain), plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    values = np.asarray(value, value.dtype.newbyteorder("<"))
    return _StoredArray(values.dtype.str, values.shape, values.tobytes())


def _array(kind: type, saved: Any) -> np.ndarray:
    stored = msgspec.convert(saved, _StoredArray)
    return np.frombuffer(stored.data, stored.dtype).reshape(stored.shape).copy()


def _damaged(cause: object) -> ValueError:
    return ValueError(f"the model is damaged ({cause}); copy its file again, or repeat the fit")
