"""The background of scenes in which anybody would name it."""

import numpy as np
import pytest
from pictures import ball
from scipy import ndimage

from stochseg.fitting.background import background_region

SHAPE = (120, 120)
FIELD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 3)
DISCS = np.any([ball(SHAPE, 12, (1, 1), (y, x)) for y in (20, 60, 100) for x in (20, 60, 100)], axis=0)


def phases(*quantiles):
    return 1 + np.digitize(FIELD, np.quantile(FIELD, quantiles))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (1 + DISCS, 1),
        (2 - DISCS, 2),
        (2 - DISCS[None], 2),
        (1 + ball(SHAPE, 58), 1),  # larger than its background
        (phases(0.2) * ball(SHAPE, 50), 2),  # pores in a core
        (phases(0.1, 0.9), 2),
        (phases(0.4), 1),
        (phases(0.6), 1),
        (phases(0.15, 0.55), 1),
    ],
)
def test_the_background_is_what_surrounds_the_rest(labels, expected):
    assert background_region(labels, labels.max()) == expected
