"""Small truths, images and starts for the tests of `segment`."""

import numpy as np

METHODS = ["auto", "descent", "anneal"]


def ball(shape, radius, centre=None, spacing=1.0):
    centre = (np.array(shape) - 1) * spacing / 2 + 0.3 if centre is None else centre
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing - centre, axis=-1) < radius


def as_labels(mask):
    return (1 + mask).astype(np.uint8)


def noisy(truth, noise=0.3, seed=0):
    return truth + noise * np.random.default_rng(seed).standard_normal(truth.shape)


def costs_for(mask, margin=2.0):
    """Costs that favour region 2 on the mask, and region 1 elsewhere."""
    return margin * np.array([mask, ~mask], float)


def corner(shape):
    start = np.ones(shape, np.uint8)
    start[tuple(slice(2, n // 5) for n in shape)] = 2
    return start


def checker(shape, side=8):
    return as_labels((np.indices(shape) // side).sum(0) % 2)


def wrong(labels, truth):
    return np.mean(labels != truth)
