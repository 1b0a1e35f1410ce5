"""The searches find the minimum, and the faults of other contour tools stay away."""

import numpy as np
import pytest
from enumeration import CASES, all_labellings, tiny_distribution
from optimize.scenes import METHODS, as_labels, ball, checker, corner, costs_for, noisy, wrong

import stochseg as ss

SHAPE = (64, 64)
DISCS = as_labels(ball(SHAPE, 14, (42, 40)) | ball(SHAPE, 9, (14, 48)))


@pytest.fixture(scope="module")
def equal_means():
    return ss.Energy(np.random.default_rng(0).standard_normal(SHAPE) * DISCS**1.5, model="gaussian")


@pytest.mark.parametrize("method", ["auto", "anneal"])
@pytest.mark.parametrize("tiny", CASES, ids=str)
def test_tiny_lattices_give_the_enumerated_minimum(tiny, method):
    labellings, chances = tiny_distribution(tiny)
    assert np.array_equal(ss.segment(tiny.energy(), method=method, rng=0).labels, labellings[chances.argmax()])


@pytest.mark.parametrize("seed", range(3))
def test_so_do_they_with_fitted_parameters(seed):
    energy = ss.Energy(noisy(checker((3, 3), 2), 0.5, seed), model="means", smoothness=0.5)
    assert ss.segment(energy, rng=0).energy == pytest.approx(min(map(energy, all_labellings((3, 3), 2))), abs=1e-4)


def test_annealing_leaves_a_minimum_that_holds_descent(equal_means):
    descent, annealed = (ss.segment(equal_means, method=m, init=corner(SHAPE), rng=0) for m in ("descent", "anneal"))
    assert wrong(descent.labels, DISCS) > 0.15
    assert wrong(annealed.labels, DISCS) < 0.03
    assert annealed.energy < equal_means(DISCS)


def test_noise_alone_gets_further_than_descent():
    """The front lies in a ditch, two pixels from better ground."""
    radius = np.hypot(*(np.indices((48, 48)) - 23.5))
    costs = np.array([np.zeros((48, 48)), np.where((radius > 8) & (radius < 10) | (radius > 18), 1.0, -1.0)])
    energy, start = ss.Energy.from_costs(costs, smoothness=0.5), as_labels(radius < 8)
    assert ss.segment(energy, method="descent", init=start).measure("area", 2) < 220
    plain = ss.segment(energy, method="anneal", init=start, births=False, piecewise=False, rng=0)
    assert plain.measure("area", 2) > 700


def test_only_births_start_a_piece_far_away():
    near, far = ball(SHAPE, 6, (10, 10)), ball(SHAPE, 6, (52, 52))
    energy = ss.Energy.from_costs(costs_for(near | far), smoothness=1)
    for births in (False, True):
        found = ss.segment(energy, method="anneal", init=as_labels(near), births=births, rng=0)
        assert (found.labels[52, 52] == 2) == births


def test_the_default_gives_one_result_from_any_start(equal_means):
    first, *others = (ss.segment(equal_means, init=init, rng=0) for init in (None, corner(SHAPE), checker(SHAPE)))
    assert wrong(first.labels, DISCS) < 0.03
    assert all(np.array_equal(first.labels, other.labels) for other in others)


def test_the_default_takes_an_init_that_is_better_than_its_own():
    secret = as_labels(np.random.default_rng(0).random((12, 12)) < 0.5)
    energy = ss.Energy.from_costs(np.zeros((2, 12, 12)), smoothness=1, extra=lambda x: -1e4 * (x == secret).all())
    assert np.array_equal(ss.segment(energy, init=secret, patience=3, rng=0).labels, secret)


@pytest.mark.parametrize("method", METHODS)
def test_more_patience_changes_next_to_nothing(method, equal_means):
    start = as_labels(ball(SHAPE, 24, (34, 40)))
    usual, long = (ss.segment(equal_means, method=method, init=start, patience=n, rng=0) for n in (None, 300))
    assert len(long.history) > len(usual.history)
    assert wrong(usual.labels, long.labels) < 0.005


def test_descent_does_not_stop_while_a_slow_front_creeps_along_a_channel():
    """Each step changes a few pixels of the image, and a strong pull elsewhere keeps the steps short."""
    costs = np.zeros((2, 24, 160))
    costs[1], costs[1, 8:16] = 5.0, -0.6
    start = as_labels((costs[1] < 0) & (np.arange(160) < 10))
    found = ss.segment(ss.Energy.from_costs(costs, smoothness=1), method="descent", init=start)
    assert (found.labels[10:14] == 2).all()


@pytest.mark.parametrize("method", METHODS)
def test_labels_go_by_brightness_whatever_the_start(method):
    for seed, radius in enumerate((12, 30)):
        truth = as_labels(ball(SHAPE, radius))
        for start in (truth, 3 - truth):
            found = ss.segment(noisy(truth, seed=seed), method=method, init=start, patience=5, rng=seed)
            assert wrong(found.labels, truth) < 0.01


@pytest.mark.parametrize("method", METHODS)
def test_thin_tips_and_small_holes_stay(method):
    shape = ball(SHAPE, 14)
    shape[31, 40:60], shape[10:20, 30:32], shape[30:32, 30:32], shape[36, 26] = True, True, False, False
    truth = as_labels(shape)
    found = ss.segment(noisy(truth, 0.08), method=method, init=truth if method == "descent" else None, rng=0)
    assert np.array_equal(found.labels, truth)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(20, 20), (10, 10, 10), (1, 20), (1, 12, 12)])
@pytest.mark.parametrize("winner", [1, 2])
def test_a_contour_may_vanish_or_leave_by_the_border(method, shape, winner):
    energy = ss.Energy.from_costs(costs_for(np.full(shape, winner == 2)), smoothness=1)
    found = ss.segment(energy, method=method, init=as_labels(ball(shape, 4)), patience=10, rng=0)
    assert (found.labels == winner).all()
    assert np.isfinite(found.history).all()
    assert found.measure("fraction", 3 - winner) == 0


@pytest.mark.parametrize("method", METHODS)
def test_pure_noise_has_no_contour(method):
    image, start = noisy(np.ones((16, 16))), as_labels(ball((16, 16), 4))
    found = ss.segment(image, model="means", smoothness=3, method=method, init=start, rng=0)
    assert (found.labels == 1).all()
    assert found.contours(2) == []


@pytest.mark.parametrize("method", METHODS)
def test_without_smoothness_each_pixel_takes_its_cheapest_label(method):
    costs = np.array([np.zeros((24, 24)), np.cos(np.indices((24, 24)).sum(0) / 4 + 0.1)]) * 1e-3
    truth = as_labels(costs[1] < 0)
    found = ss.segment(ss.Energy.from_costs(costs, smoothness=0), method=method, init=np.roll(truth, 2, 0), rng=0)
    assert np.array_equal(found.labels, truth)
