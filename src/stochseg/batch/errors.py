"""Failures, in words for the user."""

import os
from collections.abc import Iterable
from pathlib import Path

from stochseg.files.folder import NO_ROOM


def explained(error: BaseException, subject: Path | str = "") -> str:
    """One line, which names its subject."""
    if isinstance(error, MemoryError):
        cause = f"out of memory ({error}); plan for less with --memory, or crop or bin the image"
    elif isinstance(error, OSError) and error.errno in NO_ROOM:
        cause = "the disk is full; make room, and the same command will go on from here"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        cause = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
    cause = " ".join(cause.splitlines())
    return cause if not subject or f"{Path(subject).name} " in cause.partition(";")[0] else f"{subject}: {cause}"


def without_folders(text: str, named: Iterable[Path]) -> str:
    """For a page that gets sent on: the paths among `named` keep only their last part."""
    folders = {path.absolute().parent for path in named}
    for folder in sorted((str(each) for each in folders if each.name), key=len, reverse=True):
        text = text.replace(folder + os.sep, "")
    return text
