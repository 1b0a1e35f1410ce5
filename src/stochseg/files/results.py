"""What a run writes."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.api.load import load
from stochseg.api.setup import mask_array
from stochseg.core import installation
from stochseg.core.digest import array_digest
from stochseg.core.geometry import METRES
from stochseg.files import settings_file
from stochseg.files.exports import write_draws, write_outlines
from stochseg.files.folder import locked, writing
from stochseg.files.formats import write_image
from stochseg.files.manifest import Manifest, RunContents, TabledEstimate
from stochseg.files.measurements import estimates, object_image, object_rows, object_table, objects_in
from stochseg.files.read import read
from stochseg.files.settings import (
    MARKS,
    RunSettings,
    as_typed,
    model_name,
    shares_model,
    with_full_path,
    without_defaults,
)
from stochseg.files.tables import write_csv
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.measure.objects.table import Objects
from stochseg.options import refuse_unknown
from stochseg.options.command import GROUPS, UNRECORDED, declared
from stochseg.report import overview_png, render
from stochseg.results.cells import BRIGHT, CellTable
from stochseg.results.posterior import Posterior
from stochseg.results.segmentation import Segmentation
from stochseg.uncertainty.calibration import Calibration
from stochseg.uncertainty.estimate import Estimate

Result = Posterior | Segmentation


def write_results(
    result: Result,
    folder: str | PathLike[str],
    *,
    settings: Mapping[str, Any],
    name: str = "",
    overwrite: bool = False,
) -> None:
    """Write the folder that the command line would: images, tables, the report, the saved run and its settings.

    Parameters
    ----------
    result : Posterior or Segmentation
    folder : str or Path
    settings : mapping
        The options that `sample` or `segment` was given, with a whole number as `rng`. It may also hold those of
        `objects`, and `objects_of`, `measure`, `outlines` and `save_draws` as on the command line.
    name : str
        What to call the image.
    overwrite : bool
        Replace the results that are already there.
    """
    command, scene = "sample" if hasattr(result, "converged") else "segment", result.scene
    refuse_unknown(settings, *GROUPS[command])
    given = {name: value for name, value in settings.items() if name not in UNRECORDED and value is not None}
    if "spacing" in given and scene.unit in METRES:  # which the next image may not state
        given.setdefault("unit", scene.unit)
    models = {} if given.pop("like", None) is None else {_name_of(result.fitted): result.fitted}
    options, arrays, unrecorded = {}, {}, [] if "rng" in given else ["rng"]
    for option, value in given.items():
        kind = declared(command)[option].metadata["typed"]
        if option == "model" and hasattr(value, "fitted"):
            arrays[option] = value.fitted
        elif isinstance(value, Model) or (kind is Path and not isinstance(value, str | PathLike)):
            arrays[option] = value
        elif (typed := _as_flag(option, value, kind)) is None:
            unrecorded.append(option)
        else:
            options[option] = typed
    pixels = "" if scene.pixels is None else array_digest(scene.pixels, np.float32)
    options = without_defaults(command, options)
    record = RunSettings(command, options, {}, name, pixels, models, unrecorded=tuple(unrecorded))
    # Nothing vouches that these settings gave this result, so no other run counts as the same.
    manifest = Manifest(pixels, f"written {secrets.token_hex(8)}", options.get("rng"), name)
    with locked(Path(folder)):
        write_run(result, Path(folder), record, arrays, manifest, (), overwrite)


def write_run(
    result: Result,
    folder: Path,
    settings: RunSettings,
    arrays: dict[str, Any],
    manifest: Manifest,
    inputs: Collection[Path],
    overwrite: bool,
) -> Manifest:
    """`arrays` are the options that are saved as files of their own: marks, a prior, a model and a calibration."""
    objects = objects_in(result, settings.options)
    contents = _contents(result, estimates(result, objects, settings.options), objects.values(), result.cautions)
    manifest = replace(manifest, finished=True, run=contents)
    with writing(folder, manifest, inputs, overwrite) as staged:
        settings_file.save(_recorded(result, settings, arrays, staged), staged, folder)
        _write_files(result, objects, manifest, settings.for_report() | arrays, staged)
    return manifest


def write_cells(
    table: CellTable,
    folder: Path,
    settings: RunSettings,
    arrays: dict[str, Any],
    manifest: Manifest,
    inputs: Collection[Path],
    overwrite: bool,
) -> Manifest:
    """The files of the cells' run, with cells.csv and means over the cells. Other channels get a folder each."""
    main = table.runs[table.main]
    rows = [(region, name, main.measure(name, region)) for region in main.ids for name in ("volume", "fraction")]
    rows += [(BRIGHT, name, estimate) for name, estimate in table.estimates.items()]
    contents = _contents(main, rows, [table], table.cautions, table.runs.values())
    manifest = replace(manifest, finished=True, run=contents)
    used = {name: value for name, value in settings.options.items() if name not in arrays} | arrays
    with writing(folder, manifest, inputs, overwrite) as staged:
        settings_file.save(_with_marks(settings, arrays, main.scene, staged), staged, folder)
        write_csv(staged / "cells.csv", *object_rows(table.columns, main.scene, contents.cautions))
        for part, run in table.runs.items():
            objects, own, place = {BRIGHT: table.objects[part]}, manifest, staged
            if part != table.main:
                sizes = estimates(run, objects, {})
                own = replace(manifest, name=f"{part} of {manifest.name}", run=_contents(run, sizes, [], run.cautions))
                (place := staged / part).mkdir()
            _write_files(run, objects, own, used, place, has_object_table=part != table.main)
    return manifest


def rewrite_table_and_report(folder: Path, manifest: Manifest) -> None:
    """Those of a finished run, with the rows that were `added` to its manifest."""
    result, settings = load(folder), settings_file.load(folder)
    used = settings.as_given().for_report()
    used |= {name: read(used[name], labels=True).data for name in used.keys() & {"seeds", "corrections"}}
    objects = {} if settings.command == "cells" else objects_in(result, used)
    with writing(folder, manifest, overwrite=True, keep_others=True) as staged:
        _write_table_and_report(result, objects, manifest, used, staged)


def _contents(
    result: Result,
    measured: Iterable[tuple[int, str, Estimate]],
    tables: Iterable[Objects | CellTable],
    cautions: Iterable[str],
    others: Iterable[Posterior] = (),
) -> RunContents:
    """`others` are further runs, which the measurements rest on too."""
    runs: list[Any] = [each for each in dict.fromkeys([result, *others]) if hasattr(each, "diagnostics")]
    failures = [str(each.diagnostics) for each in runs if not each.converged]
    tabled = [TabledEstimate.of(*each, not failures if runs else None) for each in measured]
    ending = str(runs[0].diagnostics) if runs else "One segmentation has no error bars; for those, use sample."
    description = str(result.scene)
    if note := getattr(result, "tiling_note", ""):
        description += f"\n{note} Its images are in run.zarr, as OME-Zarr."
    powers = {name: power for table in tables for name, power in table.powers.items() if power}
    return RunContents(tabled, description, ending, [*cautions, *failures], powers)


def _write_files(
    result: Result,
    objects: dict[int, Objects],
    manifest: Manifest,
    used: dict[str, Any],
    staged: Path,
    has_object_table: bool = True,
) -> None:
    assert manifest.run is not None
    if objects and has_object_table:
        write_csv(staged / "objects.csv", *object_table(objects, manifest.run.cautions))
    if isinstance(result, Posterior | Segmentation):
        _write_images(result, objects, staged, used)
    summary = f"stochseg {installation.version()} on {manifest.name or 'an image'}\n{result!r}\n"
    (staged / "summary.txt").write_text(summary, "utf-8", "replace")
    if not (staged.parent / "run.zarr").exists() or isinstance(result, Posterior):  # tiles have put theirs there
        result.save(staged / "run.zarr")
    (staged / "overview.png").write_bytes(overview_png(result, settings=used, objects=objects))
    _write_table_and_report(result, objects, manifest, used, staged)


def _write_table_and_report(
    result: Any, objects: dict[int, Objects], manifest: Manifest, used: dict[str, Any], staged: Path
) -> None:
    assert manifest.run is not None
    rows = [each.row(manifest.run.cautions) for each in manifest.run.estimates]
    rows += [each.row() for each in manifest.added]
    write_csv(staged / "measurements.csv", rows)
    page = render(result, name=manifest.name, settings=used, rows=rows, objects=objects)
    (staged / "report.html").write_text(page, "utf-8", "replace")


def _write_image(stem: Path, data: np.ndarray, scene: Scene) -> Path:
    return write_image(stem, data, scene.lattice.spacing, scene.unit, scene.geometry)


def _write_images(result: Result, objects: dict[int, Objects], folder: Path, options: dict[str, Any]) -> None:
    """A result in tiles has its images in run.zarr alone."""
    _write_image(folder / "labels", result.labels, result.scene)
    if options.get("outlines"):
        write_outlines(result, folder / "outlines")
    if isinstance(result, Posterior):
        _write_image(folder / "probability", result.probability, result.scene)
        _write_image(folder / "objects", object_image(objects), result.scene)
        if options.get("save_draws"):
            write_draws(result, folder / "draws", options["save_draws"])


def _with_marks(settings: RunSettings, arrays: dict[str, Any], scene: Scene, folder: Path) -> RunSettings:
    """With the arrays as files in the folder, and the marks set apart as this image's."""
    options = dict(settings.options)
    for name, value in arrays.items():
        stem = folder / f"settings-{name}"
        if isinstance(value, Calibration | Model):
            value.save(path := stem.with_suffix(".model" if name == "model" else ".json"))
        else:
            array = mask_array(value, scene.lattice.shape) if name == "mask" else np.asarray(value)
            is_whole = name != "prior" or array.dtype.kind != "f"
            path = _write_image(stem, array.astype(np.min_scalar_type(int(array.max()))) if is_whole else array, scene)
        options[name] = path
    own = [name for name in MARKS if name in options and (name == "box" or isinstance(options[name], Path))]
    return replace(settings, marks={name: options.pop(name) for name in own}, options=options)


def _recorded(result: Result, settings: RunSettings, arrays: dict[str, Any], folder: Path) -> RunSettings:
    """With the model that it chose, if it was given none, for other images."""
    settings, model = _with_marks(settings, arrays, result.scene, folder), result.fitted
    has_model = bool(settings.models) or isinstance(settings.options.get("model"), Path)
    if has_model or model.region_model is None or {"model", "features"} & set(settings.unrecorded):
        return settings
    if model.looks or shares_model(settings.options | settings.marks):
        return replace(settings, models={_name_of(model): model}, fitted_to=settings.pixels)
    return settings


def _name_of(model: Model) -> str:
    return model_name(model.ndim, model.channel_count)


def _as_flag(name: str, value: Any, kind: Any) -> Any:
    """An option's value from Python, as its flag would give it. None if no flag could."""
    if name == "box" and not isinstance(value, str):
        value = ",".join(f"{part.start or ''}:{'' if part.stop is None else part.stop}" for part in value)
    elif isinstance(value, PathLike):
        value = str(value)
    elif isinstance(value, np.generic | tuple | list) or (isinstance(value, np.ndarray) and value.ndim < 2):
        value = np.asarray(value).tolist()
    try:
        return kind and with_full_path(name, as_typed(name, value, kind), Path())
    except ValueError:
        return None
