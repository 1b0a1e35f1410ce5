"""One run from a file to a folder, with its progress and its summary."""

import logging
import secrets
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.table import Table

import stochseg
from stochseg.files.read import read
from stochseg.files.results import check_folder, write_results
from stochseg.options import Picking, Progress
from stochseg.results.outline import Outline
from stochseg.results.posterior import Posterior

_EXAMPLE = "scikit-image's cell (Paul Müller et al., CC0)"
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters of its complaints is raised


def run_example(folder: Path, overwrite: bool) -> None:
    """Its own earlier results may be replaced, since they come out the same."""
    image, options, summary = (
        Path(str(resources.files("skimage.data") / "cell.png")),
        {"rng": 0},
        folder / "summary.txt",
    )
    is_repeat = summary.is_file() and summary.read_text("utf-8").startswith(_heading(_EXAMPLE, options))
    run_job(stochseg.sample, image, folder, overwrite or is_repeat, options, _EXAMPLE)


def run_job(
    solve: Callable[..., Outline], image: Path, folder: Path, overwrite: bool, options: dict[str, Any], name: str = ""
) -> None:
    source, arrays = read(image), _arrays(options)
    check_folder(folder, [image, *(options[name] for name in arrays)], overwrite)
    options.setdefault("rng", secrets.randbelow(10**6))
    heading = _heading(name or image.name, options)
    picking = vars(Picking.take(options))
    messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with ProgressBar(*columns, console=messages, transient=True, disable=not messages.is_terminal) as bar:
        task = bar.add_task("reading", total=None)

        def report(progress: Progress) -> None:
            bar.update(task, description=progress.stage, completed=progress.done, total=progress.planned + 1)

        try:
            result = solve(source, callback=report, **options | arrays)
        except ValueError as error:
            raise ValueError(f"{image}: {error}") from error
        bar.update(task, description="writing")
        write_results(result, folder, heading, **picking)
    _summarise(result, folder, messages)


def run_calibration(
    images: list[Path], truths: list[Path], path: Path, overwrite: bool, options: dict[str, Any]
) -> None:
    if path.exists() and (not overwrite or any(path.samefile(given) for given in (*images, *truths))):
        raise ValueError(f"{path} exists already; choose another name, or for an old calibration add --overwrite")
    outlines = [read(truth, labels=True).data for truth in truths]
    calibration = stochseg.calibrate([read(image) for image in images], outlines, **options | _arrays(options))
    path.parent.mkdir(parents=True, exist_ok=True)
    calibration.save(path)
    print(f"{calibration!r}\nSaved as {path}")


def _heading(name: str, options: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in options.items())
    return f"stochseg {stochseg.__version__} on {name}, with {settings}"


def _arrays(options: dict[str, Any]) -> dict[str, Any]:
    """What the options that name label files hold."""
    if options.get("mask") == Path("specimen"):
        options["mask"] = "specimen"
    files = {name: value for name, value in options.items() if isinstance(value, Path) and name != "calibration"}
    return {name: read(path, labels=True).data for name, path in files.items()}


def _summarise(result: Outline, folder: Path, messages: Console) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if isinstance(result, Posterior):
        console.print(str(result.scene), _table(result))
        if not result.measure("volume", result.ids[0]).is_corrected:
            console.print("These intervals are not corrected for bias, and may be too narrow.")
        if result.converged:
            console.print(str(result.diagnostics))
        else:
            messages.print(f"Warning: {result.diagnostics}", style="bold red")
    else:
        console.print(repr(result))
    for caution in result.cautions:
        messages.print(f"Warning: {caution}", style="bold red")
    console.print(f"Results are in {folder}", soft_wrap=True)


def _table(posterior: Posterior) -> Table:
    unit = posterior.measure("volume", posterior.ids[0]).unit
    noun = "area" if len(posterior.scene.lattice.shape) == 2 else "volume"
    table = Table()
    for heading in ("region", f"{noun} ({unit})", "90% interval", "fraction", "90% interval"):
        table.add_column(heading, justify="right", overflow="fold")
    for region in posterior.ids:
        rounded = (posterior.measure(quantity, region).rounded() for quantity in ("volume", "fraction"))
        table.add_row(str(region), *(cell for mean, low, high in rounded for cell in (mean, f"{low} to {high}")))
    return table
