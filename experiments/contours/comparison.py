"""The searches that the contour experiments compare, and their pictures."""

import argparse
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import stochseg as ss

# One noise for all steps, as in the paper: the best of five settings on equal means. Without births, progress comes
# in rare jumps, so it gets more patience.
PUBLISHED = {"method": "anneal", "births": False, "piecewise": False, "noise": 2, "source_spacing": 8, "patience": 200}
SEARCHES = {
    "descent": {"method": "descent"},
    "as published": PUBLISHED,
    "then descent": {"method": "descent"},  # from the result above, whose outline the noise leaves ragged
    "no births": {"method": "anneal", "births": False},
    "anneal": {"method": "anneal"},
    "auto": {"method": "auto"},
}
SHOWN = {"descent": "--", "as published": "-", "anneal": "-"}

Results = dict[str, ss.Segmentation]


def arguments(description: str, seeds: int) -> tuple[Path, range]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where to write the picture")
    parser.add_argument("--seeds", type=int, default=seeds, help="runs behind each success rate")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    return given.folder, range(given.seeds)


def disc(shape: tuple[int, ...], centre: tuple[float, float], radius: float) -> np.ndarray:
    rows, columns = np.indices(shape)
    return 1 + (np.hypot(rows - centre[0], columns - centre[1]) < radius)


def run_all(energy: ss.Energy, start: np.ndarray, seed: int) -> Results:
    results: Results = {}
    for name, options in SEARCHES.items():
        init = results["as published"].labels if name == "then descent" else start
        results[name] = ss.segment(energy, init=init, rng=seed, workers=1, **options)
    return results


def wrong(labels: np.ndarray, truth: np.ndarray) -> float:
    """The share of wrong pixels, whichever way round the two regions are named."""
    share = np.mean(labels != truth)
    return min(share, 1 - share)


def print_row(title: str, cells: Iterable[str]) -> None:
    print("|", " | ".join([title, *cells]), "|", flush=True)


def print_successes(title: str, runs: list[Results], truth: np.ndarray, most: float) -> None:
    """How many runs got less than the share `most` of the pixels wrong, and the median share."""
    errors = np.array([[wrong(result.labels, truth) for result in results.values()] for results in runs])
    print_row(title, (f"{np.sum(column < most)}/{len(runs)} ({np.median(column):.1%})" for column in errors.T))


def panels(rows: int, more: int = 0) -> tuple[Figure, np.ndarray]:
    widths = [2] * (1 + len(SHOWN)) + [3] * (1 + more)
    figure = Figure(figsize=(1.1 * sum(widths), 2.3 * rows), layout="constrained")
    return figure, figure.subplots(rows, len(widths), squeeze=False, width_ratios=widths)


def draw_row(row: list[Axes], image: np.ndarray, start: np.ndarray, results: Results) -> None:
    """The start, where three of the searches end, and their energies."""
    *pictures, curves = row[: 2 + len(SHOWN)]
    for axes, title in zip(pictures, ["start", *SHOWN], strict=True):
        axes.imshow(image, cmap="gray")
        axes.set(title=title, xticks=[], yticks=[])
        axes.contour(start if title == "start" else results[title].labels, [1.5], colors="cyan", linewidths=1.2)
    for name, dashes in SHOWN.items():
        curves.plot(np.arange(len(results[name].history)) + 1, results[name].history, dashes, label=name)
    curves.set(xscale="log", xlabel="step", ylabel="energy")
    curves.legend(fontsize="small")


def save(figure: Figure, folder: Path, name: str) -> None:
    """With a palette, since noise makes a large file."""
    figure.savefig(buffer := BytesIO(), format="png", dpi=72)
    Image.open(buffer).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE).save(folder / f"contours-{name}.png")
