"""manifest.json: whose results a folder holds, which files they are, and whether they are whole.

The dataclasses here are its schema.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

import msgspec
import numpy as np

from stochseg.core.digest import digest, file_digest
from stochseg.files import format_1
from stochseg.files.tables import Row
from stochseg.uncertainty.estimate import Estimate

FORMAT = 2  # docs/command-line.md specifies it
MANIFEST = "manifest.json"
BATCH = "batch"  # stands in for the digest of a batch's image


@dataclass(frozen=True)
class TabledEstimate:
    """A row of measurements.csv, with enough of its draws to compare it. A segmentation's has no interval."""

    region: int
    quantity: str
    unit: str
    mean: float
    low: float | None
    high: float | None
    converged: bool | None
    corrected: bool | None
    budget: dict[str, float] = field(default_factory=dict)
    advice: str = ""
    draws: list[float] = field(default_factory=list)
    raw: list[float] = field(default_factory=list)
    noise: float | None = None
    definition: str | None = None
    common: float = 0.0

    def __post_init__(self) -> None:
        if len(self.draws) != len(self.raw) or (self.low is None) != (self.high is None):
            raise ValueError(f"a part of the {self.quantity} is missing")

    @classmethod
    def of(cls, region: int, quantity: str, estimate: Estimate, converged: bool | None) -> Self:
        """`converged` is None for a segmentation."""
        head = region, quantity, ascii_unit(estimate.unit), float(estimate.mean)
        if converged is None:
            return cls(*head, None, None, None, None)
        kept = estimate.summary()
        draws, raw = ([float(f"{value:.10g}") for value in kept[name]] for name in ("draws", "raw"))
        return cls(
            *head,
            *estimate.interval(0.9),
            converged=bool(converged),
            corrected=bool(estimate.is_corrected),
            budget=estimate.budget,
            advice=estimate.advice,
            draws=draws,
            raw=raw,
            noise=kept["noise"],
            definition=estimate.definition,
            common=float(estimate.common),
        )

    def row(self, cautions: Iterable[str] = ()) -> Row:
        names = "region", "quantity", "unit", "mean", "low", "high", "converged", "corrected"
        budget = {f"sd_{source}": self.budget.get(source) for source in ("noise", "instrument", "definition")}
        words = {"advice": self.advice, "cautions": " ".join(cautions)}
        return {name: getattr(self, name) for name in names} | budget | words

    def estimate(self) -> Estimate:
        draws, raw = (np.array(values or [self.mean]) for values in (self.draws, self.raw))
        return Estimate(
            draws,
            raw,
            self.quantity,
            self.unit,
            is_corrected=bool(self.corrected),
            centre=self.mean,
            noise=self.noise,
            definition=self.definition,
            common=self.common,
        )


@dataclass(frozen=True)
class RunContents:
    """What is told and tabled of one image's run, without opening it again."""

    estimates: Annotated[list[TabledEstimate], msgspec.Meta(min_length=1)]
    description: str
    ending: str  # what the diagnostics say
    cautions: list[str]
    powers: dict[str, int] = field(default_factory=dict)  # of length, for the columns of its table of objects


@dataclass(frozen=True)
class ListedInput:
    """An input of a batch."""

    name: str
    path: str  # from the batch's folder. It tells inputs apart, and is never opened.
    images: list[str]  # the digest of each time point; none if it could not be read
    keys: list[str] = field(default_factory=list)  # and that of each one's settings and model

    def __post_init__(self) -> None:
        if len(self.keys) not in (0, len(self.images)):
            raise ValueError(f"{self.name} has {len(self.images)} images, but {len(self.keys)} keys")

    def located(self, root: Path) -> Path:
        path = Path.home() / self.path[2:] if self.path.startswith("~/") else root / self.path
        return path.resolve()

    def places(self, folder: str) -> dict[int | None, str]:
        """The folder of each time point. A time series by itself has "" for its `folder`."""
        times = range(len(self.images))
        return {time: f"{folder}/t{time:03}".lstrip("/") for time in times} if len(times) > 1 else {None: folder}


@dataclass(frozen=True)
class BatchContents:
    """All that the tables of a batch need, beside the manifests of its images."""

    inputs: dict[str, ListedInput]  # by folder, as are the groups and the specimens
    groups: dict[str, str] = field(default_factory=dict)
    specimens: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # by the folder of the time point


@dataclass(frozen=True)
class Manifest:
    image: str  # the digest of the input
    key: str  # that of the settings, without the seed
    rng: Annotated[int, msgspec.Meta(ge=0)] | None
    name: str = ""
    model: str = ""  # that of the fitted model, if the run took one
    finished: bool = False
    is_migrated: bool = False  # whether the results, and the key, are those of format 1
    files: dict[str, str] = field(default_factory=dict)  # each that was written, with its digest
    run: RunContents | None = None
    batch: BatchContents | None = None
    added: list[TabledEstimate] = field(default_factory=list)  # later, as by an audit

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Raises a ValueError that says why the folder's manifest.json is of no use."""
        try:
            saved = json.loads((folder / MANIFEST).read_bytes())
            number = saved["stochseg_results"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise ValueError(f"{folder} already holds {MANIFEST}, which is damaged or another program's") from None
        if number not in (1, FORMAT):
            raise ValueError(f"{folder} holds results in format {number!r}, which need an upgrade of stochseg")
        try:
            manifest = msgspec.convert(format_1.manifest_entries(saved) if number == 1 else saved, cls)
            return manifest._confined(folder.resolve())
        except (msgspec.ValidationError, ValueError, OSError) as error:
            raise ValueError(f"{folder / MANIFEST} is damaged ({error})") from error

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None if the folder has none that is of use."""
        with suppress(ValueError):
            return cls.read(folder)
        return None

    def _confined(self, folder: Path) -> Self:
        """It says where results go and what may be deleted, so no name in it may lead out of its folder."""

        def is_within(name: str) -> bool:
            return not Path(name).anchor and folder in (folder / name).resolve().parents

        for name, listed in self.batch.inputs.items() if self.batch else ():
            if not all(map(is_within, listed.places(name).values())):
                raise ValueError(f"it puts results in {name!r}, which is not within its folder")
        return replace(self, files={name: stamp for name, stamp in self.files.items() if is_within(name)})

    @property
    def job_key(self) -> str:
        return self.key + self.model

    def is_like(self, other: "Manifest | None") -> bool:
        return other is not None and (self.image, self.job_key, self.rng) == (other.image, other.job_key, other.rng)

    def is_whole(self, folder: Path) -> bool:
        return self.finished and all((folder / name).exists() for name in self.files)

    def is_as_written(self, folder: Path, name: str) -> bool:
        return (folder / name).exists() and content_digest(folder / name) == self.files.get(name)

    def save(self, folder: Path, scratch: Path) -> None:
        (scratch / MANIFEST).write_text(json.dumps({"stochseg_results": FORMAT} | msgspec.to_builtins(self)), "ascii")
        (scratch / MANIFEST).replace(folder / MANIFEST)


def content_digest(path: Path) -> str:
    """Of a file, or of a Zarr store with all that is in it, so that anything added to that is noticed."""
    if path.is_file():
        return file_digest(path)
    return digest({each.relative_to(path).as_posix(): file_digest(each) for each in path.rglob("*") if each.is_file()})


def ascii_unit(unit: str) -> str:
    """So that a table reads alike in every encoding."""
    return unit.replace("µ", "u").replace("μ", "u").encode("ascii", "backslashreplace").decode()
