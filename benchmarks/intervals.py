"""How often 90% intervals hold the true volume, beside two common error bars for a threshold.

    python benchmarks/intervals.py [--images N] [--seed N] [--tile N] [--plot FILE] [CONDITION ...]

The sweep moves Otsu's threshold, after a blur of 1.5 pixels, by a tenth of the contrast each way. The bootstrap adds
resampled residuals to that segmentation and thresholds again. Widths are half-widths, as shares of the truth.
"""

import argparse
import tempfile
from functools import partial

import numpy as np
import phantoms as make
from matplotlib.figure import Figure
from scipy import ndimage
from skimage.filters import threshold_multiotsu

import stochseg as ss

THICK = (2, 1, 1)
LEVELS = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.95])
BLUR = partial(make.gaussian, noise=0.3, blur=1.5)
BOTH = partial(make.gaussian, noise=0.3, blur=1.2, grain=1)
# A star marks shapes or noise on which no constant was chosen.
CONDITIONS = {
    "Noise 1": (make.blobs, partial(make.gaussian, noise=1)),
    "Noise 2": (make.blobs, partial(make.gaussian, noise=2)),
    "Blur": (make.blobs, BLUR),
    "Correlated noise": (make.blobs, partial(make.gaussian, noise=0.5, grain=1.2)),
    "Both": (make.blobs, BOTH),
    "Three phases, 3D, thick slices": (
        lambda rng, _: make.three_phases(rng, (24, 48, 48), spacing=THICK),
        partial(make.gaussian, noise=0.4, blur=1, spacing=THICK),
    ),
    "Polygons, both*": (make.polygons, BOTH),
    "Defocus*": (make.blobs, partial(make.optics, noise=0.3, profile=lambda distance: distance < 3.2)),
    "Long-tailed blur": (
        make.blobs,
        partial(make.optics, noise=0.3, profile=lambda distance: (1 + distance**2 / 2) ** -2),
    ),
    "Photons, 0.5 against 3": (make.blobs, partial(make.photons, dark=0.5, bright=3)),
    "Photons, 4 against 20, blur": (make.blobs, partial(make.photons, dark=4, bright=20, blur=1.5)),
    "Rician noise": (make.blobs, partial(make.magnitude, noise=0.35)),
    "Specks, noise 0.5": (make.specks, partial(make.gaussian, noise=0.5)),
    "Specks, blur": (make.specks, BLUR),
    "Specks, both": (make.specks, BOTH),
    "Fibres, blur": (make.fibres, BLUR),
    "Fibres, both": (make.fibres, BOTH),
    "Cracks, blur*": (make.cracks, partial(make.gaussian, noise=0.2, blur=1)),
    "Uneven light, blur": (make.blobs, partial(make.shaded, noise=0.25, blur=1.2)),
}


def threshold_intervals(image, regions, region, rng):
    def classes(values):
        smooth = ndimage.gaussian_filter(values.astype(float), 1.5)
        return smooth, threshold_multiotsu(smooth, regions, nbins=64)

    smooth, cuts = classes(image)
    labels = np.digitize(smooth, cuts)
    means = ndimage.mean(image, labels, range(regions))
    sweep = [np.mean(np.digitize(smooth, cuts + step * np.diff(means)) == region - 1) for step in (-0.1, 0.1)]
    residuals = image - means[labels]
    again = [
        np.mean(np.digitize(*classes(means[labels] + rng.choice(residuals.ravel(), image.shape))) == region - 1)
        for _ in range(20)
    ]
    return sorted(sweep), np.mean(labels == region - 1) + np.std(again) * np.array([-1.645, 1.645])


def one_image(shapes, instrument, rng, tile):
    truth = shapes(rng, (176, 176))
    image, regions = instrument(rng, truth), int(truth.max())
    shares = np.bincount(truth.ravel())[1:] / truth.size
    region, share = 1 + shares.argmin(), shares.min()
    with tempfile.TemporaryDirectory() as folder:
        tiling = {"tile": tile, "output": folder} if tile else {}
        posterior = ss.sample(image, regions=regions, spacing=THICK if truth.ndim == 3 else None, rng=rng, **tiling)
        estimate = posterior.measure("fraction", region)
        sure, right = np.asarray(posterior.probability).max(0), np.asarray(posterior.labels) == truth
    intervals = np.array([estimate.interval(0.9), *threshold_intervals(image, regions, region, rng)]) / share - 1
    return {
        "covered": (intervals[:, 0] <= 0) & (intervals[:, 1] >= 0),
        "width": np.diff(intervals)[:, 0] / 2,
        "error": estimate.mean / share - 1,
        "levels": [low <= share <= high for low, high in map(estimate.interval, LEVELS)],
        "bins": [
            np.histogram(sure, 6, (0.5, 1), weights=weights)[0] for weights in (np.ones_like(sure), sure, 1.0 * right)
        ],
        "wrong": ((1 - sure).sum(), (~right).sum()),
    }


def plot(results, path):
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    volumes, pixels = figure.subplots(1, 2)
    is_thin = lambda name: name.startswith(("Specks", "Fibres", "Cracks"))  # noqa: E731
    for label, thin in (("Thick shapes", False), ("Thin and small shapes", True)):
        rows = [row for name, images in results.items() if is_thin(name) == thin for row in images]
        count, stated, right = np.sum([row["bins"] for row in rows], axis=0)
        volumes.plot(LEVELS, np.mean([row["levels"] for row in rows], axis=0), "o-", label=label)
        pixels.plot(stated / count, right / count, "o-")
    for axes, low, noun in ((volumes, 0, "interval holds the volume"), (pixels, 0.5, "pixel's label is right")):
        axes.plot([low, 1], [low, 1], color="0.6", zorder=0)
        axes.set(xlabel=f"Stated chance that the {noun}", ylabel="How often it does" if low == 0 else "How often it is")
    volumes.legend()
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tile", type=int, help="run in tiles of this side")
    parser.add_argument("--plot")
    parser.add_argument("conditions", nargs="*", default=list(CONDITIONS))
    options, results = parser.parse_args(), {}
    print(
        "| Condition | Covered | Width | Error (rms) | Wrong pixels, stated over actual | Sweep | Bootstrap |\n"
        + "|---" * 7
        + "|"
    )
    for key, (name, condition) in enumerate(CONDITIONS.items()):
        if name not in options.conditions:
            continue
        rows = results[name] = [
            one_image(*condition, np.random.default_rng([options.seed, key, n]), options.tile)
            for n in range(options.images)
        ]
        covered, width, (stated, actual) = (
            np.mean([row[part] for row in rows], axis=0) for part in ("covered", "width", "wrong")
        )
        error = np.sqrt(np.mean([row["error"] ** 2 for row in rows]))
        peers = " | ".join(f"{covered[peer]:.0%} at {width[peer]:.1%}" for peer in (1, 2))
        print(
            f"| {name} | {covered[0]:.0%} | {width[0]:.1%} | {error:.1%} | {stated / actual:.2f} | {peers} |",
            flush=True,
        )
    if options.plot:
        plot(results, options.plot)
