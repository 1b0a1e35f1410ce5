"""One image, from its file to its folder. This is what a worker runs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import stochseg
from stochseg.api import fingerprint
from stochseg.api.shared import SharedModel, Taught, dimensions, is_shareable
from stochseg.cli.messages import explained
from stochseg.cli.survey import Case, pixels_of
from stochseg.files.folder import Manifest, check, working
from stochseg.files.formats import WRITTEN_SUFFIXES
from stochseg.files.settings import Settings
from stochseg.image import Image
from stochseg.options import Appearance, Problem, Progress, Sampling, Segmenting
from stochseg.options.command import among
from stochseg.tiles.scheduler import check_wanted
from stochseg.workers import Workers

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
        if self.folder.resolve() == self.case.source.path.resolve():
            raise ValueError(f"{self.folder} is an input, and results would spoil it; choose another output folder")
        check(self.folder, self.manifest, WRITTEN, self.inputs, self.overwrite)
        return None


def run(job: Job) -> Manifest | str:
    """The manifest of its results, or why there are none."""
    from stochseg.files.results import write_run

    command = job.case.source.settings.command
    try:
        with working(job.folder, job.manifest) as scratch:
            image, marks = job.case.opened()
            run = among(job.options | marks, Sampling if command == "sample" else Segmenting)
            run |= {"rng": job.rng, "workers": job.workers, "callback": job.callback}
            if command == "sample":
                run["checkpoint"] = scratch / f"checkpoint-{stochseg.__version__}"
            job.callback(Progress("fitting", 0, 1))
            result = getattr(stochseg, command)(_energy(job, image, marks), **run)
            job.callback(Progress("measuring and writing", 1, 1))
            return write_run(result, job.folder, _record(job), marks, job.manifest, job.inputs, job.overwrite)
    except Exception as error:  # one image's fault must not end a batch
        return explained(error, job.case.name)


def lost(job: Job) -> str:
    return f"{job.case.name}: its process was killed, as for lack of memory; run the command again with fewer --workers"


def proposed_model(job: Job) -> tuple[SharedModel, bool] | None:
    """What the image would choose for itself, and whether it shows no more than noise. None if it has no fit."""
    from stochseg.fit.misfit import NOISE

    try:
        scene = _energy(job, *job.case.opened()).scene
    except Exception:  # it is reported when the image's turn comes
        return None
    return SharedModel.of(scene, job.case.source.settings.options, job.case.pixels), NOISE in scene.cautions


def _energy(job: Job, image: Image, marks: dict[str, Any]) -> "stochseg.Energy":
    options = job.options | marks
    if options.get("probabilities"):
        return _from_probabilities(image, options)
    with Workers(job.workers) as workers:
        energy = stochseg.Energy.of(image, among(options, Appearance, Problem), workers)
    if job.taught:
        outline = stochseg.segment(energy, rng=0, workers=job.workers)
        energy.scene = replace(energy.scene, ids=job.taught.ids_for(outline))
    return energy


def _from_probabilities(image: Image, options: dict[str, Any]) -> "stochseg.Energy":
    from stochseg.api.appearance import chosen_channels
    from stochseg.files.probabilities import costs_of

    for name in among(options, Appearance).keys() - {"channels", "channel_axis"}:
        raise ValueError(f"{name} describes an image, but this is a probability map; leave it out")
    whole = pixels_of(image, options)
    values = chosen_channels(whole, Appearance(channels=options.get("channels")))
    problem = {"spacing": image.spacing} | among(options, Problem)
    energy = stochseg.Energy.from_costs(costs_of(values, values.shape == whole.shape), **problem)
    energy.scene = replace(energy.scene, unit=image.unit, geometry=image.geometry)
    return energy


def _record(job: Job) -> Settings:
    """The settings that give this image's result by itself."""
    case, settings = job.case, job.case.source.settings
    models = {dimensions(case.shape[:-1]): job.model} if job.model else {}
    options = case.options | {"rng": job.rng}
    return Settings(settings.command, options, {}, case.name, case.pixels, models, job.taught)
