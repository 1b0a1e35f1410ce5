"""A saved run on disk: a Zarr 3 group of facts and arrays, which is checked as it is read."""

import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from stochseg.core import installation
from stochseg.store.atomic import staged
from stochseg.store.schema import RunFacts

# docs/saving.md specifies it. Raise it only if older readers would go wrong, and go on reading every older one.
FORMAT = 2
_CHUNK_BYTES = 2**23
_ROOT = "zarr.json"


class ArchiveWriter:
    """Arrays go to disk a chunk at a time, so that none is ever copied whole."""

    def __init__(self, folder: Path) -> None:
        self.facts: dict[str, Any] = {"format": FORMAT, "version": installation.version(), "arrays": {}}
        self._folder = folder

    def array(self, name: str, values: np.ndarray, *axes: str) -> None:
        array, check = self._create(name, values.shape, values.dtype, axes), 0
        for where in _chunks(array.shape, array.chunks):
            array[where] = chunk = np.ascontiguousarray(values[where])
            check = _checksum(chunk, check)
        self._list(name, array, check)

    def joined(self, name: str, rows: Iterable[np.ndarray], about: int, axis: str) -> list[int]:
        """Write uint16 rows end to end, which come to `about` this length. Returns where each ends."""
        array, check, ends = self._create(name, (about + 1,), np.dtype(np.uint16), (axis,)), 0, [0]
        (length,), waiting, written = array.chunks, [np.empty(0, np.uint16)], 0

        def write(stop: int) -> None:
            nonlocal waiting, written
            if stop > array.shape[0]:
                array.resize((stop,))
            array[written:stop], rest = np.split(np.concatenate(waiting), [stop - written])
            waiting, written = [rest], stop

        for row in rows:
            waiting.append(row)
            ends.append(ends[-1] + len(row))
            check = _checksum(row, check)
            if ends[-1] - written >= length:
                write(ends[-1] // length * length)
        write(ends[-1])
        array.resize((written,))
        self._list(name, array, check)
        return ends[1:]

    def _create(self, name: str, shape: tuple[int, ...], dtype: np.dtype, axes: tuple[str, ...]) -> Any:
        import zarr

        return zarr.create_array(
            self._folder / name,
            shape=shape,
            dtype=dtype.newbyteorder("="),
            chunks=_chunk_shape(shape, dtype.itemsize),
            compressors=[zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), zarr.codecs.Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=axes,
            config={"write_empty_chunks": True},
        )

    def _list(self, name: str, array: Any, check: int) -> None:
        self.facts["arrays"][name] = {"shape": list(array.shape), "dtype": array.dtype.name, "crc32": check}


@contextmanager
def writing(path: str | Path, overwrite: bool) -> Iterator[ArchiveWriter]:
    """The run appears at `path` only once it is whole."""
    import zarr

    path = Path(path).expanduser()
    with staged(path, lambda: _check_replaceable(path, overwrite)) as folder:
        writer = ArchiveWriter(folder)
        yield writer
        zarr.create_group(folder, attributes={"stochseg": writer.facts})


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    try:
        own = {_ROOT, *_facts(path)["arrays"]}
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} exists and is no saved run, so it is never replaced; choose another name") from None
    if not overwrite:
        raise ValueError(f"{path} already holds a saved run; choose another name, or pass overwrite=True")
    for entry in path.rglob("*"):
        is_own = entry.name in own if entry.parent == path else re.fullmatch(r"zarr\.json|c(\.\d+)*", entry.name)
        if not is_own and not (entry.name.startswith(".") and entry.is_file()):
            name = entry.relative_to(path)
            raise ValueError(f"{path} also holds {name}, which is no part of the run; move that out first")


class ArchiveReader:
    def __init__(self, path: Path) -> None:
        facts = _facts(path)
        if facts["format"] > FORMAT:
            raise ValueError(
                f"{path} has format {facts['format']}, from stochseg {facts.get('version')}, but this "
                f"release reads formats up to {FORMAT}; upgrade stochseg"
            )
        try:
            self.facts: dict[str, Any] = msgspec.convert(facts, RunFacts)
        except msgspec.ValidationError as error:
            raise _damaged(path, str(error)) from error
        self.path = path

    def __contains__(self, name: str) -> bool:
        return name in self.facts["arrays"]

    def array(self, name: str) -> np.ndarray:
        array = self._open(name)
        values = np.empty(array.shape, array.dtype)
        for where, chunk in self._checked(name, array):
            values[where] = chunk
        return values

    def verify(self, name: str) -> None:
        for _ in self._checked(name, self._open(name)):
            pass

    def _open(self, name: str) -> Any:
        import zarr

        array, listed = zarr.open_array(self.path / name, mode="r", zarr_format=3), self.facts["arrays"][name]
        if (list(array.shape), array.dtype.name) != (listed["shape"], listed["dtype"]):
            raise ValueError(f"{name} has another shape or type than it was saved with")
        if array.nchunks > len(list((self.path / name).iterdir())):
            raise ValueError(f"a part of {name} is missing or changed")
        return array

    def _checked(self, name: str, array: Any) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
        # Zarr reads a missing chunk as zeros, so only a checksum of the whole can tell.
        check = 0
        for where in _chunks(array.shape, _chunk_shape(array.shape, array.dtype.itemsize)):
            yield where, (chunk := array[where])
            check = _checksum(chunk, check)
        if check != self.facts["arrays"][name]["crc32"]:
            raise ValueError(f"a part of {name} is missing or changed")


@contextmanager
def reading(path: Path) -> Iterator[ArchiveReader]:
    """Whatever does not fit the format is reported as damage."""
    reader = ArchiveReader(path)
    try:
        yield reader
    except (ValueError, LookupError, TypeError, RuntimeError, FileNotFoundError) as error:
        raise _damaged(path, f"it lacks {error}" if isinstance(error, KeyError) else str(error)) from error


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged or incomplete ({cause}); copy the whole folder again, or repeat the run")


def _facts(path: Path) -> dict[str, Any]:
    if not path.is_dir():
        cause = (
            "is a file, but no saved model or a damaged one, and a saved run is a folder; "
            "unpack it, or open an image with stochseg.read"
        )
        raise ValueError(f"{path} {cause if path.exists() else 'does not exist; check the name'}")
    if not (path / _ROOT).is_file():
        if (path / "labels" / _ROOT).is_file():
            raise _damaged(path, f"it lacks {_ROOT}")
        raise ValueError(f"{path} is no saved run, as it has no {_ROOT}; give a folder that save wrote")
    try:
        facts = json.loads((path / _ROOT).read_bytes()).get("attributes", {}).get("stochseg")
    except (ValueError, AttributeError) as error:
        raise _damaged(path, f"{_ROOT} cannot be read") from error
    if not isinstance(facts, dict) or not isinstance(facts.get("format"), int):
        raise ValueError(f"{path} is a Zarr folder, but no run of stochseg; give a folder that save wrote")
    return facts


def _chunk_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """Chunks of about equal size, each of which is one stretch of the array in C order."""
    chunks: tuple[int, ...] = ()
    room = _CHUNK_BYTES // itemsize
    for length in np.maximum(shape[::-1], 1).tolist():
        chunks, room = (math.ceil(length / math.ceil(length / room)), *chunks), room // length or 1
    return chunks


def _chunks(shape: tuple[int, ...], chunks: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    return product(*([slice(at, at + step) for at in range(0, n, step)] for n, step in zip(shape, chunks, strict=True)))


def _checksum(values: np.ndarray, so_far: int) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data, so_far)
