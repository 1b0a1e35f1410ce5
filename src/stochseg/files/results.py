"""What a run writes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.api import fingerprint
from stochseg.api.appearance import with_shared_model
from stochseg.api.masks import mask_array
from stochseg.api.shared import SharedModel, Taught, dimensions, is_shareable
from stochseg.core import installation
from stochseg.files.exports import write_draws, write_outlines
from stochseg.files.folder import Manifest, writing
from stochseg.files.formats import write_image
from stochseg.files.measurements import (
    estimates,
    kept_draws,
    measurement_row,
    object_image,
    object_table,
    objects_of,
    size_table,
)
from stochseg.files.recording import save_settings
from stochseg.files.settings import MARKS, Settings, as_typed, located, without_defaults
from stochseg.files.tables import Row, write_csv
from stochseg.fitted.scene import Scene
from stochseg.measure.objects.table import Objects
from stochseg.options import Picking, refuse_unknown
from stochseg.options.command import GROUPS, UNRECORDED, among, declared
from stochseg.report import overview_png, render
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
        `objects`, and `outlines` and `save_draws` as on the command line.
    name : str
        What to call the image.
    overwrite : bool
        Replace the results that are already there.
    """
    command = "sample" if hasattr(result, "converged") else "segment"
    refuse_unknown(settings, *GROUPS[command])
    given = with_shared_model({name: value for name, value in settings.items() if name not in UNRECORDED})
    options, objects, unrecorded = {}, {}, [] if given.get("rng") is not None else ["rng"]
    for option, value in given.items():
        if value is None or option == "like":
            continue
        kind = declared(command)[option].metadata["typed"]
        if kind is Path and not isinstance(value, str | PathLike):
            objects[option] = value
            continue
        try:
            options[option] = located(option, as_typed(option, _plain(option, value), kind), Path())
        except (ValueError, KeyError):
            unrecorded.append(option)
    pixels = "" if result.scene.pixels is None else fingerprint.of_pixels(result.scene.pixels)
    record = Settings(command, without_defaults(command, options), image=name, pixels=pixels)
    # Nothing vouches that these settings gave this result, so no other run counts as the same.
    manifest = Manifest(pixels, f"written {np.random.default_rng().integers(2**63)}", options.get("rng"), name)
    write_run(result, Path(folder), replace(record, unrecorded=tuple(unrecorded)), objects, manifest, (), overwrite)


def write_run(
    result: Result,
    folder: Path,
    settings: Settings,
    objects: dict[str, Any],
    manifest: Manifest,
    inputs: Collection[Path],
    overwrite: bool,
) -> Manifest:
    """`objects` are the arrays among the options, and a calibration."""
    scene, options, picking = result.scene, settings.options, among(settings.options, Picking)
    found, converged = objects_of(result, **picking), getattr(result, "converged", None)
    measured = list(estimates(result, found, **picking))
    rows = [measurement_row(*each, converged) for each in measured]
    manifest = replace(manifest, finished=True, contents=_contents(result, measured, rows))
    shared = settings.models.get(dimensions(scene.lattice.shape))
    used = ({} if shared is None else {"like": shared}) | options | objects
    with writing(folder, manifest, inputs, overwrite) as staged:
        write_csv(staged / "measurements.csv", rows)
        if found:
            write_csv(staged / "objects.csv", *object_table(found))
        if isinstance(result, Posterior | Segmentation):
            _write_images(result, found, staged, options)
        (staged / "overview.png").write_bytes(overview_png(result))
        page = render(result, name=manifest.name, settings=used, rows=rows)
        (staged / "report.html").write_text(page, "utf-8", "replace")
        summary = f"stochseg {installation.version()} on {manifest.name or 'an image'}\n{result!r}\n"
        (staged / "summary.txt").write_text(summary, "utf-8", "replace")
        if not (staged.parent / "run.zarr").exists():  # as it does once tiles have been run there
            result.save(staged / "run.zarr")
        save_settings(_recorded(result, settings, objects, staged), staged, folder)
    return manifest


def _contents(result: Result, measured: list[tuple[int, str, Estimate]], rows: list[Row]) -> dict[str, Any]:
    """What the command line tells of a run, and tabulates, without opening it again."""
    ending = str(getattr(result, "diagnostics", "One segmentation has no error bars; for those, use sample."))
    return {
        "rows": rows,
        "draws": [kept_draws(estimate) for *_, estimate in measured],
        "scene": str(result.scene),
        "tiling": getattr(result, "tiling_note", ""),
        "sizes": size_table(measured, len(result.scene.lattice.shape)),
        "ending": ending,
        "warnings": [*result.cautions, *[ending] * (rows[0]["converged"] is False)],
    }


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


def _recorded(result: Result, settings: Settings, objects: dict[str, Any], folder: Path) -> Settings:
    """With the marks set apart as this image's, and with what other images can take over from it."""
    scene, options = result.scene, dict(settings.options)
    for name, value in objects.items():
        stem = folder / f"settings-{name}"
        if isinstance(value, Calibration):
            value.save(path := stem.with_suffix(".json"))
        else:
            array = mask_array(value, scene.lattice.shape) if name == "mask" else np.asarray(value)
            path = _write_image(stem, array.astype(np.min_scalar_type(int(array.max()))), scene)
        options[name] = path
    marks = {name: options.pop(name) for name in MARKS if options.get(name, "specimen") != "specimen"}
    models, taught = settings.models, settings.taught
    if not models and is_shareable(options | marks):
        models = {dimensions(scene.lattice.shape): SharedModel.of(scene, options, settings.pixels)}
    if "seeds" in marks and scene.pixels is not None:
        taught = Taught.by(result)
    return replace(settings, options=options, marks=marks, models=models, taught=taught)


def _plain(name: str, value: Any) -> Any:
    """An option's value from Python, as TOML would hold it where that can be."""
    if name == "box" and not isinstance(value, str):
        return ",".join(f"{part.start or ''}:{'' if part.stop is None else part.stop}" for part in value)
    if isinstance(value, PathLike):
        return str(value)
    is_small = isinstance(value, np.generic | tuple | list) or (isinstance(value, np.ndarray) and value.ndim < 2)
    return np.asarray(value).tolist() if is_small else value
