"""The time and memory of `sample(image)` beside scikit-image's level sets and a plain Gibbs sampler, in one run.

    python benchmarks/sample.py

The images are blobs under noise as strong as their contrast. Times are the best of three, after compiling. Effective
draws are judged from outside, by how well two runs agree on the pixels that a third finds in doubt.
"""

import time
import tracemalloc
from functools import partial

import numba
import numpy as np
import phantoms
from scipy import ndimage
from skimage import segmentation

import stochseg as ss

CASES = {
    (128, 128): segmentation.chan_vese,
    (512, 512): segmentation.chan_vese,
    (1024, 1024): segmentation.chan_vese,
    (96, 96, 96): partial(segmentation.morphological_chan_vese, num_iter=30),
}


def thrice(job):
    results, times = [], []
    for seed in range(3):
        started = time.perf_counter()
        results.append(job(seed))
        times.append(time.perf_counter() - started)
    return results, min(times)


def effective_draws(pilot, first, second):
    doubtful = abs(pilot - 0.5) < 0.4
    mean = (first + second)[doubtful] / 2
    return 2 * (mean * (1 - mean)).sum() / ((first - second)[doubtful] ** 2).sum()


@numba.njit
def gibbs(labels, odds, sweeps, rng):
    """Every pixel in turn, under a length prior of smoothness 2, with the true means and noise given."""
    votes = np.arange(-4, 5)
    factors, total = np.exp(np.pi / 4 * (votes.reshape(9, 1) + votes / 2**0.5)), np.zeros(odds.shape)
    for sweep in range(sweeps):
        for y in range(1, len(odds) - 1):
            above, row, below, chances = labels[y - 1], labels[y], labels[y + 1], rng.random(odds.shape[1])
            for x in range(1, len(row) - 1):
                sides = above[x] + below[x] + row[x - 1] + row[x + 1]
                corners = above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1]
                row[x] = (1 - chances[x]) * odds[y, x] * factors[2 * sides, 2 * corners] > chances[x]
        if 5 * sweep >= sweeps:
            total += labels
    return total / (0.8 * sweeps)


def bytes_per_pixel(job, image):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / image.size


def row(shape, peer):
    rng = np.random.default_rng(0)
    image = phantoms.gaussian(rng, phantoms.blobs(rng, shape, shape[0] / 14), 1).astype(np.float32)
    ss.sample(image, draws=1).measure("volume", 2)
    posteriors, ours = thrice(lambda seed: ss.sample(image, rng=seed))
    draws = effective_draws(*(posterior.probability[1] for posterior in posteriors))
    interval, theirs = thrice(lambda seed: posteriors[seed].measure("volume", 2))[1], thrice(lambda _: peer(image))[1]
    gain = "-"
    if len(shape) == 2:
        start = (ndimage.gaussian_filter(image, 3) > 1.5).astype(np.uint8)
        maps, slow = thrice(lambda seed: gibbs(start.copy(), np.exp(image - 1.5), 500, np.random.default_rng(seed)))
        gain = f"{draws / ours / (effective_draws(*maps) / slow):.1f}"
    memory = [bytes_per_pixel(job, image) for job in (lambda: ss.sample(image, rng=0).probability, lambda: peer(image))]
    cells = (
        f"{ours:.3f} | {ours / theirs:.2f} | {interval / ours:.2f} | {draws:.0f} | {gain} | {memory[0] / memory[1]:.2f}"
    )
    return f"| {shape[0]}{'²³'[len(shape) - 2]} | {cells} |"


if __name__ == "__main__":
    print("| Image | sample, s | Time over the peer's | First interval over sample | Effective draws ", end="")
    print("| Their rate over Gibbs's | Peak memory over the peer's |\n" + "|---" * 7 + "|")
    for shape, peer in CASES.items():
        print(row(shape, peer), flush=True)
