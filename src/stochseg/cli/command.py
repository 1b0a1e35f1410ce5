"""`stochseg sample` and `stochseg segment`, from what was typed to one run or a batch."""

import secrets
import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import stochseg
from stochseg.cli import work
from stochseg.cli.batch import Batch, holds_batch
from stochseg.cli.job import Job
from stochseg.cli.messages import print_run, progress_bar, warn
from stochseg.cli.survey import Case, Source, frames, surveyed
from stochseg.cli.team import Machine
from stochseg.files.folder import new_seed, recorded_seed
from stochseg.files.formats import FORMATS
from stochseg.files.inputs import Companions, find_inputs, masks_among, shown_names
from stochseg.files.settings import MARKS, Settings, load, located
from stochseg.options.command import GROUPS, UNRECORDED
from stochseg.tiles.scheduler import connected


def run_command(
    command: str,
    images: list[Path],
    output: Path,
    flags: dict[str, Any],
    replay: Path | None = None,
    groups: Path | None = None,
    overwrite: bool = False,
    name: str = "",
) -> None:
    """`name` is what to call a single image, in place of its file's name."""
    settings = _settings(command, flags, replay)
    files = [value for value in (settings.options | settings.marks).values() if isinstance(value, Path)]
    paths, is_batch = find_inputs(images, bool(settings.options.get("stack")), [output, *files])
    is_batch = is_batch or groups is not None or holds_batch(output)
    if flags.get("stack") and len(paths) > 1 and not any(path.is_dir() for path in paths):
        raise ValueError(f"--stack takes a folder as one volume, but files were named; give {paths[0].parent} instead")
    if len(paths) > 1 and all(path.suffix.lower() in FORMATS["dicom"].suffixes for path in paths):
        warn(f"Each DICOM file is taken as an image by itself. For one volume, name the folder: {paths[0].parent}")
    sources = _sources(paths, name, settings, flags.get("memory"))
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *place, **more: warn(str(message))
        stack.callback(frames.cache_clear)
        client = stack.enter_context(connected(flags.get("scheduler")))
        machine = Machine(flags.get("workers"), flags.get("memory"), client, stack.enter_context(progress_bar()))
        found = machine.survey(surveyed, sources)
        if not is_batch and isinstance(found[0], str):
            raise ValueError(found[0])
        cases, failures = [case for each in found if not isinstance(each, str) for case in each], 0
        _tell_of_omissions(cases, settings)
        if is_batch or len(cases) > 1:
            batch = Batch(list(zip(sources, found, strict=True)), not is_batch, output, settings, overwrite, machine)
            failures = batch.run(groups)
        else:
            _run_alone(Job(cases[0], output.absolute(), settings.models, overwrite=overwrite), machine)
    print(f"Results are in {output}")
    if failures:
        sys.exit(1)


def _settings(command: str, flags: dict[str, Any], replay: Path | None) -> Settings:
    earlier = Settings(command, {}) if replay is None else load(replay)
    if lost := [name for name in earlier.unrecorded if name not in flags]:
        raise ValueError(
            f"{replay} could not record {' and '.join(lost)}, which came from Python; "
            "replay it in Python, or remove the line `unrecorded` to run without"
        )
    if earlier.version and earlier.version != stochseg.__version__:
        warn(f"{replay} is from stochseg {earlier.version}, and this is {stochseg.__version__}: results may differ.")
    given = {name: located(name, value, Path()) for name, value in flags.items() if name not in UNRECORDED}
    settings = earlier.with_flags(command, given)
    for group in GROUPS[command]:
        group.take(flags | settings.options)
    for name, path in (settings.options | settings.marks).items():
        if isinstance(path, Path) and not path.exists():
            raise ValueError(f"the {name} {path} does not exist; check its name and folder")
    if settings.options.get("rng", 0) < 0:
        raise ValueError(f"rng is {settings.options['rng']}, which seeds nothing; give a whole number of 0 or more")
    return settings


def _sources(paths: list[Path], name: str, settings: Settings, memory: str | None) -> list[Source]:
    folders = {role: path for role in MARKS if isinstance(path := settings.options.get(role), Path) and path.is_dir()}
    companions = [Companions(folder, role) for role, folder in folders.items()]
    claimed = {path for each in companions for path in each.among(paths)}
    paths = [path for path in paths if path not in claimed]
    if masks := masks_among(paths):
        warn(
            f"{len(masks)} file(s) such as {masks[0].name} are named as masks of other images, and are passed over. "
            f"To use them as masks, give --mask {masks[0].parent}"
        )
        paths = [path for path in paths if path not in masks]
    matched = {each.role: each.for_each(paths) for each in companions}
    names, visit = [name] if name else shown_names(paths), secrets.token_hex()
    return [
        Source(path.absolute(), name, settings, memory, visit, {role: found[number] for role, found in matched.items()})
        for number, (path, name) in enumerate(zip(paths, names, strict=True))
    ]


def _tell_of_omissions(cases: list[Case], settings: Settings) -> None:
    if any(case.lacks_marks for case in cases):
        taught = " Others take its model and its regions' ids." * ("seeds" in settings.marks and bool(settings.taught))
        warn(f"The {' and '.join(settings.marks)} apply to {settings.image or 'one image'} alone.{taught}")
    if any(case.is_tiled for case in cases) and settings.options.keys() & {"outlines", "save_draws"}:
        warn("No outlines or single draws are written for an image in tiles. Its draws are in run.zarr.")


def _run_alone(job: Job, machine: Machine) -> None:
    rng = job.case.options.get("rng", recorded_seed(job.folder, job.manifest))
    job = replace(job, rng=new_seed() if rng is None else rng)
    if outcome := job.finished():
        print("This was done before, with the same image and settings.")
    else:
        with machine.team([job.case]) as team:
            [(_, result)] = team.results(work.run, [job], work.lost)
        if isinstance(result, str):
            raise ValueError(result)
        outcome = result
    print_run(outcome.contents)
