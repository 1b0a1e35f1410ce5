"""Every method obeys every part of the energy."""

import numpy as np
import pytest
from optimize.scenes import METHODS, as_labels, ball, costs_for, noisy, wrong
from scipy import ndimage
from skimage import measure

import stochseg as ss

SHAPE = (48, 48)
DISC = as_labels(ball(SHAPE, 13))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "spacing"), [((40, 48), (1, 1)), ((10, 24, 24), (2, 1, 1))])
def test_three_regions_with_a_mask_and_missing_pixels(method, shape, spacing):
    truth = np.ones(shape, np.uint8)
    truth[..., shape[-1] // 3 :] = 2
    truth[ball(shape, shape[-1] / 4, spacing=np.array(spacing))] = 3
    image, mask = noisy(truth, 0.25), np.ones(shape, bool)
    image[np.random.default_rng(1).random(shape) < 0.05], mask[..., :5, :] = np.nan, False
    energy = ss.Energy(image, regions=3, mask=mask, spacing=spacing)
    start = ndimage.shift(truth, 2 / np.array(spacing), order=0, mode="nearest")
    found = ss.segment(energy, method=method, init=start, patience=8, rng=0)
    assert np.array_equal(found.labels > 0, mask)
    assert wrong(found.labels[mask], truth[mask]) < 0.02 < wrong(start[mask], truth[mask]) / 4
    assert found.energy == pytest.approx(energy(found.labels), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_seeds_are_obeyed_and_name_the_regions(method):
    seeds = np.zeros(SHAPE, int)
    seeds[20:28, 20:28], seeds[:4], seeds[44, 44] = 3, 7, 3
    found = ss.segment(noisy(DISC), seeds=seeds, method=method, patience=10, rng=0)
    assert np.array_equal(found.labels[seeds > 0], seeds[seeds > 0])
    assert wrong(found.labels, np.where(DISC == 2, 3, 7)) < 0.01


def outline_only(shape, radius):
    """A dark image with a step in it, and a ramp that no region model could tell from the step."""
    return noisy(ball(shape, radius) + 0.03 * np.indices(shape)[0], 0.05)


@pytest.mark.parametrize(("radius", "balloon"), [(5, 1.0), (20, -0.5)])
def test_a_balloon_drives_the_geodesic_contour_to_the_edge(radius, balloon):
    start = as_labels(ball(SHAPE, radius))
    found = ss.segment(outline_only(SHAPE, 13), model="none", edges=True, balloon=balloon, method="descent", init=start)
    assert np.sqrt(found.measure("area", 2) / np.pi) == pytest.approx(13, abs=1)


@pytest.mark.parametrize("method", ["auto", "anneal"])
def test_seeds_pull_the_geodesic_contour_to_the_edge(method):
    seeds = 2 * ball(SHAPE, 6) + ~ball(SHAPE, 22)
    found = ss.segment(outline_only(SHAPE, 13), model="none", edges=True, seeds=seeds, method=method, rng=0)
    assert wrong(found.labels, DISC) < 0.03


def pieces_and_euler_number(labels):
    inside = np.pad(labels == 2, 1)
    return measure.label(inside).max(), measure.label(~inside, connectivity=1).max(), measure.euler_number(inside)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(40, 40), (20, 20, 20)])
def test_fixed_topology_holds_against_the_data(method, shape):
    side, middle = shape[0], [shape[0] / 2] * (len(shape) - 1)
    hollow = ball(shape, 0.4 * side) & ~ball(shape, 0.1 * side)
    start = as_labels(sum(ball(shape, 0.1 * side, (at * side, *middle)) for at in (0.22, 0.75)))
    costs = costs_for(hollow, 4)
    free = ss.segment(ss.Energy.from_costs(costs, smoothness=0.5), method=method, init=start, patience=8, rng=0)
    energy = ss.Energy.from_costs(costs, smoothness=0.5, topology="fixed")
    fixed = ss.segment(energy, method=method, init=start, patience=8, rng=0)
    assert pieces_and_euler_number(fixed.labels) == pieces_and_euler_number(start)
    assert pieces_and_euler_number(free.labels) != pieces_and_euler_number(start)
    assert (fixed.labels[hollow] == 2).mean() > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_extra_outweighs_the_image(method):
    energy = ss.Energy(noisy(DISC, 1.0), model="means", extra=lambda labels: 0.01 * ((labels == 2).sum() - 900) ** 2)
    found = ss.segment(energy, method=method, init=DISC, patience=15, rng=0)
    assert found.measure("area", 2) == pytest.approx(900, rel=0.05)
    assert found.energy == pytest.approx(energy(found.labels), abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_shortest_outline_of_a_given_area_is_round(method):
    def extra(labels):
        """The border is free, so the centre is held away from it."""
        offsets = np.argwhere(labels == 2) - 19.5
        return 0.1 * (len(offsets) - 300) ** 2 + ((offsets.sum(0) / 300) ** 2).sum()

    start = np.ones((40, 40), np.uint8)
    start[16:24, 4:36] = 2
    energy = ss.Energy.from_costs(np.zeros((2, 40, 40)), smoothness=1, extra=extra)
    found = ss.segment(energy, method=method, init=start, rng=0)
    assert found.measure("area", 2) == pytest.approx(300, abs=5)
    assert found.energy < 1.03 * energy(as_labels(ball((40, 40), np.sqrt(300 / np.pi))))


@pytest.mark.parametrize("method", ["auto", "anneal"])
def test_extra_may_ask_for_any_shape(method):
    wanted = ball((32, 32), 11) & ~ball((32, 32), 9, (10, 10))
    energy = ss.Energy.from_costs(np.zeros((2, 32, 32)), smoothness=0.5, extra=lambda x: ((x == 2) != wanted).sum())
    assert wrong(ss.segment(energy, method=method, rng=0).labels, as_labels(wanted)) < 0.02


@pytest.mark.parametrize("method", METHODS)
def test_extra_may_forbid_labels(method):
    energy = ss.Energy.from_costs(
        costs_for(DISC == 2), smoothness=1, extra=lambda labels: np.inf if (labels == 2).sum() > 300 else 0
    )
    found = ss.segment(energy, method=method, init=as_labels(ball(SHAPE, 4)), patience=15, rng=0)
    assert 280 < found.measure("area", 2) <= 300
