"""k-means, from k-means++ starts. SciPy's takes seven times as long, and importing it most of a small run's time."""

import numpy as np

from stochseg.core.jit import float32, kernel

_LLOYD_STEPS = 15


def spread_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each next centre is a point, picked with odds like its squared distance from the nearest so far."""
    centres, gaps = [points[rng.integers(len(points))]], np.full(len(points), np.inf)
    while len(centres) < count:
        np.minimum(gaps, ((points - centres[-1]) ** 2).sum(1), out=gaps)
        running = np.cumsum(gaps)
        centres.append(points[np.searchsorted(running, rng.random() * running[-1])])
    return np.array(centres)


@kernel
def nearest(points: np.ndarray, centres: np.ndarray, clusters: np.ndarray) -> float:
    """Write each point's nearest centre to `clusters`, and return the sum of the squared distances."""
    total = 0.0
    for i in range(len(points)):
        best, least = 0, float32(np.inf)
        for k in range(len(centres)):
            gap = float32(0)
            for c in range(points.shape[1]):
                gap += (points[i, c] - centres[k, c]) ** 2
            best, least = (k, gap) if gap < least else (best, least)
        clusters[i] = best
        total += least
    return total


@kernel
def lloyd(points: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """Move `centres` to the means of their points. Returns the squared error and the clusters' sizes."""
    clusters, sizes, error = np.empty(len(points), np.uint8), np.zeros(len(centres)), np.inf
    for _ in range(_LLOYD_STEPS):
        before, error = error, nearest(points, centres, clusters)
        sums, sizes = np.zeros(centres.shape), np.zeros(len(centres))
        for i in range(len(points)):
            sizes[clusters[i]] += 1
            for c in range(points.shape[1]):
                sums[clusters[i], c] += points[i, c]
        for k in range(len(centres)):
            for c in range(points.shape[1] if sizes[k] else 0):
                centres[k, c] = sums[k, c] / sizes[k]
        if error > 0.999 * before:
            break
    return error, sizes
