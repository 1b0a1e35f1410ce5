"""A dataclass as checked JSON, such as a model, in a file of its own or within a saved run. It is its own schema."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np

from stochseg.core import installation
from stochseg.core.digest import digest
from stochseg.store.atomic import replacing

Parsed = TypeVar("Parsed")

MOST_BYTES = 2**28


@dataclass
class _StoredArray:
    dtype: Literal["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"]
    shape: tuple[int, ...]
    data: bytes


@dataclass
class _StoredContent:
    checksum: str
    content: dict[str, Any]


class JsonFormat(NamedTuple):
    kind: str
    number: int

    @property
    def key(self) -> str:
        """The first entry, which holds the format's number."""
        return f"stochseg_{self.kind}"

    def entries(self, value: Any) -> dict[str, Any]:
        plain = msgspec.to_builtins(value, enc_hook=_plain)
        return {self.key: self.number, "version": installation.version(), "checksum": digest(plain), "content": plain}

    def parsed(self, saved: Any, schema: type[Parsed]) -> Parsed:
        number = saved.get(self.key) if isinstance(saved, dict) else None
        if isinstance(number, int) and number > self.number:
            raise ValueError(
                f"the {self.kind} has format {number}, from stochseg {saved.get('version')}, but this release reads "
                f"formats up to {self.number}; upgrade stochseg"
            )
        try:
            stored = msgspec.convert(saved, _StoredContent)
            if number != self.number or stored.checksum != digest(stored.content):
                raise ValueError("its content has changed")
            return msgspec.convert(stored.content, schema, dec_hook=_array)
        except (ValueError, msgspec.ValidationError) as error:
            raise self._damaged(error) from error

    def write(self, path: Path, saved: dict[str, Any], overwrite: bool) -> None:
        """The file appears only once it is whole."""
        text = json.dumps(saved, separators=(",", ":")).encode()
        if path.exists() and not self.is_in(path):
            raise ValueError(f"{path} exists and is no saved {self.kind}, so it is never replaced; choose another name")
        if path.exists() and not overwrite and path.read_bytes() != text:
            raise ValueError(f"{path} already holds another {self.kind}; choose another name, or pass overwrite=True")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, path.with_name(f".stochseg-saving-{os.getpid()}")) as file:
            file.write(text)

    def read(self, path: Path) -> Any:
        if path.stat().st_size > MOST_BYTES:
            raise self._damaged(f"it is larger than {MOST_BYTES >> 20} MB")
        try:
            return json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise self._damaged("it cannot be read") from error

    def is_in(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return f'"{self.key}"'.encode() in file.read(64)

    def _damaged(self, cause: object) -> ValueError:
        return ValueError(f"the {self.kind} is damaged ({cause}); copy its file again, or make a new one")


# docs/saving.md specifies them.
MODEL_FORMAT, AUDIT_FORMAT = JsonFormat("model", 1), JsonFormat("audit", 1)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    values = np.asarray(value, value.dtype.newbyteorder("<"))
    return _StoredArray(values.dtype.str, values.shape, values.tobytes())  # type: ignore[arg-type]


def _array(kind: type, saved: Any) -> np.ndarray:
    stored = msgspec.convert(saved, _StoredArray)
    return np.frombuffer(stored.data, stored.dtype).reshape(stored.shape).copy()
