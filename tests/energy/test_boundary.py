"""The boundary term against geometry, and the local form against the whole."""

import numpy as np
import pytest
from enumeration import compiled
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball
from scipy.optimize import nnls

import stochseg as ss
from stochseg.energy.crofton import _directions, _nearest_to_ones, stencil
from stochseg.energy.flips import Index, apply_flip, flip_cost


def boundary(inside, spacing=None, smoothness=1.0, **options):
    costs = np.zeros((2, *inside.shape))
    return ss.Energy.from_costs(costs, smoothness=smoothness, spacing=spacing, **options)(1 + inside)


@pytest.mark.parametrize("spacing", [(1, 1), (2, 1), (0.3, 0.3)])
def test_a_disc_costs_its_circumference_in_shortest_sides(spacing):
    inside = ball((130, 130), 60, np.divide(spacing, min(spacing)))
    assert boundary(inside, spacing) == pytest.approx(2 * np.pi * 60, rel=0.03)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 1, 1), (1, 4, 1)])
def test_a_ball_costs_its_area(spacing):
    assert boundary(ball((64, 64, 64), 28, spacing), spacing) == pytest.approx(4 * np.pi * 28**2, rel=0.03)


def test_a_lone_pixel_costs_far_more_than_its_length():
    assert boundary(ball((9, 9), 0.5, centre=(4, 4))) > 1.5 * 4


def test_the_border_and_the_mask_are_no_boundary():
    assert boundary(np.ones((12, 12), bool), mask=ball((12, 12), 5)) == 0


def test_one_slice_of_a_volume_is_an_image():
    inside = ball((30, 30), 9)
    assert boundary(inside[:, None], (1, 7, 1)) == boundary(inside)


@given(st.integers(0, 1000), st.floats(0, 5))
def test_smoothness_scales_the_whole_term_in_any_orientation(seed, smoothness):
    inside = np.random.default_rng(seed).random((5, 7)) < 0.5
    assert boundary(inside.T[::-1], smoothness=smoothness) == pytest.approx(smoothness * boundary(inside), 1e-5, 1e-6)


@given(st.integers(0, 1000), st.sampled_from([(4, 5), (1, 6), (3, 2, 4)]), st.integers(2, 4))
def test_a_flip_costs_the_difference_of_two_energies(seed, shape, regions):
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < 0.8
    mask.flat[0] = True
    options = {"mask": mask, "edges": rng.random(shape), "spacing": rng.uniform(1, 3, len(shape)), "temperature": 1.7}
    energy = ss.Energy.from_costs(rng.normal(size=(regions, *shape)), smoothness=0.8, **options)
    bound = energy.fit.energy
    state = bound.state(energy.flat(rng.integers(1, regions + 1, shape), "labels"))
    for x in map(Index, rng.choice(np.flatnonzero(bound.inside), 5)):
        new, before = np.uint8(state.labels[x] % regions + 1), energy(bound.lattice.crop(state.labels))
        cost, _ = compiled(flip_cost)(bound.terms, state, x, new)
        assert compiled(apply_flip)(bound.terms, state, x, new) == pytest.approx(cost, abs=1e-4)
        assert cost == pytest.approx(energy(bound.lattice.crop(state.labels)) - before, abs=1e-4)


@given(st.integers(0, 1000), st.floats(0.2, 5))
def test_without_smoothness_the_energy_is_the_sum_of_the_costs(seed, temperature):
    rng = np.random.default_rng(seed)
    costs, labels = 1e6 + rng.normal(size=(3, 4, 5)), rng.integers(1, 4, (4, 5))
    expected = np.take_along_axis(costs, labels[None] - 1, 0).sum() / temperature
    assert ss.Energy.from_costs(costs, smoothness=0, temperature=temperature)(labels) == pytest.approx(
        expected, abs=1e-3
    )


@given(st.lists(st.sampled_from([1, 1.3, 2.5, 4, 10, 100, 1000]), min_size=1, max_size=2))
def test_the_weights_fit_as_well_as_scipys(sides):
    steps = stencil((1, *sides)).steps
    columns = abs(_directions(1 + len(sides)) @ (np.unique(abs(steps), axis=0) * (1, *sides)).T)
    weights = _nearest_to_ones(columns)
    assert weights.min() >= 0
    assert np.linalg.norm(columns @ weights - 1) == pytest.approx(nnls(columns, np.ones(len(columns)))[1], rel=1e-6)
