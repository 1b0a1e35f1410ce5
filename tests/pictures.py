"""Small images with a known truth."""

import numpy as np
from scipy import ndimage


def ball(shape, radius, spacing=1.0, centre=None):
    centre = (np.array(shape) - 1.4) / 2 if centre is None else np.asarray(centre)
    return np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing, axis=-1) < radius


def patches(shape, shares=(0.6, 0.4), size=8, seed=0):
    """Labels from 1 up, in smooth patches of which any two may touch."""
    rng = np.random.default_rng(seed)
    fields = np.array([ndimage.gaussian_filter(rng.standard_normal(shape), size, mode="wrap") for _ in shares])
    fields /= fields.std()
    for _ in range(30):
        found = np.bincount(fields.argmax(0).ravel(), minlength=len(shares)) / fields[0].size
        fields += (np.array(shares) - found).reshape(-1, *[1] * len(shape))
    return (1 + fields.argmax(0)).astype(np.uint8)


def noisy(signal, noise, seed=0, blur=0, grain=0):
    field = ndimage.gaussian_filter(np.random.default_rng([seed, 1]).standard_normal(np.shape(signal)), grain)
    return ndimage.gaussian_filter(np.asarray(signal, float), blur) + noise * field / field.std()


def error(labels, truth):
    return float(np.mean(labels != truth))
