"""Objects in the GrabCut photographs, from scribbles and from a box, beside what people use today.

    python benchmarks/real/photos.py --data DIR [--images N] [--workers N]

DIR/photos holds NAME.image.*, NAME.truth.png (0 background, 255 object, 128 not scored) and NAME.seeds.png (0 unmarked,
1 background, 2 object). It needs OpenCV: pip install opencv-python-headless. Times are wall times.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import filters, segmentation

import stochseg as ss

MARGIN = 10  # pixels between the object and its box
Box = tuple[slice, ...] | None
# From the image, the marks, and the box if the marks are its outside, to the object's probability.
Method = Callable[[np.ndarray, np.ndarray, Box], np.ndarray]


def stochseg(image: np.ndarray, marks: np.ndarray, box: Box, workers: int | None, converged: list[bool]) -> np.ndarray:
    hint = {"box": box} if box else {"seeds": marks, "connected": True}
    posterior = ss.sample(image, channel_axis=-1, rng=0, workers=workers, **hint)
    converged.append(posterior.converged)
    return posterior.probability[1]


def grab_cut(image: np.ndarray, marks: np.ndarray, box: Box) -> np.ndarray:
    states = np.array([cv2.GC_PR_FGD if box else cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[marks]
    cv2.setRNGSeed(0)
    states = cv2.grabCut(image, states, None, None, None, 5, cv2.GC_INIT_WITH_MASK)[0]
    return np.isin(states, (cv2.GC_FGD, cv2.GC_PR_FGD))


def random_walker(image: np.ndarray, marks: np.ndarray, box: Box) -> np.ndarray:
    """It needs marks on the object, so a box's middle fifth stands in for them."""
    marks = marks.copy()
    if box:
        middles, reaches = ([(side.stop + sign * side.start) // n for side in box] for sign, n in ((1, 2), (-1, 10)))
        marks[tuple(slice(at - reach, at + reach + 1) for at, reach in zip(middles, reaches, strict=True))] = 2
    chances = segmentation.random_walker(
        _halved(image), marks[::2, ::2], 1000, "bf", channel_axis=-1, return_full_prob=True
    )
    return _doubled(chances[1], marks.shape)


def _halved(image: np.ndarray) -> np.ndarray:
    return filters.gaussian(image, 1, channel_axis=-1)[::2, ::2]


def _doubled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return values.repeat(2, 0).repeat(2, 1)[: shape[0], : shape[1]]


def hints(path: Path, kind: str, truth: np.ndarray) -> tuple[np.ndarray, Box]:
    if kind == "scribbles":
        return beside(path, "seeds"), None
    where = np.argwhere(truth == 255)
    # A row of background is left on every side, as all methods need some.
    first, stop = np.maximum(where.min(0) - MARGIN, 1), np.minimum(where.max(0) + 1 + MARGIN, np.array(truth.shape) - 1)
    marks, box = np.ones_like(truth), tuple(map(slice, first, stop))
    marks[box] = 0
    return marks, box


def beside(path: Path, part: str) -> np.ndarray:
    return np.array(Image.open(path.with_name(f"{path.name.split('.')[0]}.{part}.png")))


def score(method: Method, path: Path, kind: str) -> tuple[float, ...]:
    """The intersection over union, the Brier score, the share of wrong pixels, and the seconds."""
    image, truth = np.array(Image.open(path)), beside(path, "truth")
    marks, box = hints(path, kind, truth)
    start = time.perf_counter()
    chances = method(image, marks, box)
    seconds = time.perf_counter() - start
    chances, wanted = chances[truth != 128].astype(float), truth[truth != 128] == 255
    found = chances > 0.5
    overlap = (found & wanted).sum() / (found | wanted).sum()
    return overlap, ((chances - wanted) ** 2).mean(), (found != wanted).mean(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--images", type=int, help="use only the first N")
    parser.add_argument("--workers", type=int, help="threads for stochseg; by default one for each core")
    args = parser.parse_args()
    paths = sorted((args.data / "photos").glob("*.image.*"))[: args.images]
    if not paths:
        parser.error(f"no photographs (*.image.*) in {args.data / 'photos'}")
    converged: list[bool] = []
    methods: dict[str, Method] = {
        "stochseg": partial(stochseg, workers=args.workers, converged=converged),
        "grabCut": grab_cut,
        "random_walker": random_walker,
    }
    for kind in ("scribbles", "box"):
        score(methods["stochseg"], paths[0], kind)  # compiles the kernels
        converged.clear()
        print(f"\n{len(paths)} photographs, from {kind}")
        print("| Method | IoU | Brier score | Wrong pixels | Seconds | Worst photographs |")
        print("|---" * 6 + "|")
        for title, method in methods.items():
            overlaps, briers, wrong, seconds = np.array([score(method, path, kind) for path in paths]).T
            worst = ", ".join(f"{paths[i].name.split('.')[0]} ({overlaps[i]:.2f})" for i in overlaps.argsort()[:3])
            figures = f"{overlaps.mean():.3f} | {briers.mean():.4f} | {wrong.mean():.4f}"
            print(f"| {title} | {figures} | {np.median(seconds):.2f} | {worst} |", flush=True)
        print(f"stochseg's chains converged on {sum(converged)} of {len(converged)}")


if __name__ == "__main__":
    main()
