"""The commands and their help. Nothing heavy is imported until one runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Group, Parameter

import stochseg
from stochseg.cli import display
from stochseg.cli.flags import flags, given
from stochseg.options import Appearance, Fitting, Picking, Problem, Sampling, Segmenting, Tiling
from stochseg.options.command import Measuring, Reading, Staining, Teaching, Writing, WritingDraws, declared

app = App(
    name="stochseg",
    help="Image segmentation with error bars.\n\nTo begin: `stochseg sample cells.tif -o results`",
    version=lambda: stochseg.__version__,
    help_format="markdown",
)

_NAMES = Parameter(negative=(), json_list=False)  # a file's name may start with a bracket
Images = Annotated[
    list[Path], _NAMES, Parameter(help="Images, or folders of them. A folder of DICOM slices is one volume.")
]
Output = Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the results. It is made if need be.")]
OutputFile = Annotated[Path, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace the results of other images or other settings.")]
Replay = Annotated[Path | None, Parameter(help="The settings.toml of an earlier run. Flags beside it win.")]
Groups = Annotated[Path | None, Parameter(help="A table (CSV or .xlsx) of images and their groups, to compare them.")]
Paths = Annotated[list[Path], _NAMES, Parameter(consume_multiple=True)]
_FILES, _PROBLEM, _RUN, _OBJECTS, _LARGE = (
    Group.create_ordered(title) for title in ("Files", "The problem", "The run", "Objects and tables", "Large images")
)
ProblemFlags: Any = flags(_PROBLEM, Problem, Appearance)
TilingFlags: Any = flags(_LARGE, Tiling)
SamplingFlags: Any = flags(_RUN, Sampling)
SamplingFileFlags: Any = flags(_FILES, Reading, WritingDraws)
PickingFlags: Any = flags(_OBJECTS, Picking, Measuring)
MeasuringFlags: Any = flags(_OBJECTS, Measuring)
FittingFileFlags: Any = flags(_FILES, Teaching, Reading)
StainFlags: Any = flags(_PROBLEM, Staining, Problem, Appearance, only=declared("cells"))
CellFileFlags: Any = flags(_FILES, Reading, Writing, only=declared("cells"))
CellRunFlags: Any = flags(_RUN, Sampling, only=declared("cells"))
CellFlags: Any = flags(_OBJECTS, Picking)
FittingFlags: Any = flags(_RUN, Fitting)
SegmentingFlags: Any = flags(_RUN, Segmenting)
SegmentingFileFlags: Any = flags(_FILES, Reading, Writing)


@app.command(sort_key=0)
def sample(
    images: Images,
    /,
    *,
    output: Output,
    settings: Replay = None,
    groups: Groups = None,
    overwrite: Overwrite = False,
    files: SamplingFileFlags = None,
    problem: ProblemFlags = None,
    run: SamplingFlags = None,
    objects: PickingFlags = None,
    tiling: TilingFlags = None,
) -> None:
    """Draw many plausible segmentations, for probabilities and for measurements with 90% intervals.

    Writes labels, probabilities, measurements.csv and report.html. Many images get a folder each, and one table.
    The same command again skips what is finished, and goes on with the rest.
    For example: `stochseg sample cells.tif -o results --regions 3 --spacing 2 0.5 0.5`
    """
    options = given(files, problem, run, objects, tiling)
    _run("sample", images, output, settings=settings, groups=groups, overwrite=overwrite, **options)


@app.command(sort_key=1)
def segment(
    images: Images,
    /,
    *,
    output: Output,
    settings: Replay = None,
    groups: Groups = None,
    overwrite: Overwrite = False,
    files: SegmentingFileFlags = None,
    problem: ProblemFlags = None,
    run: SegmentingFlags = None,
    objects: MeasuringFlags = None,
    tiling: TilingFlags = None,
) -> None:
    """Find the one best segmentation. It is faster than `sample`, and has no error bars.

    Writes labels, measurements.csv and report.html. Many images get a folder each, and one table.
    For example: `stochseg segment cells.tif -o results --regions 3`
    """
    options = given(files, problem, run, objects, tiling)
    _run("segment", images, output, settings=settings, groups=groups, overwrite=overwrite, **options)


@app.command(sort_key=2)
def cells(
    images: Images,
    /,
    *,
    output: Output,
    settings: Replay = None,
    groups: Groups = None,
    overwrite: Overwrite = False,
    files: CellFileFlags = None,
    stains: StainFlags = None,
    run: CellRunFlags = None,
    objects: CellFlags = None,
) -> None:
    """Find nuclei, a cell around each, and the foci in each cell, in fluorescence images.

    Writes cells.csv with a row for each cell, and compares groups by their means over the cells.
    The sizes and --split concern the nuclei, and --exclude-border the cells.
    For example: `stochseg cells plate/ -o results --nuclei 0 --cells 1 --foci 2 --groups groups.csv`
    """
    options = given(files, stains, run, objects)
    _run("cells", images, output, settings=settings, groups=groups, overwrite=overwrite, **options)


@app.command(sort_key=3)
def fit(
    images: Images,
    /,
    *,
    output: OutputFile,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
    files: FittingFileFlags = None,
    problem: ProblemFlags = None,
    run: FittingFlags = None,
) -> None:
    """Fit one model to some images, or teach it by marks on a few of them, for `stochseg sample --model`.

    For example: `stochseg fit plate/ --labels strokes/ -o cells.model`

    Parameters
    ----------
    output
        The file to write, such as cells.model.
    overwrite
        Replace an earlier model in that file.
    """
    from stochseg.batch import fit_files

    with display.progress_bar() as report:
        model = fit_files(images, output, overwrite=overwrite, callback=report, **given(files, problem, run))
    print(f"{model!r}\nSaved as {output}")


@app.command(sort_key=4)
def audit(
    results: Path,
    /,
    *,
    answers: Path | None = None,
    points: int | None = None,
    rng: int | None = None,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Check some pixels by eye, for a volume and a fraction that hold however wrong the segmentation is.

    First `stochseg audit results` writes a page that asks about each pixel and saves your answers.
    Then `stochseg audit results --answers audit-answers.csv` adds the audited figures to the tables and the report.

    Parameters
    ----------
    results
        A folder of results. A batch is audited for its total.
    answers
        The table that the page saved.
    points
        How many pixels to ask about. By default 100.
    rng
        A seed, which decides the points.
    overwrite
        Replace an earlier audit of other points or results.
    """
    from stochseg.batch.audit import add_audited, write_audit

    if answers is None:
        page = write_audit(results, points, rng, overwrite)
        print(f"Open {page} and answer its points. Then give the file that it saves as --answers.")
        return
    for region, _, estimate in add_audited(results, answers):
        print(f"Region {region}, audited {estimate}")
    print(f"They were added to the tables and the report in {results}")


@app.command
def calibrate(
    *,
    images: Paths,
    truths: Paths,
    output: OutputFile,
    overwrite: Overwrite = False,
    problem: ProblemFlags = None,
    run: SamplingFlags = None,
) -> None:
    """Learn how far people's outlines lie from the model's, for `stochseg sample --calibration`.

    Parameters
    ----------
    images
        A few images like those to be measured, or one volume.
    truths
        For each in the same order, a mask, or region ids with 0 where nothing was outlined.
    output
        The JSON file to write.
    """
    from stochseg.batch import calibrate_files

    calibration = calibrate_files(images, truths, output, overwrite=overwrite, **given(problem, run))
    print(f"{calibration!r}\nSaved as {output}")


@app.command
def example(*, output: Output, overwrite: Overwrite = False) -> None:
    """Sample a real micrograph of a cell in saline, which comes with scikit-image."""
    from importlib import resources

    image, name = resources.files("skimage.data") / "cell.png", "scikit-image's cell (Paul Müller et al., CC0)"
    _run("sample", [Path(str(image))], output, overwrite=overwrite, name=name, rng=0)


@app.command
def view(image: Path | None = None, /) -> None:
    """Open napari, to sample an image and correct the result with scribbles.

    Parameters
    ----------
    image
        An image, or a folder of results.
    """
    import_module("stochseg.napari").view(image)


def _run(command: str, images: list[Path], output: Path, **options: Any) -> None:
    from stochseg.batch import run_files

    with display.progress_bar() as report:
        outcome = run_files(command, images, output, callback=report, **options)
    if outcome.run:
        display.print_run(outcome.run)
    display.print_comparisons(outcome.comparisons)
    print(f"Results are in {output}")
    if outcome.failures:
        sys.exit(1)


def main() -> None:
    # Runs keep BLAS to one thread anyway, and Python's last look for garbage takes longer than a small run's chains.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may not fit the terminal's encoding
    try:
        with display.messages():
            app(sys.argv[1:])
    except (ValueError, OSError, MemoryError) as error:
        from stochseg.batch.errors import explained

        sys.exit(f"stochseg: {explained(error)}")
