"""Redistancing gives distances, and leaves the front where it is."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from levelset.shapes import ball, crossings

from stochseg.levelset import Front, grid, marching


def redistanced(phi, times):
    front = Front(phi)
    for _ in range(times):
        front.redistance()
    return front.phi


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize(("shape", "spacing"), [((64, 64), (1, 1)), ((48, 48, 96), (1, 1, 0.5))])
def test_a_warped_function_becomes_the_clipped_distance(shape, spacing, scale):
    distance = ball(16, shape, spacing)
    front = Front(scale * np.expm1(distance / 30), spacing)
    assert np.abs(front.phi - distance.clip(-5, 5)).max() < 0.1
    assert np.array_equal(front.band, np.flatnonzero(np.abs(front.phi) < 5))


@pytest.mark.parametrize("shape", [(32, 32), (32, 32, 32)])
def test_the_front_stays_put(shape):
    start = ball(9, shape)
    assert np.abs(crossings(redistanced(start, 30)) - crossings(start)).max() < 1e-3


def thin_shapes():
    y, x = np.indices((32, 32)) - 15.9
    return {
        "line": 0.4 - np.abs(y),
        "diagonal": 0.3 - np.abs(y - x + 0.1) / np.sqrt(2),
        "tip": x * np.sin(0.1) - np.abs(y) * np.cos(0.1),
        "hole": np.hypot(y, x) - 0.6,
    }


@pytest.mark.parametrize("name", thin_shapes())
def test_thin_shapes_keep_their_width(name):
    start = thin_shapes()[name]
    assert np.abs(crossings(redistanced(start, 100)) - crossings(start)).max() < 0.02


def test_a_mask_has_its_front_halfway_between_pixels():
    mask = np.indices((20, 8))[0] < 10
    assert np.allclose(Front(mask).phi[5:15, 3], 4.5 - np.arange(10))


@settings(deadline=None, derandomize=True, max_examples=60)
@given(arrays(float, array_shapes(min_dims=2, max_dims=3, max_side=9), elements=st.floats(-1e6, 1e6, width=32)))
def test_no_pixel_of_any_function_changes_side(phi):
    result = redistanced(phi, 2)
    assert np.array_equal(result > 0, phi > 0)
    assert np.abs(result).max() <= 5


def test_work_cut_into_many_calls_gives_the_same_result(monkeypatch):
    def moved():
        front = Front(ball(12))
        front.advance(4, speed=1, curvature=0.5)
        return front.phi

    whole = moved()
    monkeypatch.setattr(grid, "PIXELS_PER_CALL", 37)
    monkeypatch.setattr(marching, "PIXELS_PER_CALL", 37)
    assert np.allclose(moved(), whole, atol=1e-9)
