"""Small images for runs in tiles."""

import numpy as np
from scipy import ndimage

QUICK = {"rng": 0, "draws": 8, "chains": 2, "halo": 8}


def blobs(shape, size=4, share=0.35, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), size)
    return np.uint8(1) + (field > np.quantile(field, 1 - share))


def seen(truth, noise=0.5, blur=0, seed=1):
    return ndimage.gaussian_filter(truth.astype(float), blur) + np.random.default_rng(seed).normal(
        0, noise, truth.shape
    )


def records(path):
    """Each finished tile, and when it was written."""
    return {each.name: each.stat().st_mtime_ns for each in (path / "tiles").glob("[0-9]*.npz")}


def same(first, second):
    return np.array_equal(np.asarray(first), np.asarray(second))
