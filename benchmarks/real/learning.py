"""Models that five marked images teach, beside a random forest on ilastik's kind of filters with the same marks.

    python benchmarks/real/learning.py --data DIR [--sets NAME ...] [--pretrained] [--seed N] [--pictures FOLDER]

DIR/NAME holds CASE.image.png beside CASE.truth.png, or the same with .nii.gz. The lowest value of a truth is the
background. It needs scikit-learn. The forest is trained on raw and on standardised images, and the better one counts.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage.draw import line_nd
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import stochseg as ss

SETS = ("alloy", "histology", "membranes", "mitochondria", "nuclei", "hippocampus")
SHOWN = ("alloy", "nuclei")  # whose licences allow it
TAUGHT, JUDGED = 5, 10
STROKES, LENGTH = 10, 24  # for each region of each image


def case(path):
    image = np.asarray(ss.read(path).data)
    truth = np.asarray(ss.read(str(path).replace(".image.", ".truth."), labels=True).data)
    return image, (truth if truth.min() else 1 + (truth > 0)).astype(np.uint8)


def scribbled(truth, rng):
    """Lines from random places in random directions, each cut where it first leaves its region."""
    marks = np.zeros_like(truth)
    for region in np.unique(truth):
        for start in rng.choice(np.argwhere(truth == region), STROKES):
            direction = rng.normal(size=truth.ndim)
            end = np.clip(start + LENGTH * direction / np.linalg.norm(direction), 0, np.subtract(truth.shape, 1))
            for pixel in zip(*line_nd(start, end.astype(int), endpoint=True), strict=True):
                if truth[pixel] != region:
                    break
                marks[pixel] = region
    return marks


def dice(labels, truth):
    return 2 * np.sum((labels > 1) & (truth > 1)) / (np.sum(labels > 1) + np.sum(truth > 1))


def forest(images, marks, others, axis, standardise, rng):
    def features(image):
        image = image.astype(np.float32)
        image = (image - image.mean()) / image.std() if standardise else image / 255
        return multiscale_basic_features(image, sigma_max=16, channel_axis=axis)

    rows = np.concatenate([features(image)[own > 0] for image, own in zip(images, marks, strict=True)])
    regions, kept = np.concatenate([own[own > 0] for own in marks]), rng.permutation(len(rows))[:20_000]
    trees = RandomForestClassifier(50, n_jobs=-1, random_state=0).fit(rows[kept], regions[kept])
    return [trees.predict(each.reshape(-1, each.shape[-1])).reshape(each.shape[:-1]) for each in map(features, others)]


def draw(path, rows):
    """For each set, the image of middling Dice and the two worst."""
    figure = Figure(figsize=(7.5, 2.7 * len(rows)), layout="constrained")
    for row, (name, cases) in zip(figure.subplots(len(rows), 3, squeeze=False), rows.items(), strict=True):
        cases = sorted(cases, key=lambda each: dice(*each[1:]))
        for axes, title, rank in zip(row, ("median", "second worst", "worst"), (len(cases) // 2, 1, 0), strict=True):
            image, labels, truth = cases[rank]
            axes.imshow(image, cmap="gray")
            for outline, colour in ((truth, "deepskyblue"), (labels, "orange")):
                axes.contour(outline > 1, [0.5], colors=colour, linewidths=0.8)
            axes.set_title(f"{name}, {title}: Dice {dice(labels, truth):.2f}", fontsize=9)
            axes.set_axis_off()
    figure.savefig(path, dpi=110)


def compare(folder, kind, variants, seed):
    """Print a row for each variant. Returns the first one's (image, labels, truth) for each judged image."""
    rng = np.random.default_rng([seed, 1])
    paths = rng.permutation(sorted(folder.glob("*.image.*")))[: TAUGHT + JUDGED]
    (images, others), (outlines, truths) = (
        (each[:TAUGHT], each[TAUGHT:]) for each in zip(*map(case, paths), strict=True)
    )
    marks = outlines if kind == "outlines" else [scribbled(truth, rng) for truth in outlines]
    axis = -1 if images[0].ndim > outlines[0].ndim else None
    start = time.perf_counter()
    peer = max(
        np.mean(list(map(dice, forest(images, marks, others, axis, each, rng), truths))) for each in (False, True)
    )
    peer_time, results = (time.perf_counter() - start) / 2, []
    for options in variants if outlines[0].ndim == 2 else variants[:1]:
        start = time.perf_counter()
        model = ss.fit(images, marks, channel_axis=axis, rng=seed, **options)
        runs = [ss.sample(image, model=model, channel_axis=axis, rng=seed) for image in others]
        low, high = np.transpose([run.measure("volume", 2).interval(0.9) for run in runs])
        spent, sizes = time.perf_counter() - start, np.array([np.sum(truth == 2) for truth in truths])
        results.append([run.labels for run in runs])
        own = np.mean(list(map(dice, results[-1], truths)))
        print(
            f"| {folder.name} | {kind} | {model.features or model.region_model} | {own:.2f} | {peer:.2f} "
            f"| {(1 - own) / (1 - peer):.2f} | {np.mean((low <= sizes) & (sizes <= high)):.0%} "
            f"| {np.median((high - low) / 2 / sizes):.0%} | {spent / peer_time:.1f} |",
            flush=True,
        )
    return list(zip(others, results[0], truths, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    variants = [{}, *[{"features": "pretrained"}] * given.pretrained]
    image, truth = case(min((given.data / given.sets[0]).glob("*.image.*")))
    for options in variants:  # compiles the kernels and loads the libraries
        ss.sample(image, seeds=truth, model="learned", channel_axis=-1 if image.ndim > truth.ndim else None, **options)
    print("| Set | Marks | Model | Dice | Forest's Dice | Error ratio | Held | Half-width | Time ratio |")
    print("|---" * 9 + "|")
    for kind in ("strokes", "outlines"):
        rows = {name: compare(given.data / name, kind, variants, given.seed) for name in given.sets}
        if given.pictures and kind == "strokes":
            draw(given.pictures / "learning-strokes.png", {name: rows[name] for name in SHOWN if name in rows})


if __name__ == "__main__":
    main()
