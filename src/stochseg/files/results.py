"""A run's folder of results."""

import csv
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.files.formats.tiff import write_tiff
from stochseg.results.outline import Outline
from stochseg.results.posterior import Posterior

NAMES = (
    "labels.tif",
    "probability.tif",
    "measurements.csv",
    "objects.csv",
    "objects.tif",
    "overview.png",
    "summary.txt",
)


def check_folder(folder: Path, inputs: list[Path], overwrite: bool) -> None:
    """Fail before the run, rather than after it or over other results."""
    taken = [folder / name for name in NAMES if (folder / name).exists()]
    for path in taken:
        if any(path.samefile(given) for given in inputs):
            raise ValueError(f"{path} is an input, and the results would replace it; choose another output folder")
    if taken and not overwrite:
        raise ValueError(f"{folder} already holds {taken[0].name}; choose another folder, or add --overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def write_results(result: Outline, folder: Path, heading: str, **picking: Any) -> None:
    """`picking` holds the options of `Posterior.objects`."""
    spacing, unit = result.scene.lattice.spacing, result.scene.unit
    with _replacing(folder) as scratch:
        write_tiff(scratch / "labels.tif", result.labels, spacing, unit)
        if isinstance(result, Posterior):
            write_tiff(scratch / "probability.tif", result.probability, spacing, unit)
            _write_table(scratch / "measurements.csv", _measurement_rows(result, picking))
            _write_objects(scratch, result, picking)
        result.plot().savefig(scratch / "overview.png")
        (scratch / "summary.txt").write_text(f"{heading}\n{result!r}\n", "utf-8", "backslashreplace")


def _measurement_rows(posterior: Posterior, picking: dict[str, Any]) -> Iterator[list[Any]]:
    yield ["region", "quantity", "unit", "mean", "low", "high", "converged", "corrected"]
    scene = posterior.scene
    boundary = "perimeter" if len(scene.lattice.shape) == 2 else "surface"
    for region in posterior.ids:
        estimates = {name: posterior.measure(name, region) for name in ("volume", "fraction", boundary)}
        if region != posterior.ids[0]:
            estimates["count"] = posterior.measure("count", region, **picking)
        for channel in range(scene.channels):
            estimates[f"intensity_{channel}"] = posterior.measure("intensity", region, channel=channel)
        for name, each in estimates.items():
            yield [region, name, each.unit, each.mean, *each.interval(0.9), posterior.converged, each.is_corrected]


def _write_objects(folder: Path, posterior: Posterior, picking: dict[str, Any]) -> None:
    """Those of every region but the first, which is taken for the background, numbered on through the regions."""
    scene, image, rows = posterior.scene, np.zeros(posterior.scene.lattice.shape, np.uint32), list[list[Any]]()
    for region in posterior.ids[1:]:
        objects = posterior.objects(region, **picking)
        np.add(objects.labels, np.uint32(len(rows)), out=image, where=objects.labels > 0)
        columns = objects.columns | {"object": objects["object"] + len(rows)}
        rows += [[region, *row, scene.unit_to(1)] for row in zip(*columns.values(), strict=True)]
    _write_table(folder / "objects.csv", [["region", *columns, "length_unit"], *rows])
    write_tiff(folder / "objects.tif", image.astype(np.min_scalar_type(len(rows))), scene.lattice.spacing, scene.unit)


def _write_table(path: Path, rows: Iterable[list[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    # A unit comes from the user's file, and a spreadsheet must not take it for a formula.
    if isinstance(value, str) and value and not value[0].isalnum():
        return f"'{value}"
    return f"{value:.10g}" if isinstance(value, float) else value


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """Earlier results stay whole until all new ones are written, and none of them outlives that."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        yield Path(scratch)
        for name in NAMES:
            if Path(scratch, name).exists():
                Path(scratch, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
