"""Cuts, numbers, marks and a box are drawn where they lie, and the background is left untinted."""

import numpy as np
from PIL import ImageColor
from reported import halves, layers_of, page_of, stated, words

import stochseg as ss
from stochseg.plots.colours import MARKS
from stochseg.report import render

Y, X = np.indices((40, 60))
PAIR = (np.hypot(Y - 20, X - 20) < 11) | (np.hypot(Y - 20, X - 40) < 11)


def where(page, ink):
    """The places of this colour in the overlay, in the image's pixels."""
    layer = layers_of(page, "regions")[0]
    return np.argwhere((layer == (*ImageColor.getrgb(ink), 255)).all(-1)) * 40 / len(layer)


def test_a_cut_is_drawn_at_the_neck_and_the_objects_are_tabled():
    post = ss.sample(np.random.default_rng(0).normal(PAIR, 0.3), draws=4, rng=0)
    page = render(post, name="", settings={}, objects={2: post.objects(2, split=True)})
    white = where(page, "white")
    cut = white[abs(white[:, 1] - 30.5) < 3]
    assert np.ptp(cut[:, 0]) > 6 and {int(x // 30) for x in white[abs(white[:, 1] - 30.5) > 5, 1]} == {0, 1}
    assert "The 2 objects of region 2" in words(page) and not len(where(page_of(post), "white"))
    assert "Size of region 2" in words(page, "budget")


def test_a_box_and_marks_are_drawn():
    result, seeds = stated(halves((40, 60))), (Y == 5) & (X < 9)
    assert np.allclose(np.ptp(where(page_of(result, box="10:30,20:45"), MARKS), axis=0), (20, 25), atol=0.2)
    assert np.allclose(where(page_of(result, seeds=seeds), MARKS).max(0), (6, 9), atol=0.2)


def test_the_background_is_not_tinted():
    for background in (1, 2):
        layer = layers_of(page_of(stated(halves(), background_label=background)), "regions")[0]
        assert [layer[50, column, 3] == 0 for column in (50, -50)] == [background == 1, background == 2]
