"""The commands and their help. Nothing heavy is imported until one runs."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import stochseg
from stochseg.cli.flags import flags
from stochseg.options import Appearance, Picking, Problem, Sampling, Segmenting

app = App(
    name="stochseg",
    help="Image segmentation with error bars.",
    version=lambda: stochseg.__version__,
    help_format="markdown",
)

Output = Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the results. It is made if need be.")]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace results that are already in the folder.")]
ProblemFlags: Any = flags("The problem", Problem, Appearance)
SamplingFlags: Any = flags("The run", Sampling)
PickingFlags: Any = flags("The objects", Picking)
SegmentingFlags: Any = flags("The run", Segmenting)


@app.command
def sample(
    image: Path,
    /,
    *,
    output: Output,
    overwrite: Overwrite = False,
    problem: ProblemFlags = None,
    run: SamplingFlags = None,
    objects: PickingFlags = None,
) -> None:
    """Draw many plausible segmentations, for probabilities and for measurements with 90% intervals.

    Writes labels.tif, probability.tif, measurements.csv, objects.csv, objects.tif, overview.png and summary.txt.
    For example: `stochseg sample cells.tif -o results --regions 3 --spacing 2 0.5 0.5`

    Parameters
    ----------
    image
        A 2D or 3D image, gray or with channels: PNG, JPEG, BMP or TIFF.
    """
    from stochseg.cli.job import run_job

    run_job(stochseg.sample, image, output, overwrite, _given(problem, run, objects))


@app.command
def segment(
    image: Path,
    /,
    *,
    output: Output,
    overwrite: Overwrite = False,
    problem: ProblemFlags = None,
    run: SegmentingFlags = None,
) -> None:
    """Find the one best segmentation. It is faster than `sample`, and has no error bars.

    Writes labels.tif, overview.png and summary.txt. For example: `stochseg segment cells.tif -o results --regions 3`

    Parameters
    ----------
    image
        A 2D or 3D image, gray or with channels: PNG, JPEG, BMP or TIFF.
    """
    from stochseg.cli.job import run_job

    run_job(stochseg.segment, image, output, overwrite, _given(problem, run))


@app.command
def calibrate(
    *,
    images: Annotated[list[Path], Parameter(consume_multiple=True, negative=())],
    truths: Annotated[list[Path], Parameter(consume_multiple=True, negative=())],
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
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
    from stochseg.cli.job import run_calibration

    run_calibration(images, truths, output, overwrite, _given(problem, run))


@app.command
def example(*, output: Output, overwrite: Overwrite = False) -> None:
    """Sample a real micrograph of a cell in saline, which comes with scikit-image."""
    from stochseg.cli.job import run_example

    run_example(output, overwrite)


def _given(*holders: Any) -> dict[str, Any]:
    return {name: value for holder in holders if holder for name, value in vars(holder).items() if value is not None}


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"stochseg: {error}")
    except MemoryError as error:
        sys.exit(f"stochseg: out of memory ({error}); crop or bin the image")
