"""What an optimiser needs of a front: large moves, flips, and undoing."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from levelset.shapes import ball, radius

from stochseg.levelset import Front, NoiseSources


def test_a_move_outlasts_a_change_of_band():
    front = Front(ball(15))
    front.advance(8, speed=lambda band: np.ones(band.size), noise=np.ones(front.phi.shape))
    assert radius(front.phi.copy()) == pytest.approx(24, abs=0.05)


def test_the_band_does_not_grow_with_the_image():
    assert Front(ball(15, (512, 512))).band.size == pytest.approx(np.pi * (20**2 - 10**2), rel=0.02)


def test_opposed_speeds_hold_the_front_at_their_edge():
    target = ball(14) > 0
    front = Front(ball(6) > 0)
    front.advance(100, speed=np.where(target, 1, -1))
    assert np.array_equal(front.phi > 0, target)


def test_curvature_removes_a_lone_pixel_and_spares_a_straight_line():
    line = np.indices((24, 24))[0] == 6
    speckled = line.copy()
    speckled[18, 12] = True
    front = Front(speckled)
    front.advance(5, curvature=1)
    assert np.array_equal(front.phi > 0, line)


def test_flipped_pixels_start_a_piece_that_grows():
    front = Front(np.zeros((64, 64), bool))
    front.flip(np.flatnonzero(ball(4) > 0))
    front.advance(10, speed=1)
    assert radius(front.phi.copy()) == pytest.approx(14, abs=0.3)


def test_rollback_needs_a_checkpoint():
    with pytest.raises(RuntimeError, match="checkpoint"):
        Front(ball(15)).rollback()


@settings(deadline=None, derandomize=True, max_examples=40)
@given(
    shape=st.sampled_from([(40, 33), (1, 30), (14, 16, 15)]),
    speeds=st.lists(st.floats(-12, 12), min_size=1, max_size=3),
    seed=st.integers(0, 1000),
    redistance=st.booleans(),
)
def test_moves_and_flips_are_undone_exactly(shape, speeds, seed, redistance):
    rng = np.random.default_rng(seed)
    front = Front(ball(6, shape), redistance=redistance)
    sources = NoiseSources(front.grid, 5)
    front.advance(0, noise=sources.draw(rng))
    untouched = copy.deepcopy(front)
    front.checkpoint()
    for speed in speeds:
        front.flip(rng.integers(front.phi.size, size=2))
        front.advance(1, speed=speed, curvature=0.2, noise=sources.draw(rng))
    front.rollback()
    assert np.array_equal(front.phi, untouched.phi)
    for each in (front, untouched):
        each.advance(2, speed=1)
    assert np.array_equal(front.phi, untouched.phi)
