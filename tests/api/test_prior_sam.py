"""prior="sam". All but the refusals need the `deep` extra, and the first run downloads the network."""

from importlib.util import find_spec

import numpy as np
import pytest

import stochseg as ss

ROWS, COLUMNS = np.indices((90, 200))
LEFT, RIGHT = np.hypot(ROWS - 30, COLUMNS - 50) < 20, (abs(ROWS - 60) < 15) & (abs(COLUMNS - 150) < 25)
# Each object has two colours, one of which is the other object's too.
COLOURS = np.array([[60, 120, 90], [200, 70, 60], [210, 110, 60]])[(LEFT | RIGHT) * (1 + ROWS // 6 % 2)]
IMAGE = COLOURS + np.random.default_rng(0).normal(0, 5, COLOURS.shape)

deep = pytest.mark.skipif(find_spec("transformers") is None, reason="needs the deep extra")


@deep
def test_a_loose_box_on_a_gray_image_with_a_gap():
    gray = IMAGE[..., 0].copy()
    gray[80:, :20] = np.nan
    posterior = ss.sample(gray, box=np.s_[2:70, 15:100], prior="sam", rng=0, workers=1)
    assert ((posterior.labels == 2) != LEFT).sum() < 0.03 * LEFT.sum()


@deep
def test_one_click_for_each_object():
    seeds = np.zeros(LEFT.shape, int)
    seeds[80, 20], seeds[30, [44, 56]], seeds[[55, 62], 150] = 1, 2, 5
    seeds[38, 50] = 2
    labels = ss.segment(IMAGE, channel_axis=-1, seeds=seeds, prior="sam", rng=0, workers=1).labels
    assert (labels != 1 + LEFT + 4 * RIGHT).sum() < 0.05 * (LEFT | RIGHT).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel_axis": -1}, "give a box, or seeds"),
        ({"channel_axis": -1, "seeds": LEFT}, "give a box, or seeds"),
        ({"spacing": 1, "box": np.s_[5:50, 5:50, :]}, "for 2D images"),
    ],
)
def test_it_needs_an_object_in_a_flat_image(options, message):
    with pytest.raises(ValueError, match=message):
        ss.Energy(IMAGE, prior="sam", **options)
