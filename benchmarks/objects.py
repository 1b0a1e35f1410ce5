"""How well touching objects are cut and counted, and what a large table costs beside its run.

    python benchmarks/objects.py [nuclei] [phantoms] [taught] [weights] [stains] [cost] [--data DIR]

DIR/nuclei and DIR/histology hold NAME.image.png beside NAME.truth.png, which numbers the nuclei or marks them.
`weights` fits those in fitting/cuts.py, to every other image of nuclei and to phantoms.
"""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import color, filters, measure, morphology, segmentation

import stochseg as ss
from stochseg.fitting.cuts import WEIGHTS, Cuts
from stochseg.measure.objects.teaching import Outlined, learn_cuts

KINDS = ("pairs", "touching", "seams", "colony", "speckles", "holes")
REPEATS = {
    "nuclei": 3,
    "pairs": 3,
    "speckles": 4,
    "holes": 4,
}  # real images count for more, as does keeping a lone object whole


def phantom(rng, kind, ndim):
    """An image of ellipses or ellipsoids, and their numbers. Those with speckles or holes lie apart."""
    side, is_lone = {2: 160, 3: 56}[ndim], kind in ("speckles", "holes")
    typical = rng.uniform(*{2: (10, 24) if is_lone else (5, 16), 3: (5, 10)}[ndim])
    closest = 1.5 if is_lone else rng.uniform({"seams": 0.4, "pairs": 0.55, "colony": 0.9}.get(kind, 0.75), 1)
    stretch, spread = rng.choice([0, 0.2, 0.5]) * (kind not in ("colony", "pairs")), rng.choice([0.03, 0.2])
    points, placed, reaches = np.moveaxis(np.indices((side,) * ndim, np.float32), 0, -1), [], []
    wanted = 30 if kind == "colony" else rng.integers(2, 6 if is_lone else 16)
    for _ in range(30 * wanted):
        radius, centre = typical * np.exp(rng.normal(0, spread)), rng.uniform(0, side, ndim)
        if placed and not is_lone and (kind == "colony" or rng.random() < 0.6):
            (other, size), way = placed[rng.integers(len(placed))], rng.standard_normal(ndim)
            centre = other + way / np.linalg.norm(way) * (radius + size) * closest * 1.001
        is_free = all(np.linalg.norm(centre - other) >= (radius + size) * closest for other, size in placed)
        if is_free and len(placed) < wanted and abs(centre - side / 2).max() < side / 2 - typical / 3:
            turn, logs = np.linalg.qr(rng.standard_normal((ndim, ndim)))[0], rng.uniform(-stretch, stretch, ndim)
            placed.append((centre, radius))
            reaches.append(np.linalg.norm((points - centre) @ turn / radius / np.exp(logs - logs.mean()), axis=-1))
    truth = (1 + np.argmin(reaches, 0)) * (np.min(reaches, 0) < 1)
    image = np.append(0, np.exp(rng.normal(0, rng.choice([0, 0.15]), len(placed))))[truth]
    if kind == "seams":
        meets = ndimage.maximum_filter(truth, 3) > ndimage.minimum_filter(np.where(truth, truth, truth.max()), 3)
        image *= 1 - rng.uniform(0.25, 0.45) * meets
    if kind == "speckles":
        field = ndimage.gaussian_filter(rng.standard_normal(truth.shape), rng.uniform(1, 3))
        image *= (1 + rng.uniform(0.15, 0.4) * field / field.std()).clip(0)
    for centre, radius in placed * rng.integers(1, 6) * (kind == "holes"):
        hole = centre + rng.uniform(-0.4, 0.4, ndim) * radius
        image[np.linalg.norm(points - hole, axis=-1) < radius * rng.uniform(0.08, 0.25)] = 0
    noise = rng.choice([0.03, 0.1] if kind == "seams" else [0.03, 0.1, 0.2, 0.4])
    return rng.normal(ndimage.gaussian_filter(image, rng.choice([0, 1.0])), noise).astype(np.float32), truth


def some_phantoms(seed, counts=(20, 4)):
    for kind in KINDS:
        for ndim, count in enumerate(counts, 2):
            for number in range(count):
                yield f"{kind}, {ndim}D", *phantom(np.random.default_rng([seed, ndim, number]), kind, ndim)


def cases(folder):
    for path in sorted(folder.glob("*.image.*")):
        yield ss.read(path).data, ss.read(path.with_name(path.name.split(".")[0] + ".truth.png")).data.astype(int)


def matched(found, truth):
    """F1 of the objects that overlap their partner by more than half of their union."""
    shared = np.zeros((int(found.max()) + 1, int(truth.max()) + 1))
    np.add.at(shared, (found, truth), 1)
    overlaps = shared / (shared.sum(1)[:, None] + shared.sum(0) - shared).clip(1)
    return 2 * (overlaps[1:, 1:] > 0.5).sum() / (shared[1:].any(1).sum() + shared[:, 1:].any(0).sum())


def watershed(image):
    smooth = ndimage.gaussian_filter(image.astype(float), 1)
    inside = smooth > filters.threshold_otsu(smooth)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
    return segmentation.watershed(-depth, measure.label(morphology.h_maxima(depth, 0.5) & inside), mask=inside)


def scores(objects, image, truth):
    count, true = objects.count(), len(np.unique(truth[truth > 0]))
    low, high = count.interval()
    found = matched(objects.labels, truth), matched(watershed(image), truth)
    return *found, low <= true <= high, (high - low) / 2 / true, abs(count.mean / true - 1)


def show(name, rows):
    (ours, peer, held), (width, error) = np.mean(rows, 0)[:3], np.median(rows, 0)[3:]
    print(f"{name:30} F1 {ours:.3f} (watershed {peer:.3f}); count held {held:.0%}, ±{width:.1%}, error {error:.1%}")


def nuclei(data):
    runs = [(ss.sample(image, rng=0), image, truth) for image, truth in cases(data / "nuclei")]
    for split in (True, None, False):
        rows = [scores(post.objects(2, split=split), *case) for post, *case in runs]
        show(f"split={split}, fitted half", rows[::2])
        show(f"split={split}, other half", rows[1::2])


def phantoms(_):
    rows = {}
    for name, image, truth in some_phantoms(1, (12, 4)):
        rows.setdefault(name, []).append(scores(ss.sample(image, rng=0).objects(2, split=True), image, truth))
    for name, own in rows.items():
        show(name, own)


def taught(data):
    examples = list(cases(data / "nuclei"))
    model = ss.fit([image for image, _ in examples[:20:2]], objects=[truth for _, truth in examples[:20:2]])
    show("taught by 10 images", [scores(ss.sample(a, model=model, rng=0).objects(2), a, b) for a, b in examples[1::2]])


def weights(data):
    outlined = []
    for name, image, truth in [*(("nuclei", *case) for case in list(cases(data / "nuclei"))[::2]), *some_phantoms(0)]:
        probability = ss.sample(image, rng=0).probability[1]
        outlined += [Outlined(image[..., None], (1,) * image.ndim, truth, probability)] * REPEATS.get(
            name.split(",")[0], 1
        )
    cuts = learn_cuts(outlined, Cuts((0,) * len(WEIGHTS)), trust=10)
    print(cuts, dict(zip(WEIGHTS, np.round(cuts.weights, 1).tolist(), strict=True)))


def stains(data):
    def dice(found, truth):
        return 2 * (found & truth).sum() / (found.sum() + truth.sum())

    rows = []
    for image, truth in cases(data / "histology"):
        stain = ndimage.gaussian_filter(color.rgb2hed(image)[..., 0], 1)
        found = ss.sample(image, channel_axis=-1, features="hematoxylin", rng=0).labels == 2
        rows.append([dice(each, truth > 0) for each in (found, stain > filters.threshold_otsu(stain))])
    print("Dice on H&E: {:.3f}, and {:.3f} by rgb2hed, a blur and Otsu's threshold".format(*np.mean(rows, 0)))


def cost(_):
    rng = np.random.default_rng(0)
    ss.sample(phantom(rng, "touching", 2)[0], rng=0).objects(2).to_pandas()  # loads the kernels
    for across in (100, 317):
        disc = np.hypot(*np.indices((12, 12)) - 5.5) < 3.5
        image = rng.normal(np.tile(disc, (across, across)), 0.2).astype(np.float32)
        start = time.process_time()
        post = ss.sample(image, rng=0)
        post.measure("volume", 2)
        run, start = time.process_time() - start, time.process_time()
        rows = len(post.objects(2).to_pandas())
        table = time.process_time() - start
        tracemalloc.start()
        post.objects(2).to_pandas()
        peak = tracemalloc.get_traced_memory()[1] / rows / 1e3
        tracemalloc.stop()
        print(f"{rows} objects: {table / run:.2f} times the run's {run:.1f} s of CPU, and {peak:.1f} kB each")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (nuclei, phantoms, taught, weights, stains, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["phantoms"], help=", ".join(parts))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data)
