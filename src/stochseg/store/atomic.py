"""Writes that happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def flush(path: Path) -> None:
    """Wait until a file is on the disk, so that it outlasts a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, draft: Path) -> Iterator[BinaryIO]:
    """The open `draft`, which takes the place of `path` once it is on the disk. After any error it is gone."""
    try:
        with draft.open("wb") as file:
            yield file
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def staged(path: Path, check_replaceable: Callable[[], None]) -> Iterator[Path]:
    """A folder to write, which then takes the place of `path`. After any error, `path` is as it was."""
    check_replaceable()
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".stochseg-saving-", dir=path.parent))
    new, old = stage / "new", stage / "old"
    try:
        yield new
        check_replaceable()
        if path.exists():
            for file in filter(Path.is_file, new.rglob("*")):
                flush(file)
            path.rename(old)
        new.rename(path)
    finally:
        if old.exists() and new.exists():
            old.rename(path)
        shutil.rmtree(stage, ignore_errors=True)
