"""Doubt about the model: where it is added, what it obeys, and what it leaves as it was."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball, noisy, patches
from scipy import ndimage, stats

import stochseg as ss
from stochseg.core.doubt import Doubt
from stochseg.files.manifest import TabledEstimate
from stochseg.uncertainty.definition import with_doubt
from stochseg.uncertainty.shifts import normal_levels


def cells(seed=0, shape=(96, 96), scale=1.0):
    """Mottled objects that fade towards their rims, which no region model describes, and each pixel's radius."""
    rng, radius = np.random.default_rng(seed), np.full(shape, np.inf)
    for centre in np.argwhere(np.ones([n // 32 for n in shape])) * 32 + 16:
        offsets = np.moveaxis(np.indices(shape), 0, -1) - centre - rng.uniform(-2, 2, len(shape))
        radius = np.minimum(radius, np.linalg.norm(offsets, axis=-1) / (9 * scale))
    mottle = ndimage.gaussian_filter(rng.standard_normal(shape), 1.5)
    return (1 + 0.2 * mottle / mottle.std()) / (1 + radius**6) + rng.normal(0, 0.03, shape), radius


def holds(estimate, value):
    low, high = estimate.interval()
    return low <= value <= high


@pytest.fixture(scope="module")
def both():
    return [ss.sample(cells()[0], blur=0, draws=40, rng=0, doubt=doubt) for doubt in ("all", "noise")]


def test_soft_mottled_objects_get_an_interval_that_holds_other_fair_outlines(both):
    wide, narrow = (post.measure("volume", 2) for post in both)
    areas = [(cells()[1] < rim).sum() for rim in (0.93, 1.0)]
    assert all(holds(wide, area) for area in areas)
    assert not all(holds(narrow, area) for area in areas)
    assert wide.sd < 0.2 * wide.mean
    assert [post.doubt for post in both] == ["all", "noise"]


def test_the_doubt_is_in_the_draws_and_leaves_the_likeliest_outline_alone(both):
    wide, narrow = both
    assert np.array_equal(wide.measure("volume", 2).raw, [(draw == 2).sum() for draw in wide.draws])
    assert wide.entropy.sum() > 1.3 * narrow.entropy.sum()
    assert (wide.labels == narrow.labels)[narrow.probability.max(0) > 0.8].all()


def test_the_budget_adds_up_and_names_the_definition(both):
    wide, narrow = (post.measure("volume", 2) for post in both)
    assert np.hypot.reduce(list(wide.budget.values())) == pytest.approx(wide.sd)
    assert wide.budget["noise"] == pytest.approx(narrow.raw.std(), rel=0.4)
    assert wide.budget["definition"] > 0.95 * wide.sd
    assert narrow.budget["definition"] == 0
    assert "Calibrating" in wide.advice
    each = both[0].objects(2).measure("volume")
    np.testing.assert_allclose(np.hypot.reduce(list(each.budget.values())), each.sd)


def test_a_saved_run_keeps_its_budget_and_its_definition(both, tmp_path):
    both[0].save(tmp_path / "run")
    before, after = (post.measure("perimeter", 2) for post in (both[0], ss.load(tmp_path / "run")))
    assert (after.budget, after.definition) == (before.budget, before.definition)
    assert np.array_equal(after.draws, before.draws)


@pytest.mark.parametrize("flaws", [{"sd": 1.0}, {"sd": 0.3, "blur": 1.5}, {"sd": 0.4, "grain": 1.2}], ids=str)
def test_an_image_that_the_model_explains_gets_exact_draws(flaws):
    flaws = dict(flaws)
    image = noisy(patches((112, 112), size=9), flaws.pop("sd"), **flaws)
    default, exact = (ss.sample(image, draws=4, rng=0, doubt=doubt) for doubt in ("all", "noise"))
    assert default.doubt == "noise"
    assert np.array_equal(default.draws, exact.draws)


def test_a_growth_of_five_percent_is_seen_under_one_model_only():
    images = [cells(1, (128, 128), scale)[0] for scale in (1, 1.05**0.5)]
    model = ss.fit(images, blur=0)
    before, flipped, after = (
        ss.sample(image, model=model, rng=0).measure("volume", 2) for image in (images[0], images[0][::-1], images[1])
    )
    assert before.sd > 0.05 * before.mean
    assert ss.compare(before, after).probability_of_increase > 0.95
    assert holds(ss.compare(before, flipped).difference, 0)
    assert ss.compare(before, replace(after, definition="another")).probability_of_increase < 0.8
    stored = (TabledEstimate.of(2, "volume", each, True).estimate() for each in (before, after))
    assert ss.compare(*stored).difference.interval() == pytest.approx(ss.compare(before, after).difference.interval())


@pytest.mark.parametrize("kind", ["colour", "volume", "three regions"])
def test_other_kinds_of_image_get_the_doubt_too(kind):
    gray = cells(shape=(32, 32, 64) if kind == "volume" else (64, 128))[0]
    image, options = {
        "colour": (gray[..., None] * [1, 0.2, -0.5] + noisy(np.zeros((*gray.shape, 3)), 0.03), {"channel_axis": -1}),
        "volume": (gray, {}),
        "three regions": (gray * np.where(np.arange(gray.shape[-1]) < 64, 1, -1), {"regions": 3, "model": "means"}),
    }[kind]
    post = ss.sample(image, blur=0, draws=10, rng=0, **options)
    for region in post.ids:
        budget = post.measure("volume", region).budget
        assert budget["definition"] > 3 * budget["noise"]


def test_marks_and_the_mask_are_obeyed():
    image, radius = cells()
    seeds, mask = np.zeros(image.shape, int), np.ones(image.shape, bool)
    seeds[:32][abs(radius[:32] - 1.05) < 0.05], seeds[32:64][abs(radius[32:64] - 0.9) < 0.05] = 1, 2
    mask[:, 48] = False
    image[80] = np.nan
    post = ss.sample(image, seeds=seeds, mask=mask, draws=10, rng=0)
    draws = np.array(post.draws)
    assert post.doubt == "all"
    assert (draws[:, mask & (seeds > 0)] == seeds[mask & (seeds > 0)]).all()
    assert ((draws > 0) == mask).all()


def stated(shares, draws=50, costs=None, **options):
    """Exact draws that are all but certain, and the same with a stated doubt."""
    inside = shares > 0.5
    energy = ss.Energy.from_costs(
        20.0 * np.array([inside, ~inside]) if costs is None else costs, smoothness=1, **options
    )
    exact = ss.sample(energy, draws=draws, rng=0, init=1 + inside)
    doubt = Doubt(np.stack([1 - shares, shares], -1), 0.4, 0.2, 2.0)
    return exact.draws, lambda draws, **more: with_doubt(
        draws, energy.fit.energy, energy.fit.costs, None, [doubt], seed=0, **more
    )[0]


def soft_discs(*centres, shape=(48, 48)):
    return np.max([stats.norm.cdf((7 - np.hypot(*(np.indices(shape).T - at).T)) / 2) for at in centres], axis=0)


def test_the_draws_take_each_pixel_as_often_as_a_stated_doubt_says():
    shares = soft_discs((24, 24))
    exact, moved = stated(shares)
    found = (np.array(moved(exact)) == 2).mean(0)
    assert abs(found - shares).max() < 0.12
    assert found.sum() == pytest.approx(shares.sum(), rel=0.03)


@pytest.mark.parametrize("topology", ["fixed", None])
def test_a_fixed_topology_keeps_near_objects_apart(topology):
    exact, moved = stated(soft_discs((24, 16), (24, 32)), draws=10, topology=topology)
    draws = moved(exact)
    counts = {ndimage.label(draw == 2, np.ones((3, 3)))[1] for draw in draws}
    assert (counts == {2}) == (topology == "fixed")
    assert np.ptp([(draw == 2).sum() for draw in draws]) > 100


def test_a_barred_label_stays_barred():
    shares = soft_discs((24, 24))
    costs = 20.0 * np.array([shares > 0.5, shares <= 0.5])
    costs[1, 32:] = np.inf
    exact, moved = stated(shares, draws=10, costs=costs)
    taken = (np.array(moved(exact)) == 2).any(0)
    assert taken[:17].any()
    assert not taken[32:].any()


def test_a_users_own_term_limits_the_doubt():
    shares = soft_discs((24, 24))
    area = (shares > 0.5).sum()
    exact, moved = stated(shares, draws=10, extra=lambda labels: ((labels == 2).sum() - area) ** 2 / 50)
    areas = np.array([(draw == 2).sum() for draw in moved(exact)])
    assert 0 < abs(areas - area).max() < 20


def test_a_block_gets_the_same_doubt_as_that_part_of_the_whole():
    shares = soft_discs((24, 24))
    (exact, moved), (part, moved_part) = stated(shares, draws=5), stated(shares[20:, 7:], draws=5)
    assert np.array_equal(np.array(moved(exact))[:, 20:, 7:], moved_part(part, corner=(20, 7)))


@given(st.integers(2, 6), st.integers(160, 400))
def test_levels_differ_by_standard_normal_amounts_whatever_the_number_of_draws(regions, count):
    levels = normal_levels(count, regions)
    assert stats.kstest(levels[:, -1] - levels[:, 0], "norm").statistic < 0.08
    np.testing.assert_allclose(levels[:40], normal_levels(40, regions), atol=0.3)


def test_a_users_function_keeps_its_meaning():
    post = ss.sample(noisy(ball((48, 48), 9), 0.8, blur=1), draws=10, rng=0)
    middle = np.median(post.measure("volume", 2).raw)
    with np.errstate(all="raise"):
        rim = post.measure(lambda inside: inside[:15].mean(), 2)
        sure = post.measure(lambda inside: inside[17:32, 17:32].mean(), 2)
        leaps = post.measure(lambda inside: [np.inf if inside.sum() > middle else 1, np.nan, inside.sum()], 2)
        assert rim.draws.min() >= 0
        assert sure.draws.max() <= 1
        assert set(leaps.draws[:, 0]) == {1, np.inf}
        np.testing.assert_equal(np.transpose(leaps.interval())[:2], [[1, np.inf], [np.nan, np.nan]])
        np.testing.assert_allclose(leaps.draws[:, 2], post.measure("volume", 2).draws)
        assert "inf" in repr(leaps)
        assert leaps.advice


def test_an_unknown_doubt_is_refused():
    with pytest.raises(ValueError, match="'all', 'noise'"):
        ss.sample(cells()[0], doubt="none")
