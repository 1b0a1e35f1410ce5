"""What a worker does with a job. Only here are the kernels loaded."""

import gc
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import stochseg
from stochseg.api.shared import SharedModel, dimensions
from stochseg.cli.job import Job
from stochseg.cli.messages import explained
from stochseg.cli.survey import pixels_of
from stochseg.core.image import Image
from stochseg.core.threads import Workers
from stochseg.files.folder import Manifest, working
from stochseg.files.probabilities import costs_of
from stochseg.options import Appearance, Problem, Progress, Sampling, Segmenting, Tiling
from stochseg.options.command import among

_CROP = {"2D": 1024, "3D": 128}  # the side of the part that proposes a model for an image beyond memory


def run(job: Job) -> Manifest | str:
    """The manifest of its results, or why there are none."""
    _load()
    from stochseg.files.results import write_run

    try:
        with working(job.folder, job.manifest) as scratch:
            image, marks = job.case.opened()
            job.callback(Progress("fitting", 0, 1))
            result = _solved(job, image, marks, scratch)
            job.callback(Progress("measuring and writing", 1, 1))
            copied = {} if job.case.is_tiled else marks
            return write_run(result, job.folder, job.record(), copied, job.manifest, job.inputs, job.overwrite)
    except Exception as error:  # one image's fault must not end a batch
        return explained(error, job.case.name)


def lost(job: Job) -> str:
    return f"{job.case.name}: its process was killed, as for lack of memory; run the command again with fewer --workers"


def proposed_model(job: Job) -> tuple[SharedModel, bool] | None:
    """What the image would choose for itself, and whether it shows no more than noise. None if it has no fit."""
    _load()
    from stochseg.fitting.misfit import NOISE

    try:
        image, marks = job.case.opened()
        scene = _energy(job, *(_middle(job, image, marks) if job.case.is_tiled else (image, marks))).scene
    except Exception:  # it is reported when the image's turn comes
        return None
    origin = "" if job.case.is_tiled else job.case.pixels
    return SharedModel.of(scene, job.case.source.settings.options, origin), NOISE in scene.cautions


@cache
def _load() -> None:
    """What imports make is never garbage, yet looking through it again and again costs a tenth of a small run."""
    gc.disable()
    try:
        for name in ("stochseg.api.energy", "stochseg.files.results", "scipy.linalg", "scipy.ndimage", "zarr"):
            import_module(name)
        gc.freeze()
    finally:
        gc.enable()


def _solved(job: Job, image: Image, marks: dict[str, Any], scratch: Path) -> Any:
    command, options = job.case.source.settings.command, job.options | marks
    run = among(options, Sampling if command == "sample" else Segmenting)
    run |= {"rng": job.rng, "workers": job.workers, "callback": job.callback}
    if not job.case.is_tiled:
        resuming = {"checkpoint": scratch / f"checkpoint-{stochseg.__version__}"} if command == "sample" else {}
        return getattr(stochseg, command)(_energy(job, image, marks), **run, **resuming)
    if job.taught or options.get("probabilities"):
        subject = "what seeds taught on another image" if job.taught else "a probability map"
        raise ValueError(f"it needs tiles, which cannot take {subject}; crop it, or use a machine with more memory")
    run |= among(options, Appearance, Problem, Tiling) | job.tiling
    return getattr(stochseg, command)(image, output=scratch / "run.zarr", **run)


def _middle(job: Job, image: Image, marks: dict[str, Any]) -> tuple[Image, dict[str, Any]]:
    side = _CROP[dimensions(job.case.shape[:-1])]
    box = tuple(slice(max(length - side, 0) // 2, (length + side) // 2) for length in job.case.shape[:-1])
    pixels = np.moveaxis(
        np.asarray(pixels_of(image, job.options)[box]), -1, axis := job.options.get("channel_axis", -1)
    )
    return Image(pixels, image.spacing, image.unit, axis), {name: array[box] for name, array in marks.items()}


def _energy(job: Job, image: Image, marks: dict[str, Any]) -> "stochseg.Energy":
    options = job.options | marks
    if options.get("probabilities"):
        return _from_probabilities(image, options)
    with Workers(job.workers) as workers:
        untaught = stochseg.Energy.of(image, among(options, Appearance, Problem), workers)
        if not job.taught:
            return untaught
        outline = stochseg.segment(untaught, rng=0, workers=job.workers)
        options |= {"seeds": job.taught.seeds_for(outline), "mask": outline.labels > 0}
        energy = stochseg.Energy.of(image, among(options, Appearance, Problem), workers)
    energy.scene = replace(energy.scene, cautions=untaught.cautions)
    return energy


def _from_probabilities(image: Image, options: dict[str, Any]) -> "stochseg.Energy":
    from stochseg.api.appearance import chosen_channels

    for name in among(options, Appearance).keys() - {"channels", "channel_axis"}:
        raise ValueError(f"{name} describes an image, but this is a probability map; leave it out")
    whole = np.asarray(pixels_of(image, options))
    values = chosen_channels(whole, Appearance(channels=options.get("channels")))
    problem = {"spacing": image.spacing} | among(options, Problem)
    energy = stochseg.Energy.from_costs(costs_of(values, values.shape == whole.shape), **problem)
    energy.scene = replace(energy.scene, unit=image.unit, geometry=image.geometry)
    return energy
