"""Directions in feature space along which neighbouring pixels agree: signal, as opposed to noise."""

import numpy as np

_PAIRS = 20_000  # neighbours sampled along each axis


def whitening(covariance: np.ndarray) -> np.ndarray:
    """A (channels, rank) matrix to unit covariance. It drops channels that are constant or repeat others."""
    scale = np.sqrt(np.diag(covariance).clip(0))
    scale[scale == 0] = np.inf
    variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    kept = variances > 1e-7 * variances[-1]
    return axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]


def coherent_axes(values: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maximum autocorrelation factors of (*spatial, channels) values, in which NaN marks a gap.

    Returns a whitening matrix, and for each of its columns the correlation between neighbours, highest first.
    """
    axes = whitening(covariance)
    steps = np.concatenate([_differences(values, axis) for axis in range(values.ndim - 1)]) @ axes
    steps = steps[~np.isnan(steps).any(1)]
    if not len(steps):
        return axes, np.zeros(axes.shape[1])
    roughness, turn = np.linalg.eigh(steps.T @ steps / (2 * len(steps)))
    return axes @ turn, 1 - roughness


def _differences(values: np.ndarray, axis: int) -> np.ndarray:
    lines = np.moveaxis(values, axis, 0)
    step = max(1, lines[1:, ..., 0].size // _PAIRS)
    return (lines[1::step] - lines[:-1:step]).reshape(-1, values.shape[-1])
