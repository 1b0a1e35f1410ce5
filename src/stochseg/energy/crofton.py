"""Cauchy-Crofton weights: boundary length or area as a weighted count of disagreeing neighbours."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

_MOST_WEIGHT = 255  # a pixel's weighted count of disagreeing neighbours is kept in one byte


@dataclass(frozen=True, eq=False)
class Stencil:
    """The 8 or 26 neighbours. A disagreeing pair adds `unit * weight` of length or area."""

    steps: np.ndarray  # (neighbours, ndim), each of -1, 0 or 1
    weights: np.ndarray  # (neighbours,) integers
    unit: float


@lru_cache(maxsize=64)
def stencil(spacing: tuple[float, ...]) -> Stencil:
    """Fit weights so that a flat boundary costs its size, as nearly as possible in every direction."""
    steps = np.array([step for step in product((-1, 0, 1), repeat=len(spacing)) if any(step)])
    normals = _directions(len(spacing))
    # Pairs that a unit of flat boundary cuts, per step; each pair is met from both of its ends.
    cuts = abs(normals @ (steps * spacing).T) / (2 * np.prod(spacing))
    # Mirror images share a weight.
    kinds, kind = np.unique(abs(steps), axis=0, return_inverse=True)
    weights = _nearest_to_ones(cuts @ np.eye(len(kinds))[kind])[kind]
    whole = np.rint(weights / weights.sum() * (_MOST_WEIGHT - len(steps) / 2)).astype(np.int64)
    return Stencil(steps, whole, float(1 / (cuts @ whole).mean()))


def _nearest_to_ones(columns: np.ndarray) -> np.ndarray:
    """Non-negative least squares, by trying each subset of the few columns. Importing SciPy's outlasts a run."""
    count, sizes = columns.shape[1], np.linalg.norm(columns, axis=0)
    used, scaled = np.array(list(product((0, 1), repeat=count)))[..., None], columns / sizes
    gram, sums = scaled.T @ scaled * used * used.mT + 1e-12 * np.eye(count), scaled.sum(0)
    weights = np.linalg.solve(gram, sums[:, None] * used)[..., 0]
    return weights[np.argmax(weights @ sums * (weights >= 0).all(1))] / sizes


def _directions(ndim: int) -> np.ndarray:
    """Unit vectors spread evenly, by a fixed sample that is symmetric in the axes."""
    points = np.random.default_rng(0).standard_normal((1000, ndim))
    points = np.concatenate([np.roll(points, shift, axis=1) for shift in range(ndim)])
    points = np.concatenate([points, points[:, ::-1]])
    return points / np.linalg.norm(points, axis=1, keepdims=True)
