"""Modes and suggested marks, on draws whose structure is known."""

import numpy as np
import pytest

import stochseg as ss
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.modes import find_modes
from stochseg.uncertainty.suggestion import suggest

LARGE, SMALL = np.s_[..., 5:15, 5:15], np.s_[..., 25:31, 25:31]


def stored(labellings, ids=(1, 2)):
    lattice = Lattice(labellings.shape[1:], [1] * (labellings.ndim - 1))
    draws = Draws(lattice, lattice.pad(labellings[0], np.uint8), np.array(ids), 1)
    for labels in labellings:
        draws.record(0, lattice.pad(labels, np.uint8))
    return draws


def with_patches(count, shape=(40, 40), large=0.2, small=0.4):
    """Two patches that each turn as one, and rows of pixels that toss their own coins."""
    rng, labellings = np.random.default_rng(0), np.ones((count, *shape), np.uint8)
    labellings[..., 36:, :] += rng.random(labellings[..., 36:, :].shape) < 0.5
    for patch, chance in ((LARGE, large), (SMALL, small)):
        labellings[patch][rng.random(count) < chance] = 2
    return labellings


@pytest.mark.parametrize("shape", [(40, 40), (1, 40, 40), (3, 40, 40), (150, 40)])
def test_the_mark_goes_to_the_patch_that_explains_most_and_not_to_the_highest_entropy(shape):
    labellings = with_patches(400, shape)
    suggestion, patch = suggest(stored(labellings)), np.zeros(shape, bool)
    patch[LARGE] = True
    assert patch[suggestion.position]
    variance = labellings.var(0)
    assert suggestion.gain == pytest.approx(variance[patch].sum() / variance.sum(), rel=0.1)


def test_draws_that_agree_have_one_mode_and_need_no_mark():
    draws = stored(np.ones((10, 8, 8), np.uint8))
    assert suggest(draws) is None
    assert [mode.share for mode in find_modes(draws, 6)] == [1]


def test_two_independent_patches_make_four_modes():
    labellings = with_patches(300)
    modes = find_modes(stored(labellings, ids=(3, 7)), 6)
    assert len(modes) == 4
    for mode in modes:
        alike = ((labellings[:, [9, 27], [9, 27]] == 2) == (mode.labels[[9, 27], [9, 27]] == 7)).all(1)
        assert np.array_equal(mode.draws, np.flatnonzero(alike))
        assert mode.share == pytest.approx(alike.mean())
    assert [mode.share for mode in modes] == sorted((mode.share for mode in modes), reverse=True)


def test_a_limit_keeps_the_cut_that_matters_most():
    first, second = find_modes(stored(with_patches(300)), 2)
    assert (first.labels[9, 9], second.labels[9, 9]) == (1, 2)


@pytest.mark.parametrize("count", [1, 9, 40, 700])
def test_independent_pixels_are_one_mode(count):
    assert len(find_modes(stored(with_patches(count, (150, 40), 0, 0)), 6)) == 1


def test_an_outline_that_drifts_is_one_mode():
    radii = np.random.default_rng(0).uniform(8, 18, (300, 1, 1))
    assert len(find_modes(stored(1 + (np.hypot(*(np.indices((40, 40)) - 19.7)) < radii)), 6)) == 1


def test_a_sampled_patch_in_doubt_is_a_mode_and_a_mark_there_settles_it():
    costs = np.zeros((2, 24, 24))
    costs[1] = 6.0
    costs[1, 2:8, 2:20], costs[1, 14:18, 10:14] = -6.0, 0.0
    without, patch = 1 + (costs[1] < 0), costs[1] == 0
    flat = ss.Energy.from_costs(costs, smoothness=1.0)
    costs[1][patch] = (flat(without) - flat(without + patch)) / patch.sum() + 0.2
    post = ss.sample(ss.Energy.from_costs(costs, smoothness=1.0), draws=100, thin=200, rng=0)
    assert sorted(mode.labels[15, 11] for mode in post.modes()) == [1, 2]
    assert len(post.plot_modes().axes) == 2

    suggestion, seeds = post.suggest_mark(), np.zeros((24, 24), int)
    assert patch[suggestion.position]
    seeds[0, 0], seeds[suggestion.position] = 1, 2
    marked = ss.sample(ss.Energy.from_costs(costs, smoothness=1.0, seeds=seeds), draws=100, thin=200, rng=0)
    assert len(marked.modes()) == 1
    with pytest.raises(ValueError, match="most is 0"):
        post.modes(0)
