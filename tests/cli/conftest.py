import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from pictures import ball
from PIL import Image

from stochseg.cli import main
from stochseg.core.jobs import JobPool


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, in this process and in an empty folder. It starts no other process unless given --workers."""
    monkeypatch.chdir(tmp_path)
    completed, here = JobPool.completed, {"isolate": False}
    monkeypatch.setattr(JobPool, "completed", lambda *given, **named: completed(*given, **named | here))

    def run(line, *more):
        words = [*line.split(), *map(str, more)]
        if "--workers" in words:
            monkeypatch.setattr(JobPool, "completed", completed)
        alone = [] if "--workers" in words or words[0] == "audit" else ["--workers", "1"]
        monkeypatch.setattr("sys.argv", ["stochseg", *words, *alone])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        code = ending.value.code
        return Done(1, out, f"{err}{code}\n") if isinstance(code, str) else Done(code or 0, out, err)

    return run


@pytest.fixture
def disc():
    """Writes a picture of a noisy disc, and returns the disc."""

    def disc(path, radius=10, seed=0, noise=12, levels=(70, 170)):
        inside = ball((40, 48), radius)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        values = np.random.default_rng(seed).normal(np.where(inside, levels[1], levels[0]), noise)
        Image.fromarray(values.clip(0, 255).astype(np.uint8)).save(path)
        return inside

    return disc


@pytest.fixture
def table():
    """The rows of a CSV file that have the given cells."""

    def table(path, **cells):
        rows = csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())
        return [row for row in rows if all(row[name] == str(cell) for name, cell in cells.items())]

    return table


@pytest.fixture
def snapshot():
    """All that a folder holds."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
