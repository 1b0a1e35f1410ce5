"""Small runs, and the test of whether two results are the same."""

import numpy as np
from pictures import ball, noisy, patches

import stochseg as ss
from stochseg.core.geometry import Geometry


def disc(seed=0, noise=0.6):
    return noisy(ball((30, 34), 9), noise, seed)


def scan():
    """A blurred volume of three regions, with a mask and marks that name them 3, 7 and 300."""
    truth = patches((10, 14, 13), (0.4, 0.3, 0.3), 2.5)
    data = (1000 + 20 * noisy(truth, 0.15, blur=0.7)).astype(np.uint16)
    affine = [[0, 0, 0.5, -3], [0, 0.5, 0, 4], [1, 0, 0, 5], [0, 0, 0, 1]]
    image = ss.Image(data, (1, 0.5, 0.5), "µm", geometry=Geometry("nifti", affine, {"note": "<b>é"}))
    mask, seeds = ball(truth.shape, 8), np.zeros(truth.shape, int)
    for label, region in enumerate((3, 7, 300), 1):
        places = np.argwhere((truth == label) & mask)
        seeds[tuple(places[len(places) // 2])] = region
    return image, {"mask": mask, "seeds": seeds}


def assert_same_draws(one, other):
    np.testing.assert_array_equal(one.draws[:], other.draws[:], strict=True)
    assert repr(one.diagnostics) == repr(other.diagnostics)
    np.testing.assert_array_equal(one.measure("volume", one.ids[1]).draws, other.measure("volume", one.ids[1]).draws)
