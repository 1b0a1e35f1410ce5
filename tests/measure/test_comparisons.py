"""Comparisons against the textbook's intervals, and the sharing of a model."""

from dataclasses import replace

import numpy as np
import pytest
from pictures import ball, noisy
from scipy import stats

import stochseg as ss


def estimate(mean, sd, unit="um^2", count=400):
    draws = mean + sd * stats.norm.ppf((np.arange(count) + 0.5) / count)
    return ss.Estimate(draws, draws, "area", unit, True)


def test_two_measurements_are_independent_even_if_their_draws_rise_together():
    change = ss.compare(estimate(100, 3), estimate(105, 4, count=700))
    assert change.difference.interval() == pytest.approx(stats.norm.interval(0.9, 5, 5), abs=0.4)
    assert change.probability_of_increase == pytest.approx(stats.norm.cdf(1), abs=0.02)
    assert change.ratio.mean == pytest.approx(1.05)


def test_groups_hold_the_spread_between_replicates_and_the_doubt_of_each():
    means, fixed = np.array([9.0, 12, 10, 15, 11]), [estimate(10, 0)] * 3
    spread = ss.compare(fixed, [estimate(mean, 0) for mean in means])
    assert spread.difference.interval() == pytest.approx(stats.t.interval(0.9, 4, 1.4, stats.sem(means)), abs=0.02)
    assert ss.compare(fixed, [estimate(12, 2)] * 4).difference.sd == pytest.approx(1, rel=0.05)
    assert len(spread.plot(("$a", "b$^")).get_axes()) == 2


def test_pairs_give_the_interval_of_the_paired_t_test():
    before = np.array([50.0, 120, 80, 200, 140])
    after = before * np.array([1.04, 1.06, 1.03, 1.05, 1.07])
    groups = [[estimate(mean, 0) for mean in means] for means in (before, after)]
    change = ss.compare(*groups, paired=True)
    assert change.difference.interval() == pytest.approx(
        stats.ttest_rel(after, before).confidence_interval(0.9), abs=0.02
    )
    assert change.ratio.mean == pytest.approx(after.sum() / before.sum())
    assert 1.03 < change.ratio.interval()[0] < change.ratio.interval()[1] < 1.07
    assert ss.compare(*groups).probability_of_increase < 0.7
    assert "5 pairs" in repr(change)
    with pytest.raises(ValueError, match="a has 5 and b has 4"):
        ss.compare(groups[0], groups[1][:4], paired=True)


def test_a_shared_definition_cancels_and_does_not_average_out():
    rng, level = (
        np.random.default_rng(0),
        10 * stats.norm.ppf(np.random.default_rng(1).permutation(400) / 400 + 1 / 800),
    )

    def measured(mean, count=400):
        raw = mean + level[:count] + rng.normal(0, 1, count)
        return ss.Estimate(raw + rng.normal(0, 2, count), raw, "area", noise=1.0, definition="one model")

    budget = ss.compare(measured(100), measured(105, 300)).difference.budget
    assert list(budget.values()) == pytest.approx([2**0.5, 8**0.5, 0], abs=0.5)
    groups = ss.compare(*([measured(mean) for _ in range(6)] for mean in (100, 105)))
    assert groups.a.sd == pytest.approx(10, rel=0.05)
    assert groups.difference.sd == pytest.approx((2 * 5 / 6) ** 0.5, rel=0.1)


def test_the_common_part_of_the_instruments_doubt_cancels():
    a, b = (replace(estimate(mean, 4), raw=np.full(400, mean), definition="one", common=0.75) for mean in (100, 105))
    assert ss.compare(a, b).difference.sd == pytest.approx(4 * (2 * 0.25) ** 0.5, rel=0.05)
    assert ss.compare(a, replace(b, definition="another")).difference.sd == pytest.approx(4 * 2**0.5, rel=0.05)


def test_ratios_with_zero():
    zero, some = estimate(0, 0), estimate(10, 1)
    assert [ss.compare(*pair).ratio.mean for pair in ((some, zero), (zero, some), (zero, zero))] == [0, np.inf, 1]
    assert "inf to inf" in repr(ss.compare(zero, some))
    assert ss.compare(zero, zero).probability_of_increase == 0


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (estimate(1, 1), estimate(1, 1, "px^2"), r"different units, 'px\^2' and 'um\^2'"),
        ([estimate(1, 1)], [estimate(1, 1)] * 2, "a is a group of 1"),
        (estimate(1, 1), [estimate(1, 1)] * 2, "two measurements, or two groups"),
        (3.0, estimate(1, 1), "has no draws"),
    ],
)
def test_bad_comparisons_are_explained(a, b, message):
    with pytest.raises(ValueError, match=message):
        ss.compare(a, b)


DISCS = np.tile(ball((24, 24), 7.3), (4, 4))


@pytest.mark.parametrize("gain", [0.5, 0.3])
def test_dimming_does_not_change_the_size(gain):
    bright = ss.sample(noisy(DISCS, 0.08, blur=1.2), rng=0)
    dim = ss.sample(noisy(gain * DISCS, 0.08, seed=1, blur=1.2), like=bright, rng=0)
    assert (dim.model, dim.smoothness, dim.blur) == (bright.model, bright.smoothness, bright.blur)
    assert ss.compare(*(post.objects(2).mean("area") for post in (bright, dim))).ratio.mean == pytest.approx(
        1, abs=0.03
    )


def test_a_reporter_cannot_move_the_outline():
    stain = noisy(DISCS[:48, :48], 0.3)
    alone = ss.sample(stain, draws=5, rng=0)
    both = np.stack([noisy(np.roll(DISCS[:48, :48], 5, 0), 0.01), stain])
    first = ss.sample(both, channel_axis=0, channels=1, draws=5, rng=0)
    assert np.array_equal(first.probability, alone.probability)
    assert (ss.segment(both, channel_axis=0, like=first).labels != alone.labels).mean() < 0.02
    assert ss.Energy(both, channel_axis=0, like=first, smoothness=0.7).smoothness == 0.7
    for options in ({"channels": [2]}, {"channels": []}, {"like": "first"}):
        with pytest.raises(ValueError, match=r"channel|like"):
            ss.Energy(both, channel_axis=0, **options)


def test_the_mean_of_a_small_group_stays_within_what_is_possible():
    group = [ss.Estimate(np.full(20, share), np.full(20, share), "fraction") for share in (0.2, 0.7)]
    assert ss.compare(group, group[::-1]).a.interval() == (0, 1)


@pytest.mark.parametrize(
    ("mean", "sd", "shown"),
    [(-2700, 40000, "-2700"), (18500.1, 9000, "19000"), (2.44, 5, "2.4"), (1e-9, 1, "0.000"), (104.321, 1, "104.3")],
)
def test_a_mean_keeps_two_digits_however_wide_its_interval(mean, sd, shown):
    assert estimate(mean, sd).rounded()[0] == shown
