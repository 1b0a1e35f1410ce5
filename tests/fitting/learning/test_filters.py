"""The filters against closed forms, and the networks against Bayes's rule."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stochseg.fitting.learning import inputs
from stochseg.fitting.learning.blocks import Block
from stochseg.fitting.learning.filters import enlarged, filter_responses
from stochseg.fitting.learning.inputs import at_pixels, mapped
from stochseg.fitting.learning.network import Networks, Rows, Schedule, softmax, trained


@pytest.mark.parametrize(("shape", "sides"), [((161, 161), (1.0, 1.0)), ((33, 81, 81), (2.5, 1.0, 1.0))])
def test_derivatives_of_a_quadratic_at_every_scale(shape, sides):
    middle = tuple(length // 2 for length in shape)
    first, second, *_ = ((at - half) * side for at, half, side in zip(np.indices(shape), middle, sides, strict=True))
    image = (0.01 * first * first + 0.02 * first * second + 0.3 * first).astype(np.float32)
    fine, coarse = filter_responses(image[None], sides)
    values = np.concatenate([fine.values, enlarged(coarse.values, shape)])
    levels, kinds = fine.levels + coarse.levels, fine.kinds + coarse.kinds
    hessian = np.zeros((len(shape),) * 2)
    hessian[:2, :2] = [[0.02, 0.02], [0.02, 0]]
    rest = np.linalg.norm(hessian - 0.02 / len(shape) * np.eye(len(shape)))
    for level in set(levels):
        found = values[:, *middle][(np.array(levels) == level) & (np.array(kinds) == "shape")]
        assert found == pytest.approx([0.3 * 2**level, *np.multiply([0.02, rest, 0.02], 4**level)], rel=0.03)


def test_turning_an_image_turns_its_features():
    image = np.random.default_rng(0).standard_normal((2, 33, 49), np.float32)
    for turned, own in zip(
        *(filter_responses(each, (1.0, 1.0)) for each in (np.rot90(image, axes=(1, 2)), image)), strict=True
    ):
        np.testing.assert_allclose(turned.values, np.rot90(own.values, axes=(1, 2)), atol=1e-3)


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from([1, 2])), min_size=2, max_size=3))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_enlarging_restores_a_ramp(axes):
    shape, steps = zip(*axes, strict=True)
    out = enlarged(np.indices(shape, np.float32).sum(0)[None, *(slice(None, None, step) for step in steps)], shape)
    last = [(length - 1) // step * step for length, step in axes]
    np.testing.assert_array_equal(out[0], sum(map(np.minimum, np.indices(shape), last)))


def _schedule(steps):
    return Schedule(steps, 256, 0.0, *np.zeros((3, 1)))


def test_networks_learn_the_posterior_of_two_gaussians():
    rng = np.random.default_rng(0)
    regions = (rng.random(20_000) < 0.25).astype(int)
    features = (100 + 10 * rng.normal(2.0 * regions, 1)).astype(np.float32)[:, None]
    networks = trained(Rows(features, regions, np.full(20_000, 5e-5), np.full(20_000, -1)), 2, 3, _schedule(200), rng)
    x = np.linspace(-1, 3, 1500, dtype=np.float32)
    wanted = 1 / (1 + 3 * np.exp(2 - 2 * x))
    assert softmax(networks.log_odds([100 + 10 * x[None]]))[1] == pytest.approx(wanted, abs=0.04)


def test_a_member_never_sees_its_own_fold():
    folds = np.arange(200) % 2
    features = np.linspace(-1, 1, 200, dtype=np.float32)[:, None]
    regions = (features[:, 0] > 0) ^ folds  # the folds contradict each other
    networks = trained(
        Rows(features, regions, np.full(200, 0.005), folds), 2, 2, _schedule(50), np.random.default_rng(0)
    )
    assert np.mean(networks.log_odds([features.T], folds).argmax(0) == regions) < 0.05


@given(st.lists(st.tuples(st.integers(1, 13), st.sampled_from([1.0, 3.0])), min_size=1, max_size=2), st.integers(1, 13))
@settings(max_examples=25, derandomize=True, deadline=None)
def test_a_map_made_in_slabs_sees_the_features_that_training_did(axes, width):
    shape, sides = zip(*axes, (width, 1.0), strict=True)
    rng = np.random.default_rng(0)
    block = Block(rng.standard_normal((1, *shape), np.float32), sides, (), ())
    responses = filter_responses(block.values, sides)
    features = at_pixels(responses, block, np.arange(block.values.size))
    layer = rng.standard_normal((2, 2, len(features) + 1), np.float32)
    networks = Networks(*np.ones((2, len(features)), np.float32), (layer,))
    with patch.object(inputs, "_SLAB", 30):
        found = mapped(networks, responses, block, is_rough=False)
    np.testing.assert_allclose(found.reshape(2, -1), networks.log_odds([features]), atol=1e-4)
