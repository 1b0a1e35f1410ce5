"""A snapshot in a folder: one file that is replaced whole, and logs that grow. That file says how much of each counts.

So whenever a write breaks off, the last whole snapshot is still there.
"""

import json
import zipfile
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stochseg.mcmc.memory import Snapshot
from stochseg.store.atomic import flush, replacing

_PREFIX = "stochseg-checkpoint"  # no file without it is ever touched
READ_ERRORS = (ValueError, LookupError, EOFError, FileNotFoundError, zipfile.BadZipFile, NotImplementedError)


class _Log(NamedTuple):
    entries: int = 0
    size: int = 0  # in bytes
    crc32: int = 0
    dtype: str = "u1"


class SnapshotFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._head = path, path / f"{_PREFIX}.npz"
        self._logs: dict[str, _Log] = {}
        self._stamp = self._present_stamp()

    @property
    def holds_one(self) -> bool:
        return self._stamp is not None

    def header(self) -> dict[str, Any]:
        with self._head.open("rb") as file, np.load(file) as head:
            return json.loads(head["header"].tobytes())

    def read(self) -> Snapshot:
        with self._head.open("rb") as file, np.load(file) as head:
            facts, logs = json.loads(head["facts"].tobytes()), {}
            present = facts["plain"] | {name: head[f"array{n}"][()] for n, name in enumerate(facts["arrays"])}
            self._logs = {name: _Log(*log) for name, log in facts["logs"].items()}
            for name, log in self._logs.items():
                data = np.fromfile(self._file(name), np.uint8, log.size) if log.size else np.empty(0, np.uint8)
                if (len(data), zlib.crc32(data.data)) != (log.size, log.crc32):
                    raise ValueError(f"{self._file(name).name} is cut short or changed")
                logs[name] = [data.view(log.dtype)[start:stop] for start, stop in pairwise(head[name].tolist())]
        return Snapshot(present, logs)

    def write(self, header: dict[str, Any], snapshot: Snapshot) -> None:
        if self._present_stamp() not in (self._stamp, None):
            raise OSError("another run has written to it")
        if self._present_stamp() is None:
            self._logs = {}
        self.path.mkdir(parents=True, exist_ok=True)
        arrays = {name: value for name, value in snapshot.present.items() if isinstance(value, np.ndarray | np.generic)}
        plain = {name: value for name, value in snapshot.present.items() if name not in arrays}
        logs = {name: self._append(name, entries) for name, entries in snapshot.logs.items()}
        contents: dict[str, Any] = {
            "header": _bytes(header),
            "facts": _bytes({"plain": plain, "arrays": list(arrays), "logs": logs}),
            **{f"array{n}": value for n, value in enumerate(arrays.values())},
            **{name: np.cumsum([0, *map(len, entries)]) for name, entries in snapshot.logs.items()},
        }
        with replacing(self._head, self._file("draft")) as file:
            np.savez(file, **contents)
        self._logs, self._stamp = logs, self._present_stamp()
        for stale in set(self.path.glob(f"{_PREFIX}.*")) - {self._head, *map(self._file, logs)}:
            stale.unlink()

    def _append(self, name: str, entries: list[np.ndarray]) -> _Log:
        done, size, crc32, _ = log = self._logs.get(name, _Log())
        if len(entries) == done:
            return log
        with self._file(name).open("ab") as file:
            file.truncate(size)
            for entry in entries[done:]:
                size, crc32 = size + file.write(entry.data), zlib.crc32(entry.data, crc32)
        flush(self._file(name))
        return _Log(len(entries), size, crc32, entries[0].dtype.str)

    def _file(self, name: str) -> Path:
        return self.path / f"{_PREFIX}.{name}"

    def _present_stamp(self) -> tuple[int, int] | None:
        return ((status := self._head.stat()).st_ino, status.st_mtime_ns) if self._head.exists() else None


def _bytes(facts: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json.dumps(facts, default=np.generic.item).encode(), np.uint8)
