"""Mosaics of scikit-image's brick, grass and gravel, matched in mean and variance, segmented with no hints.

    python benchmarks/real/textures.py [--images N] [--seed N] [--pictures docs/images]

"Expected" is the share of wrong pixels that the probability map itself predicts. Times are CPU times.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage
from skimage import data, filters, segmentation

import stochseg as ss

SIDE = 384
DRAWS = 40  # per chain; fixed, since a method that cannot converge would otherwise take most of the time
PAIRS = [("brick", "grass"), ("grass", "gravel"), ("gravel", "brick")]
CONDITIONS = {"plain": {}, "turned, magnified 1.7 times": {"zoom": 1.7}, "noise of 0.3 sd": {"noise": 0.3}}
Method = Callable[[np.ndarray], np.ndarray]  # from an image to the probability of the second region


def mosaic(seed: int, number: int, zoom: float = 1, noise: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """An image, and where its second texture lies."""
    rng = np.random.default_rng([seed, number])
    relief = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), SIDE / 8)
    truth = relief > np.quantile(relief, rng.uniform(0.4, 0.65))
    tiles = []
    for name in PAIRS[number % len(PAIRS)]:
        tile = getattr(data, name)().astype(float)
        if zoom != 1:
            tile = ndimage.zoom(ndimage.rotate(tile, rng.uniform(0, 180), reshape=False, mode="reflect"), zoom)
        top, left = (len(tile) - SIDE) // 2 + rng.integers(-64, 64, 2)
        tile = tile[top : top + SIDE, left : left + SIDE]
        tiles.append((tile - tile.mean()) / tile.std())
    return np.choose(truth, tiles) + noise * rng.normal(size=truth.shape), truth


def sampled(image: np.ndarray, **options: str) -> np.ndarray:
    return ss.sample(image, draws=DRAWS, rng=0, workers=1, **options).probability[1]


def blur_and_otsu(image: np.ndarray) -> np.ndarray:
    blurred = filters.gaussian(image, 2)
    return blurred > filters.threshold_otsu(blurred)


METHODS: dict[str, Method] = {
    **{
        f'`features="{name}"`': partial(sampled, features=name)
        for name in ("texture", "filter-statistics", "shape-operator", "steerable-pyramid")
    },
    '`features="filter-statistics", model="gaussian"`': partial(
        sampled, features="filter-statistics", model="gaussian"
    ),
    '`model="kde"`': partial(sampled, model="kde"),
    "Blur + Otsu": blur_and_otsu,
    "`chan_vese`": partial(segmentation.chan_vese, max_num_iter=200),
}


def report(title: str, method: Method, cases: list[tuple[np.ndarray, np.ndarray]]) -> list[tuple]:
    """Print a row, and return each case's error, image, truth and map, from the best to the worst."""
    results, doubts, seconds = [], [], []
    for image, truth in cases:
        start = time.process_time()
        chance = method(image).astype(float)
        seconds.append(time.process_time() - start)
        chance = chance if ((chance > 0.5) != truth).mean() < 0.5 else 1 - chance
        results.append((((chance > 0.5) != truth).mean(), image, truth, chance))
        doubts.append(np.minimum(chance, 1 - chance).mean())
    errors = [result[0] for result in results]
    expected = f"{np.median(doubts):.1%}" if any(doubts) else ""
    row = f"{np.median(errors):.1%} | {max(errors):.1%} | {expected} | {np.median(seconds):.2f}"
    print(f"| {title} | {row} |", flush=True)
    return sorted(results, key=lambda result: result[0])


def draw(panels: list[list[tuple[str, np.ndarray, np.ndarray | None]]], path: Path) -> None:
    """Rows of titled pictures, each with an optional outline."""
    figure = Figure((2.4 * len(panels[0]), 2.5 * len(panels)), dpi=80, layout="constrained")
    for axes, (title, picture, truth) in zip(
        figure.subplots(len(panels), len(panels[0])).flat, chain(*panels), strict=True
    ):
        axes.imshow(picture, cmap="gray")
        if truth is not None:
            axes.contour(truth, [0.5], colors="tab:orange", linewidths=1)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(path)
    Image.open(path).convert("RGB").quantize(96).save(path, optimize=True)


def draw_pictures(shown: dict[str, tuple], folder: Path) -> None:
    images = [(title, image, None) for title, (_, image, _, _) in shown.items()]
    maps = [(f"{error:.1%} wrong", chance, truth) for error, _, truth, chance in shown.values()]
    draw([images, maps], folder / "textures-mosaics.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pictures", type=Path, help="a folder for the manual's pictures")
    args = parser.parse_args()
    print("| Method | Mosaics | Median error | Worst | Expected | Seconds |\n" + "|---" * 6 + "|")
    shown = {}
    for condition, changes in CONDITIONS.items():
        cases = [mosaic(args.seed, number, **changes) for number in range(args.images)]
        (title, method), *others = METHODS.items()
        results = report(f"{title} | {condition}", method, cases)
        if not changes:
            shown[f"median: {condition}"] = results[len(results) // 2]
            for title, method in others:
                report(f"{title} | {condition}", method, cases)
        shown[f"worst: {condition.split(',')[0]}"] = results[-1]
    if args.pictures:
        draw_pictures(shown, args.pictures)


if __name__ == "__main__":
    main()
