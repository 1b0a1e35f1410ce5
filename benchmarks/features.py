"""The time of each model, feature, method and term, and of awkward images, over that of a default run of the same size.

    python benchmarks/features.py [WORD ...]    only the rows whose names hold one of the words

"First" is what a first call adds, for compiling or for loading kernels. Set NUMBA_CACHE_DIR to an empty folder to see
it cold.
"""

import sys
import time
from functools import cache, partial

import numpy as np
import phantoms
from scipy import ndimage

import stochseg as ss

SIZES = {"small": (120, 150), "large": (700, 900)}  # the papers' samplers take minutes on the large one, and skip it


@cache
def truth(shape):
    return phantoms.blobs(np.random.default_rng(7), shape, min(shape) / 11)


def plain(shape, noise=0.6, **instrument):
    return phantoms.gaussian(np.random.default_rng(8), truth(shape), noise, **instrument)


def marks(shape):
    deep = ndimage.minimum_filter(truth(shape), 7) == ndimage.maximum_filter(truth(shape), 7)
    return truth(shape) * (deep & (np.indices(shape)[0] % (shape[0] // 4) == 9))


def with_options(job=ss.sample, **options):
    """Options that are functions of the shape are made before the clock starts."""
    return lambda shape: partial(
        job,
        plain(shape),
        rng=0,
        **{name: value(shape) if name in ("seeds", "init", "box") else value for name, value in options.items()},
    )


def on(make, job=ss.sample, **options):
    return lambda shape: partial(job, make(np.random.default_rng(9), shape), rng=0, **options)


def foam(rng, shape):
    return phantoms.gaussian(rng, phantoms.blobs(rng, shape, 2.5), 0.4)


def eight_regions(rng, shape):
    fields = [ndimage.gaussian_filter(rng.standard_normal(shape), min(shape) / 11, mode="wrap") for _ in range(8)]
    return phantoms.gaussian(rng, np.argmax(fields, 0), 0.4)


def channels(count):
    return lambda rng, shape: (
        truth(shape)[..., None] * rng.normal(0, count**-0.5, count) + rng.normal(0, 0.5, (*shape, count))
    )


def long_and_thin(rng, shape):
    return phantoms.gaussian(rng, phantoms.blobs(rng, (12, np.prod(shape) // 12), 10), 0.6)


def volume(**instrument):
    def make(rng, shape):
        side = round(np.prod(shape) ** (1 / 3))
        return phantoms.gaussian(rng, phantoms.blobs(rng, (side,) * 3, side / 11), **instrument)

    return make


def woven(rng, shape):
    """Fine stripes one way, and coarse ones the other."""
    rows, columns = np.indices(shape)
    return np.sin(np.where(truth(shape) == 2, 1.6 * rows, 0.6 * columns)) + rng.normal(0, 0.2, shape)


def disc(shape):
    return 1 + (np.hypot(*(np.indices(shape).T - np.divide(shape, 2)).T) < min(shape) / 3)


def one_object(job=ss.sample, **options):
    def prepare(shape):
        made = {name: value(shape) if name in ("init", "box") else value for name, value in options.items()}
        return partial(job, phantoms.gaussian(np.random.default_rng(9), disc(shape), 0.6), rng=0, **made)

    return prepare


def calibration(shape):
    return partial(ss.calibrate, [plain(shape, noise) for noise in (0.5, 0.6, 0.7)], [truth(shape)] * 3, rng=0)


def given_costs(shape):
    costs = (plain(shape) - np.reshape([1, 2], (2, 1, 1))) ** 2 / 0.72
    return lambda: ss.sample(ss.Energy.from_costs(costs), rng=0)


def after_sampling(ask):
    return lambda shape: partial(ask, ss.sample(plain(shape), rng=0))


ROWS = {
    "default": with_options(),
    **{f"model {name}": with_options(model=name) for name in ("means", "local", "gaussian", "mixture", "kde")},
    **{
        f"features {name}": on(woven, features=name)
        for name in ("texture", "filter-statistics", "shape-operator", "steerable-pyramid")
    },
    **{f"method {name}, 36 draws": one_object(method=name, draws=36) for name in ("bfps", "ufps", "gimh")},
    **{f"segment {name}": with_options(ss.segment, method=name) for name in ("auto", "descent", "anneal")},
    "seeds": with_options(seeds=marks),
    "connected": with_options(seeds=marks, connected=True),
    "box": one_object(box=lambda shape: tuple(slice(n // 10, n - n // 10) for n in shape)),
    "edges": with_options(edges=True),
    "extra": one_object(extra=lambda labels: 1e-4 * np.count_nonzero(labels == 2)),
    "topology": one_object(topology="fixed", init=disc),
    "given costs": given_costs,
    "calibrate on three images": calibration,
    "blurred": on(lambda _, shape: plain(shape, 0.3, blur=1.5)),
    "shaded": on(lambda rng, shape: phantoms.shaded(rng, truth(shape), 0.2, 0)),
    "foam": on(foam),
    "eight regions": on(eight_regions, regions=8),
    "colour": on(channels(3), channel_axis=-1),
    "thirty channels": on(channels(30), channel_axis=-1),
    "long and thin": on(long_and_thin),
    "volume": on(volume(noise=0.6)),
    "blurred volume": on(volume(noise=0.3, blur=1)),
    "boundaries": on(channels(3), ss.boundaries, channel_axis=-1),
    "then the first interval": after_sampling(lambda post: post.measure("volume", 2)),
    "then boundary_probability": after_sampling(lambda post: post.boundary_probability),
    "then suggest_mark": after_sampling(lambda post: post.suggest_mark()),
    "then modes": after_sampling(lambda post: post.modes()),
}


def warm(prepare, shape):
    """A quick job is timed twice, since a large image may need kernels that a small one did not."""
    first = timed(prepare(shape))
    return first if first[0] > 3 else min(first, timed(prepare(shape)))


def timed(job):
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, "" if getattr(result, "converged", True) else ", not converged"


if __name__ == "__main__":
    print("| Job | First, s | " + " | ".join(f"{rows} x {columns}" for rows, columns in SIZES.values()) + " |")
    print("|---" * (2 + len(SIZES)) + "|")
    usual = {}
    for name, prepare in ROWS.items():
        if name == "default" or any(word in name for word in sys.argv[1:] or [""]):
            first = timed(prepare(SIZES["small"]))[0]
            times = {
                size: warm(prepare, shape) for size, shape in SIZES.items() if size == "small" or "method" not in name
            }
            usual = usual or times
            cells = (f"{t:.2f} s, {t / usual[size][0]:.1f}×{note}" for size, (t, note) in times.items())
            print(f"| {name} | {max(first - times['small'][0], 0):.1f} | {' | '.join(cells)} |", flush=True)
