"""One image with all that decides its result, and whether that is there already."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from stochseg.api import fingerprint
from stochseg.api.shared import SharedModel, Taught, dimensions, is_shareable
from stochseg.cli.survey import Case
from stochseg.files.folder import Manifest, check
from stochseg.files.formats import WRITTEN_SUFFIXES
from stochseg.files.settings import Settings
from stochseg.options import Problem, Progress
from stochseg.options.command import among
from stochseg.tiles.scheduler import check_wanted

WRITTEN = (
    *(stem + suffix for stem in ("labels", "probability", "objects") for suffix in WRITTEN_SUFFIXES),
    *("measurements.csv", "objects.csv", "overview.png", "report.html", "summary.txt", "settings.toml", "run.zarr"),
)
_OF_THE_BATCH = ("stack", "separate_models")


@dataclass(frozen=True)
class Job:
    case: Case
    folder: Path
    models: dict[str, SharedModel]
    rng: int | None = None
    overwrite: bool = False
    workers: int | None = None
    tiling: dict[str, Any] = field(default_factory=dict)  # the memory and the scheduler for its tiles
    callback: Callable[[Progress], object] = check_wanted

    @property
    def model(self) -> SharedModel | None:
        return self.models.get(dimensions(self.case.shape[:-1])) if is_shareable(self.case.options) else None

    @property
    def taught(self) -> Taught | None:
        """Seeds or a box number the regions by themselves."""
        taught, options = self.case.source.settings.taught, self.case.options
        if taught is None or options.keys() & {"seeds", "box", "probabilities"}:
            return None
        return taught if options.get("regions", len(taught.ids)) == len(taught.ids) else None

    @cached_property
    def options(self) -> dict[str, Any]:
        """With what the batch has chosen."""
        case = self.case
        channels = len(case.options.get("channels", range(case.shape[-1])))
        shared = self.model.options(case.pixels, case.spacing, channels) if self.model else {}
        if case.options.get("probabilities"):
            shared = among(shared, Problem)
        return shared | ({"regions": len(self.taught.ids)} if self.taught else {}) | case.options

    @cached_property
    def manifest(self) -> Manifest:
        options = {name: value for name, value in self.options.items() if name not in (*_OF_THE_BATCH, "rng")}
        command, taught = self.case.source.settings.command, self.taught and asdict(self.taught)
        key = fingerprint.of_values(command, options | self.case.prints, taught)
        return Manifest(self.case.identity, key, self.rng, self.case.name)

    @property
    def inputs(self) -> list[Path]:
        return [self.case.source.path, *(value for value in self.options.values() if isinstance(value, Path))]

    def finished(self) -> Manifest | None:
        """The manifest of the same work, if that is done. Raises if the folder cannot take the results."""
        old = Manifest.of(self.folder)
        if old and old.is_like(self.manifest) and old.is_whole(self.folder):
            return old
        check(self.folder, self.manifest, WRITTEN, self.inputs, self.overwrite)
        return None

    def record(self) -> Settings:
        """The settings that give this image's result by itself."""
        case, models = self.case, {dimensions(self.case.shape[:-1]): self.model} if self.model else {}
        options = case.options | {"rng": self.rng}
        return Settings(case.source.settings.command, options, {}, case.name, case.pixels, models, self.taught)
