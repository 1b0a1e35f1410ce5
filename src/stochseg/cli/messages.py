"""What the commands say: progress, warnings, failures, and the figures of a run."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stochseg.files.folder import NO_ROOM
from stochseg.options import Progress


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


def without_folders(text: str, named: Iterable[object]) -> str:
    """For a page that gets sent on: the paths among `named` keep only their last part."""
    folders = {path.absolute().parent for path in named if isinstance(path, Path)}
    for folder in sorted((str(each) for each in folders if each.name), key=len, reverse=True):
        text = text.replace(folder + os.sep, "")
    return text


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def complain(text: str) -> None:
    print(f"stochseg: {text}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "   ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def print_run(contents: dict[str, Any]) -> None:
    print(contents["scene"])
    if contents["tiling"]:
        print(contents["tiling"], "Its images are in run.zarr, as OME-Zarr.")
    print_table(contents["sizes"])
    if contents["rows"][0]["corrected"] is False:
        print("These intervals are not corrected for bias, and may be too narrow.")
    if contents["rows"][0]["converged"] is not False:
        print(contents["ending"])
    for warning in contents["warnings"]:
        warn(warning)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Shown on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda now: bar.update(task, description=now.stage, completed=now.done, total=now.planned + 1)
