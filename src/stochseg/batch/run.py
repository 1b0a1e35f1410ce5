"""From the names of files and their options to a folder of results, or to a saved model."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import stochseg
from stochseg.batch.batch import Batch
from stochseg.batch.comparisons import GroupComparison
from stochseg.batch.images import InputFile, InputImage, input_files, read_frames
from stochseg.batch.jobs import FitJob, ImageJob, same_work
from stochseg.batch.models import models_for
from stochseg.batch.pool import BatchPool
from stochseg.core.jobs import connected
from stochseg.files import settings_file
from stochseg.files.folder import locked, new_seed, unfinished_seed
from stochseg.files.formats import FORMATS
from stochseg.files.inputs import find_inputs
from stochseg.files.manifest import BATCH, Manifest, RunContents
from stochseg.files.overlay import read_onto
from stochseg.files.read import located, read
from stochseg.files.settings import LAYERS, RunSettings, load_model, with_full_path
from stochseg.options import Progress, refuse_unknown
from stochseg.options.command import GROUPS, UNRECORDED, Teaching

if TYPE_CHECKING:
    from stochseg.fitted.model import Model
    from stochseg.uncertainty.calibration import Calibration

log = logging.getLogger("stochseg")


class FolderOutcome(NamedTuple):
    run: RunContents | None  # if there was one image
    comparisons: list[GroupComparison]
    failures: dict[str, str]  # why, by the folder that the results would have had


def run_files(
    command: str,
    images: Sequence[Path],
    output: Path,
    *,
    settings: Path | None = None,
    groups: Path | None = None,
    overwrite: bool = False,
    name: str = "",
    callback: Callable[[Progress], object] = lambda progress: None,
    **flags: Any,
) -> FolderOutcome:
    """Do what `stochseg COMMAND IMAGES -o OUTPUT` does. Each flag has the value that the command line would give it.

    `name` is what to call a single image, in place of its file's name. If `callback` raises, the run stops.
    """
    merged, root = _merged_settings(command, flags, settings), output.absolute()
    with _pool(flags, callback) as pool, locked(root):
        files, is_batch = _files(images, name, merged, flags, output, pool)
        old = Manifest.of(root)
        is_batch = is_batch or groups is not None or (old is not None and old.image == BATCH)
        listed = old.batch.inputs.values() if old and old.batch else ()
        found = pool.inspected(files, {each.located(root) for each in listed if each.images})
        if not is_batch and isinstance(found[0], str):
            raise ValueError(found[0])
        usable = [image for each in found if not isinstance(each, str) for image in each]
        _tell_of_omissions(usable, merged)
        if not is_batch and len(usable) == 1:
            job = ImageJob(usable[0], root, models_for(usable[0], merged), overwrite=overwrite)
            return FolderOutcome(_run_alone(job, pool).run, [], {})
        batch = Batch(list(zip(files, found, strict=True)), not is_batch, root, merged, overwrite)
        return FolderOutcome(None, batch.run(groups, pool), batch.failures)


def fit_files(
    images: Sequence[Path],
    output: Path,
    *,
    overwrite: bool = False,
    callback: Callable[[Progress], object] = lambda progress: None,
    **flags: Any,
) -> "Model":
    """Do what `stochseg fit IMAGES -o OUTPUT` does."""
    from stochseg.store.json_files import MODEL_FORMAT

    if output.exists() and not (overwrite and MODEL_FORMAT.is_in(output)):
        raise ValueError(f"{output} exists already; choose another name, or for an earlier model add --overwrite")
    settings = _merged_settings("fit", flags, None)
    with _pool(flags, callback) as pool:
        files, _ = _files(images, "", settings, flags, output, pool)
        for role in Teaching.names() & settings.options.keys():
            _check_examples(role, settings.options[role], files)
        examples = []
        for found in pool.inspected(files):
            if isinstance(found, str):
                raise ValueError(found)
            examples += found
        pool.close()
        model = FitJob("", examples, workers=pool.workers, callback=callback)()
    if isinstance(model, str):
        raise ValueError(model)
    model.save(output, overwrite=overwrite)
    return model


def calibrate_files(
    images: Sequence[Path], truths: Sequence[Path], output: Path, *, overwrite: bool = False, **flags: Any
) -> "Calibration":
    """Do what `stochseg calibrate` does."""
    if output.exists() and (not overwrite or any(output.samefile(located(each)[0]) for each in (*images, *truths))):
        raise ValueError(f"{output} exists already; choose another name, or for an old calibration add --overwrite")
    if len(images) != len(truths):
        raise ValueError(f"there are {len(images)} images and {len(truths)} truths; give one truth for each image")
    opened = [read(path) for path in images]
    outlines = [read_onto(truth, image, "truth") for truth, image in zip(truths, opened, strict=True)]
    options = {name: with_full_path(name, value, Path()) for name, value in flags.items()}
    marks = {name: read_onto(options[name], opened[0], name) for name in LAYERS if isinstance(options.get(name), Path)}
    calibration = stochseg.calibrate(opened, outlines, **options | marks)
    output.parent.mkdir(parents=True, exist_ok=True)
    calibration.save(output)
    return calibration


@contextmanager
def _pool(flags: dict[str, Any], callback: Callable[[Progress], object]) -> Iterator[BatchPool]:
    with ExitStack() as stack:
        stack.callback(read_frames.cache_clear)
        client = stack.enter_context(connected(flags.get("scheduler")))
        yield stack.enter_context(BatchPool(flags.get("workers"), flags.get("memory"), client, callback))


def _merged_settings(command: str, flags: dict[str, Any], replay: Path | None) -> RunSettings:
    refuse_unknown(flags, *GROUPS[command])
    earlier = RunSettings(command, {}) if replay is None else settings_file.load(replay, command)
    if (command == "cells") != (earlier.command == "cells"):
        raise ValueError(f"{replay} holds the settings of stochseg {earlier.command}; run that command with it")
    if lost := [name for name in earlier.unrecorded if name not in flags]:
        raise ValueError(
            f"{replay} could not record {' and '.join(lost)}, which came from Python; "
            "replay it in Python, or remove the line `unrecorded` to run without"
        )
    if earlier.version and earlier.version != stochseg.__version__:
        log.warning(
            f"{replay} is from stochseg {earlier.version}, and this is {stochseg.__version__}: results may differ."
        )
    given = {name: with_full_path(name, value, Path()) for name, value in flags.items() if name not in UNRECORDED}
    settings = earlier.with_flags(command, given)
    for group in GROUPS[command]:
        group.of(flags | settings.options)
    for name, path in (settings.options | settings.marks).items():
        if isinstance(path, Path) and not located(path)[0].exists():
            raise ValueError(f"the {name} {path} does not exist; check its name and folder")
    if isinstance(model := settings.options.get("model"), Path):
        load_model(model)
        settings = replace(settings, models={}, fitted_to="")
    if settings.options.get("rng", 0) < 0:
        raise ValueError(f"rng is {settings.options['rng']}, which seeds nothing; give a whole number of 0 or more")
    return settings


def _files(
    images: Sequence[Path], name: str, settings: RunSettings, flags: dict[str, Any], output: Path, pool: BatchPool
) -> tuple[list[InputFile], bool]:
    """And whether they were named as a batch."""
    paths, is_batch = find_inputs(images, bool(settings.options.get("stack")), [output, *settings.files], pool.listed)
    if flags.get("stack") and len(paths) > 1 and not any(path.is_dir() for path in paths):
        raise ValueError(f"--stack takes a folder as one volume, but files were named; give {paths[0].parent} instead")
    if len(paths) > 1 and all(path.suffix.lower() in FORMATS["dicom"].suffixes for path in paths):
        log.warning(
            f"Each DICOM file is taken as an image by itself. For one volume, name the folder: {paths[0].parent}"
        )
    return input_files(paths, name, settings, flags.get("memory")), is_batch


def _check_examples(role: str, given: Path, files: list[InputFile]) -> None:
    if not given.is_dir():
        if len(files) > 1:
            raise ValueError(f"{given} can be the {role} of one image only; give a folder, with a file for each image")
        return
    if not (marked := [file for file in files if file.companions[role]]):
        example = Path(files[0].name).with_suffix(".png").name
        raise ValueError(f"{given} holds no {role} for any of the images; name each as its image, such as {example}")
    log.info(f"{len(marked)} of {len(files)} images have {role}.")


def _tell_of_omissions(images: list[InputImage], settings: RunSettings) -> None:
    if settings.marks and any(settings.pixels not in ("", image.pixels) for image in images):
        is_taught = "seeds" in settings.marks and any(model.looks for model in settings.models.values())
        taught = " Others take its model and its regions' ids." * is_taught
        log.warning(f"The {' and '.join(settings.marks)} apply to {settings.image or 'one image'} alone.{taught}")
    if any(image.is_tiled for image in images) and settings.options.keys() & {"outlines", "save_draws"}:
        log.warning("No outlines or single draws are written for an image in tiles. Its draws are in run.zarr.")


def _run_alone(job: ImageJob, pool: BatchPool) -> Manifest:
    """Without a seed, it takes that of an earlier run of the same image and settings, finished or not."""
    old = same_work(job.folder, job.manifest)
    rng = job.image.options.get("rng", old.rng if old else unfinished_seed(job.folder, job.manifest))
    job = replace(job, rng=new_seed() if rng is None else rng)
    if manifest := job.finished():
        log.info("This was done before, with the same image and settings.")
        return manifest
    [(_, outcome)] = pool.results([job])
    if isinstance(outcome, str):
        raise ValueError(outcome)
    return outcome
