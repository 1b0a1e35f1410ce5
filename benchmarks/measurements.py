"""How right the measurements are on phantoms, and what they cost beside the run.

python benchmarks/measurements.py [accuracy] [thickness] [dimming] [cost]
"""

import sys
import time

import numpy as np
from scipy import ndimage

import stochseg as ss

CASES = 12
GIVEN = {"model": "means", "temperature": 1, "blur": 0}  # the quickest run, and so the hardest to keep up with
# shape, spacing, radius, noise, blur
BALLS = {
    "discs, noise 0.3": ((128, 128), (1, 1), 12, 0.3, 0),
    "discs, noise 1": ((128, 128), (1, 1), 12, 1, 0),
    "discs, noise 0.4, blur 1": ((128, 128), (1, 1), 12, 0.4, 1),
    "small discs, noise 0.3": ((64, 64), (1, 1), 4, 0.3, 0),
    "balls, noise 0.7": ((32, 32, 64), (1, 1, 1), 10, 0.7, 0),
    "balls, slices 3 thick": ((12, 36, 72), (3, 1, 1), 12, 0.4, 0),
}


def balls(rng, shape, spacing, radius):
    """Equal balls, one in each cell of a grid, at random places within a pixel. Also their number."""
    cells = np.multiply(shape, spacing) // (2.5 * radius + 2)
    pitch = np.multiply(shape, spacing) / cells
    places = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * spacing
    shifts = rng.uniform(-0.5, 0.5, (*cells.astype(int), len(shape))) * spacing
    offsets = places % pitch - pitch / 2 - shifts[tuple(np.moveaxis(places // pitch, -1, 0).astype(int))]
    return np.linalg.norm(offsets, axis=-1) < radius, int(cells.prod())


def observe(rng, truth, noise, blur=0, gain=1):
    return gain * ndimage.gaussian_filter(truth.astype(float), blur) + noise * rng.standard_normal(truth.shape)


def holds(estimate, value):
    low, high = estimate.interval()
    return np.mean((low <= value) & (value <= high))


def accuracy():
    print("| Phantom | Boundary: error | covered | Count: error | covered | Each object's size: covered |")
    for name, (shape, spacing, radius, noise, blur) in BALLS.items():
        rows = []
        for seed in range(CASES):
            rng = np.random.default_rng(seed)
            truth, number = balls(rng, shape, spacing, radius)
            post = ss.sample(observe(rng, truth, noise, blur), spacing=spacing, rng=rng, workers=1)
            surface, count, objects = post.measure("surface", 2), post.measure("count", 2), post.objects(2)
            exact = number * 2 * np.pi * radius * (2 * radius) ** (len(shape) - 2)
            pieces = ndimage.label(truth)[0]
            centres = [np.rint(objects[f"centroid_{axis}"] / side).astype(int) for axis, side in enumerate(spacing)]
            sizes = np.bincount(pieces.ravel())[pieces[tuple(centres)]] * np.prod(spacing)
            covered = holds(surface, exact), holds(count, number), holds(objects.measure("volume"), sizes)
            rows.append((surface.mean / exact - 1, covered[0], count.mean - number, *covered[1:]))
        print("| {} | {:+.1%} | {:.0%} | {:+.2f} | {:.0%} | {:.0%} |".format(name, *np.mean(rows, 0)), flush=True)


def thickness():
    print("| Phantom | Balls: error | covered | Slabs: error | covered |")
    for name, (shape, spacing, radius, noise, blur) in BALLS.items():
        rows = []
        for seed in range(CASES):
            rng, row = np.random.default_rng(seed), []
            normal, middle = rng.normal(size=len(shape)), np.array(shape) / 2
            across = (np.moveaxis(np.indices(shape), 0, -1) - middle) * spacing @ normal / np.linalg.norm(normal)
            for truth, size in (balls(rng, shape, spacing, radius)[0], 2 * radius), (abs(across) < radius / 2, radius):
                post = ss.sample(observe(rng, truth, noise, blur), spacing=spacing, rng=rng, workers=1)
                found = post.measure("thickness", 2, percentile=50)
                row += [found.mean - size, holds(found, size)]
            rows.append(row)
        print("| {} | {:+.1f} | {:.0%} | {:+.1f} | {:.0%} |".format(name, *np.mean(rows, 0)), flush=True)


def dimming():
    print("| Brightness | Ratio of mean areas, own models | Shared model | Intervals that hold 1 |")
    for gain in (0.5, 0.25):
        rows = []
        for seed in range(CASES):
            rng = np.random.default_rng(seed)
            truth, _ = balls(rng, (128, 128), (1, 1), 8)
            bright, dim = (
                ss.sample(observe(rng, truth, 0.1, 1.2), rng=rng, workers=1),
                observe(rng, truth, 0.1, 1.2, gain),
            )
            sizes = [ss.sample(dim, like=like, rng=rng, workers=1).objects(2).mean("area") for like in (None, bright)]
            own, shared = (ss.compare(bright.objects(2).mean("area"), size).ratio for size in sizes)
            rows.append((own.mean, shared.mean, holds(shared, 1)))
        print("| {} | {:.3f} | {:.3f} | {:.0%} |".format(gain, *np.mean(rows, 0)), flush=True)


def cost():
    import pandas  # noqa: F401  (its import is no part of the cost)

    rng = np.random.default_rng(0)
    images = {
        "warm-up": observe(rng, balls(rng, (64, 64), (1, 1), 8)[0], 0.3),
        "512², 36 discs": observe(rng, balls(rng, (512, 512), (1, 1), 30)[0], 0.5),
        "96³, 27 balls": observe(rng, balls(rng, (96, 96, 96), (1, 1, 1), 10)[0], 0.5),
    }
    problems = {name: (image, GIVEN) for name, image in images.items()}
    odds = (observe(rng, balls(rng, (1200, 1200), (1, 1), 4)[0], 0.3) - 0.5) / 0.3**2
    problems["1200², 10,000 discs, from costs"] = ss.Energy.from_costs([0 * odds, -odds], smoothness=1.75), {}
    for name, (problem, options) in problems.items():
        post, run = timed(ss.sample, problem, draws=36, rng=0, workers=1, **options)  # as a short default run
        _, trials = timed(post.measure, "volume", 2)
        quantities = ["surface", "count", "connected", "thickness", "profile", "spread"] + [
            "intensity"
        ] * post.scene.channels
        costs = {quantity: timed(post.measure, quantity, 2)[1] for quantity in quantities}
        objects, costs["objects"] = timed(post.objects, 2, split=True)
        costs["table"] = timed(objects.to_pandas)[1]
        shares = ", ".join(f"{part} {seconds / run:.2f}" for part, seconds in costs.items())
        print(f"{name}: run {run:.2f} s of CPU for {len(post.draws)} draws, {len(objects)} objects")
        print(f"  as shares of it: trials {trials / run:.2f}; the rest {sum(costs.values()) / run:.2f} ({shares})")


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


if __name__ == "__main__":
    for part in (accuracy, thickness, dimming, cost):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
