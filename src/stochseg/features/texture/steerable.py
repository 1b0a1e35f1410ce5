"""Scale, orientation, contrast, residual and bias, after Chang and Fisher.

The pyramid is one of first and second Gaussian derivatives, kept at full size. These steer exactly: a window's energy
in the direction n is the quadratic form nᵀ T n, so the dominant direction is an eigenvector of T, in 2D and 3D alike.
"""

from itertools import combinations

import numpy as np

from stochseg.features.texture.filters import FAINT, SCALES, Filters, Learnt

PYRAMID_WINDOW = 3.0  # in shortest pixel sides; wide, since a dominant scale and direction need several periods


def steerable_pyramid(values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> np.ndarray:
    """Log scale, log contrast, residual, orientation (2 numbers in 2D, 5 in 3D), and the bias of each channel."""
    filters = Filters(values, spacing, learnt)
    channels = list(filters.channels())
    tensors = [_energy_tensor(filters, channels, scale) for scale in SCALES]
    energies = np.array([np.trace(tensor) for tensor in tensors]) + FAINT**2
    total = energies.sum(0)
    scale = np.tensordot(np.log(SCALES, dtype=np.float32), energies, 1) / total
    shares = sum(tensors) / total
    dominant = np.linalg.eigvalsh(np.moveaxis(shares, (0, 1), (-2, -1)))[..., -1].clip(1 / len(shares))
    # In 2D these go as the cosine and sine of twice the angle, so that 0° and 180° are one orientation.
    orientation = [shares[i, i] - shares[0, 0] for i in range(1, len(shares))]
    orientation += [2 * shares[pair] for pair in combinations(range(len(shares)), 2)]
    contrast, residual = np.log(total * dominant) / 2, 1 - dominant
    biases = [filters.average(channel, PYRAMID_WINDOW) for channel in channels]
    return np.stack([scale, contrast, residual, *orientation, *biases], -1)


def _energy_tensor(filters: Filters, channels: list[np.ndarray], scale: float) -> np.ndarray:
    """(axes, axes, *spatial). Odd and even filters both count, so that a stripe's energy does not ripple."""
    tensor = np.zeros((len(filters.axes),) * 2 + filters.known.shape, np.float32)
    for gradient, hessian in (filters.jet(channel, scale) for channel in channels):
        tensor += gradient[:, None] * gradient + np.einsum("ik...,kj...->ij...", hessian, hessian)
    for i, j in zip(*np.triu_indices(len(tensor)), strict=True):
        tensor[i, j] = tensor[j, i] = filters.average(tensor[i, j], PYRAMID_WINDOW)
    return tensor
