"""From dozens of window statistics to the few combinations that stay the same across a region."""

from collections.abc import Iterable, Iterator

import numpy as np

from stochseg.features.coherence import whitening
from stochseg.features.texture.filters import Filters

_FACTORS = 4  # enough for five regions, and few enough for a palette to resolve
_LAG = 16  # shortest pixel sides; so far apart, windows share no pixels and agree only by lying in one region
_STEP = 2  # shortest pixel sides between the points at which statistics are kept, which a window bridges
_POOLING = 2.5  # a further blur for finding the factors, since regions show through noise only when it is pooled
_MOST_POINTS = 2**14  # behind a covariance
_FEWEST_LAGS = 8  # along the longest axis, which shortens the lag in a small image


def thinned(filters: Filters, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Window statistics at the points where they are kept."""
    return (each[_every(_strides(filters, _STEP))].copy() for each in images)


def steadiest(filters: Filters, statistics: Iterable[np.ndarray]) -> np.ndarray:
    """(*spatial, factors): the maximum autocorrelation factors of `thinned` images, at a lag beyond the window."""
    from scipy.ndimage import affine_transform

    shape = filters.known.shape
    steps = _strides(filters, _STEP)
    kept = np.stack(list(statistics), -1)
    if "factors" not in filters.learnt:
        gaps = np.where(filters.known[_every(steps)], 0, np.nan).astype(np.float32)[..., None]
        coarse = Filters(gaps, tuple(steps * filters.sides))
        pooled = np.stack([coarse.average(each, _POOLING / _STEP) for each in np.moveaxis(kept, -1, 0)], -1)
        lag = min(_LAG, (shape * filters.sides).max() / _FEWEST_LAGS)
        filters.learnt["factors"] = _steady_axes(pooled + gaps, -(-_strides(filters, lag) // steps))
    factors = np.moveaxis(kept @ filters.learnt["factors"].astype(np.float32), -1, 0)
    return np.stack([affine_transform(each, 1 / steps, 0, shape, order=1, mode="nearest") for each in factors], -1)


def _steady_axes(points: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """(statistics, factors) weights for (*spatial, statistics) points, with NaN in the gaps."""
    rows = _complete(points)
    pairs = [np.moveaxis(points, axis, 0) for axis in range(len(lags))]
    changes = np.concatenate([_complete(lines[lag:] - lines[:-lag]) for lines, lag in zip(pairs, lags, strict=True)])
    if len(changes) < 2 or not changes.any():
        raise ValueError(
            f"the texture can be compared at {len(changes)} pairs of places, and differs at none; "
            "give a larger image or mask, or leave features out"
        )
    axes = whitening(np.cov(rows.T))
    changes = changes @ axes
    return axes @ np.linalg.eigh(changes.T @ changes)[1][:, :_FACTORS]


def _complete(points: np.ndarray) -> np.ndarray:
    """An even sample of the points that lie in no gap, as rows."""
    where = np.flatnonzero(~np.isnan(points[..., 0]))
    return points[np.unravel_index(where[:: len(where) // _MOST_POINTS | 1], points.shape[:-1])].astype(float)


def _strides(filters: Filters, length: float) -> np.ndarray:
    return np.rint(length / filters.sides).astype(int).clip(1)


def _every(steps: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(None, None, step) for step in steps)
