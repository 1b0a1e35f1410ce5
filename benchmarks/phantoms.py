"""Truths with labels from 1 up, and instruments that degrade them. The contrast between regions is 1."""

import numpy as np
from scipy import ndimage, signal, spatial


def _field(rng, shape, size, spacing=1):
    values = ndimage.gaussian_filter(rng.standard_normal(shape), np.divide(size, spacing), mode="wrap")
    return values / values.std()


def blobs(rng, shape, size=14, share=0.38, spacing=1):
    values = _field(rng, shape, size, spacing)
    return np.uint8(1) + (values > np.quantile(values, 1 - share))


def three_phases(rng, shape, size=6, spacing=1):
    """Any two of them touch."""
    return (1 + np.argmax([_field(rng, shape, size, spacing) + lead for lead in (0.7, 0.2, -0.3)], 0)).astype(np.uint8)


def specks(rng, shape, radii=(3, 5), count=60):
    truth, points = np.ones(shape, np.uint8), np.moveaxis(np.indices(shape), 0, -1)
    for _ in range(count):
        truth[np.linalg.norm(points - rng.uniform(0, shape), axis=-1) < rng.uniform(*radii)] = 2
    return truth


def fibres(rng, shape, width=4):
    values = _field(rng, shape, 14)
    return np.uint8(1) + (abs(values) < width / 2 * np.hypot(*np.gradient(values)))


def _tiles(rng, shape, count):
    return spatial.KDTree(rng.uniform(0, shape, (count, len(shape)))).query(np.moveaxis(np.indices(shape), 0, -1), 2)


def polygons(rng, shape):
    return (1 + _tiles(rng, shape, 40)[1][..., 0] % 2).astype(np.uint8)


def cracks(rng, shape):
    """Dark, and about three pixels wide."""
    return np.uint8(1) + (np.diff(_tiles(rng, shape, 14)[0])[..., 0] > 2.5)


def gaussian(rng, truth, noise, blur=0, grain=0, spacing=1):
    """A Gaussian blur, and then noise that is correlated over `grain` pixels."""
    return ndimage.gaussian_filter(truth.astype(float), np.divide(blur, spacing)) + noise * _field(
        rng, truth.shape, grain
    )


def optics(rng, truth, noise, profile):
    """A point spread that is this function of the distance."""
    spread = profile(np.hypot(*np.indices((31, 31)) - 15.0))
    seen = signal.fftconvolve(np.pad(truth.astype(float), 15, "reflect"), spread / spread.sum(), "valid")
    return seen + rng.normal(0, noise, truth.shape)


def photons(rng, truth, dark, bright, blur=0):
    return rng.poisson(dark + (bright - dark) * ndimage.gaussian_filter(truth - 1.0, blur))


def magnitude(rng, truth, noise):
    """Rician noise, as in MRI."""
    return np.hypot(gaussian(rng, truth, noise, blur=0.8) - 0.7, rng.normal(0, noise, truth.shape))


def shaded(rng, truth, noise, blur):
    """Light that falls off by 40% from the middle to the corners."""
    squares = sum(axis**2 for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in truth.shape), indexing="ij"))
    return gaussian(rng, truth, 0, blur) * (1.2 - 0.24 * squares) + rng.normal(0, noise, truth.shape)
