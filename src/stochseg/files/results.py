"""A run's folder of results."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stochseg.files.tiff import write_tiff
from stochseg.results.outline import Outline
from stochseg.results.posterior import Posterior

NAMES = ("labels.tif", "probability.tif", "measurements.csv", "overview.png", "summary.txt")
_QUANTITIES = ("volume", "fraction")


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


def write_results(result: Outline, folder: Path, heading: str) -> None:
    spacing, unit = result.scene.lattice.spacing, result.scene.unit
    with _replacing(folder) as scratch:
        write_tiff(scratch / "labels.tif", result.labels, spacing, unit)
        if isinstance(result, Posterior):
            write_tiff(scratch / "probability.tif", result.probability, spacing, unit)
            _write_measurements(scratch / "measurements.csv", result)
        result.plot().savefig(scratch / "overview.png")
        (scratch / "summary.txt").write_text(f"{heading}\n{result!r}\n", "utf-8", "backslashreplace")


def _write_measurements(path: Path, posterior: Posterior) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["region", "quantity", "unit", "mean", "low", "high", "converged", "corrected"])
        for region in posterior.ids:
            for quantity in _QUANTITIES:
                estimate = posterior.measure(quantity, region)
                # The unit comes from the user's file, and a spreadsheet must not take it for a formula.
                unit = estimate.unit if estimate.unit[:1].isalnum() or not estimate.unit else f"'{estimate.unit}"
                numbers = (f"{number:.10g}" for number in (estimate.mean, *estimate.interval(0.9)))
                table.writerow([region, quantity, unit, *numbers, posterior.converged, estimate.is_corrected])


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
