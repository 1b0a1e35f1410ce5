"""Images whose regions differ only in pattern, which takes learning, and strokes on them."""

import numpy as np
from pictures import patches
from scipy.ndimage import gaussian_filter


def textured(seed, shape=(64, 64), shares=(0.65, 0.35)):
    """Grain of a width for each region, all with the same mean and variance; and the regions, from 1 up."""
    truth, rng = patches(shape, shares, min(shape) / 7, seed), np.random.default_rng(seed)
    grains = [gaussian_filter(rng.standard_normal(shape), width) for width in (0, 1.5, 0.7)[: len(shares)]]
    return np.choose(truth - 1, [grain / grain.std() for grain in grains]), truth


def strokes(truth, seed=0, count=6):
    """As many short lines in each region, however large it is."""
    marks, rng = np.zeros_like(truth), np.random.default_rng(seed)
    for region in np.unique(truth):
        for *row, column in rng.choice(np.argwhere(truth == region), count):
            line = (*row, slice(column, column + 12))
            marks[line][truth[line] == region] = region
    return marks
