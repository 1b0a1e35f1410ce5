"""Local thickness against shapes whose thickness is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball, noisy

import stochseg as ss
from stochseg.measure.thickness import local_thickness

SPACINGS = [(1.0, 1.0), (1.0, 2.0), (1.0, 1.0, 1.0), (2.0, 1.0, 1.0)]


@given(st.sampled_from(SPACINGS), st.floats(7, 16), st.booleans(), st.integers(0, 99))
def test_balls_and_slabs_at_any_place_and_angle(spacing, diameter, is_ball, seed):
    rng, sides = np.random.default_rng(seed), np.array(spacing)
    places = np.moveaxis(np.indices((32 / sides).astype(int)), 0, -1) * sides - rng.uniform(15, 17, len(sides))
    normal, away = rng.normal(size=len(sides)), np.linalg.norm(places, axis=-1)
    members = (away if is_ball else abs(places @ normal) / np.linalg.norm(normal)) < diameter / 2
    found = local_thickness(members, ~members, sides)[members & (away < 9)]
    assert found.mean() == pytest.approx(diameter, abs=1.2 * sides.max())


def test_the_corners_of_a_square_are_thinner():
    """The pixels beyond a ball of radius r make up (4 - pi) r², so the mean is 1 - (4 - pi) / 12 of the side."""
    members = np.pad(np.ones((60, 60), bool), 3)
    found = local_thickness(members, ~members, np.ones(2))[members]
    assert found.max() == pytest.approx(60, abs=0.1)
    assert found.mean() == pytest.approx(60 * (1 - (4 - np.pi) / 12), rel=0.02)


@pytest.mark.parametrize(("shape", "spacing"), [((64, 96), (0.5, 0.5)), ((16, 32, 48), (2.0, 1.0, 1.0))])
def test_the_intervals_hold_the_sizes_of_two_pores(shape, spacing):
    middle = np.array(shape[:-1]) / 2 - 0.3
    pores = [ball(shape, radius, spacing, (*middle, x / spacing[-1])) for radius, x in ((5, 9), (11, 32))]
    share = pores[0].sum() / np.sum(pores)
    post = ss.sample(ss.Image(noisy(pores[0] | pores[1], 0.4), spacing, "um"), rng=0)
    mean, sizes = post.measure("thickness", 2), post.measure("thickness", 2, percentile=[5, 60])
    for found, truth in (mean, 22 - 12 * share), (sizes, np.array([10, 22])):
        low, high = found.interval(0.99)
        assert np.all((low < truth) & (truth < high) & (high - low < 7 * max(spacing))) and found.unit == "um"
    shares = post.measure("thickness_distribution", 2, bins=[0, 15, np.inf])
    assert shares.mean == pytest.approx([share, 1 - share], abs=0.02)


def test_tiles_see_balls_that_cross_their_sides(tmp_path):
    image = np.zeros((150, 170))
    image[:, 20:27], image[ball(image.shape, 45, (1, 1), (80, 100))] = 1, 1
    whole, tiled = ss.segment(image), ss.segment(image, output=tmp_path, tile=48)
    assert tiled.measure("thickness", 2) == pytest.approx(whole.measure("thickness", 2), rel=1e-6)
    assert tiled.measure("thickness", 2, percentile=[5, 90]) == pytest.approx([7, 90], abs=1.2)
