"""The level-set methods, as a user runs them."""

import numpy as np
import pytest
from enumeration import Tiny, distribution, indicators

import stochseg as ss
from stochseg.mcmc.moves.levelsets import BiasedWholeImage, UnbiasedWholeImage


def costs_of(truth, noise):
    image = truth + noise * np.random.default_rng(0).standard_normal(truth.shape)
    return np.array([(image - mean) ** 2 / (2 * noise**2) for mean in np.unique(truth)])


def radius(*shape):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) / 2, axis=-1)


def test_the_bias_places_an_outline_in_far_fewer_whole_image_proposals():
    truth = 1 + (radius(96, 96) < 35)
    problem = ss.Energy.from_costs(costs_of(truth, 0.7), smoothness=1.7)
    energy = problem.fit.energy

    def wrong_after(proposals, make_move):
        state, move = energy.state(problem.flat(1 + (radius(96, 96) < 15), "init")), make_move(energy)
        move.is_warming_up, move.opening_steps = True, proposals
        move.run(state, 1, np.random.default_rng(0))
        return (energy.lattice.crop(state.labels) != truth).mean()

    assert wrong_after(100, BiasedWholeImage) < 0.015 < wrong_after(1000, UnbiasedWholeImage)
    assert wrong_after(30_000, UnbiasedWholeImage) < 0.015


@pytest.mark.parametrize("method", ["bfps", "gimh"])
def test_a_disc_becomes_a_ring(method):
    distance = radius(64, 64)
    truth = 1 + ((distance > 9) & (distance < 25))
    energy = ss.Energy.from_costs(costs_of(truth, 0.7), smoothness=1.7)
    post = ss.sample(energy, method=method, init=1 + (distance < 15), chains=2, draws=10, rng=0, workers=1)
    assert max((draw != truth).mean() for draw in post.draws) < 0.04  # the hole is 0.06 of the image


@pytest.mark.parametrize("method", ["bfps", "gimh"])
def test_three_regions_grow_in_a_volume_that_starts_with_one(method):
    distance = radius(20, 20, 20)
    truth = 1 + (distance < 9) + (distance < 5).astype(int)
    energy = ss.Energy.from_costs(costs_of(truth, 0.3), smoothness=0.7)
    post = ss.sample(energy, method=method, init=np.ones_like(truth), chains=1, draws=10, rng=0)
    assert (post.labels != truth).mean() < 0.02


@pytest.mark.parametrize("method", ["bfps", "gimh"])
def test_an_extra_term_is_sampled_exactly(method):
    energy = Tiny((3, 3)).energy(extra=lambda labels: 2.0 * (labels[0, 0] == labels[2, 2]))
    labellings, chances = distribution(energy)
    post = ss.sample(energy, method=method, chains=1, draws=1500, rng=0)
    agreement = chances @ (labellings[:, 0, 0] == labellings[:, 2, 2])
    assert post.measure(lambda labels: labels[0, 0] == labels[2, 2]).mean == pytest.approx(agreement, abs=0.05)
    exact = np.tensordot(chances, indicators(labellings, 2), 1)
    assert abs(post.probability[1] - exact[..., 1]).max() < 0.06


@pytest.mark.parametrize("method", ["bfps", "gimh"])
def test_the_result_does_not_depend_on_the_workers(method):
    energy = ss.Energy.from_costs(costs_of(1 + (radius(24, 24) < 8), 1.0), smoothness=1.0)
    one, two = (ss.sample(energy, method=method, draws=5, rng=3, workers=workers).draws for workers in (1, 2))
    assert np.array_equal(one[:], two[:])


@pytest.mark.parametrize("method", ["bfps", "gimh"])
def test_warm_up_keeps_a_faint_object_among_specks(method):
    truth = 1 + (radius(32, 32, 32) < 10)
    image = truth + np.random.default_rng(0).standard_normal(truth.shape)
    energy = ss.Energy(image, model="means", smoothness=0.65, temperature=1.7)
    post = ss.sample(energy, method=method, init=truth, chains=1, draws=1, rng=0)
    assert min((draw[truth == 2] == 2).mean() for draw in post.draws) > 0.7
