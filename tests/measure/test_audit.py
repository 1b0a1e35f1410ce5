"""An audit's interval holds the true size whatever the result, and its points stand for all pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stochseg as ss
from stochseg.measure.audit import points

RADIUS = np.hypot(*(np.indices((64, 64)) - 30.3))
TRUTH = 1 + (RADIUS < 20)
AREA = (TRUTH == 2).sum()


def result_of(inside, **options):
    return ss.segment(inside + np.random.default_rng(0).normal(0, 0.05, inside.shape), blur=0, rng=0, **options)


def answers_to(asked, truth=TRUTH):
    return truth[tuple(asked.points.T)]


def repeated(result, answer=answers_to, times=60):
    """The share of intervals that hold the area, the mean error in standard errors, and the median half-width."""
    audits = (ss.audit(result, rng=seed) for seed in range(times))
    estimates = [each.measure("volume", 2, answers=answer(each)) for each in audits]
    means, (low, high) = np.array([each.mean for each in estimates]), np.transpose([e.interval() for e in estimates])
    bias = (means.mean() - AREA) / (means.std() / times**0.5 + 1e-9)
    return np.mean((low <= AREA) & (high >= AREA)), bias, np.median(high - low) / 2 / AREA


@pytest.fixture(scope="module")
def too_small():
    return result_of(RADIUS < 18)


def test_it_mends_a_result_that_is_a_little_wrong(too_small):
    held, bias, width = repeated(too_small)
    assert too_small.measure("volume", 2) < 0.85 * AREA
    assert held >= 0.8 and abs(bias) < 3 and width < 0.15


def test_it_holds_for_a_result_that_is_useless():
    held, bias, _ = repeated(result_of(np.indices(TRUTH.shape)[0] > 50))
    assert held >= 0.8 and abs(bias) < 3


def test_no_error_among_the_answers_still_gives_a_width():
    asked = ss.audit(result_of(TRUTH == 2), rng=0)
    low, high = asked.measure("volume", 2, answers=answers_to(asked)).interval()
    assert 0.9 * AREA < low < 0.999 * AREA and 1.001 * AREA < high < 1.1 * AREA


def test_skipping_just_the_errors_does_not_hide_them(too_small):
    def skipping(asked):
        return answers_to(asked) * (answers_to(asked) == answers_to(asked, too_small.labels))

    assert repeated(too_small, skipping, 30)[0] >= 0.8


def test_stopping_early_costs_only_precision(too_small):
    held, bias, _ = repeated(too_small, lambda asked: [*answers_to(asked)[:50], *[None] * 50])
    assert held >= 0.8 and abs(bias) < 3


def test_asking_about_every_pixel_gives_the_truth():
    mask = np.zeros(TRUTH.shape, bool)
    mask[26:34, 44:54] = True
    asked = ss.audit(result_of(RADIUS < 18, mask=mask), rng=0)
    assert len(asked.points) == mask.sum() == len(np.unique(asked.points, axis=0))
    share = asked.measure("fraction", 2, answers=answers_to(asked))
    assert (share.mean, *share.interval()) == pytest.approx([np.mean(TRUTH[mask] == 2)] * 3)


def test_a_list_is_audited_for_its_total(too_small):
    results = [result_of(RADIUS < 18, spacing=0.5), result_of(RADIUS < 22, spacing=2)]
    asked = ss.audit(results, points=2000, rng=0)
    assert set(asked.images) == {0, 1}
    assert asked.measure("volume", 2, answers=answers_to(asked)).mean == pytest.approx(4.25 * AREA, rel=0.03)
    with pytest.raises(ValueError, match="no total"):
        ss.audit([too_small, *results])


def test_blocks_stand_for_an_image_that_is_too_large_to_read(too_small, monkeypatch):
    monkeypatch.setattr(points, "_WHOLE", 1500)
    monkeypatch.setitem(points._BLOCK, 2, 7)
    assert abs(repeated(too_small, times=12)[1]) < 3


@given(st.lists(st.floats(0.01, 100), min_size=3, max_size=12), st.integers(1, 6))
def test_each_entry_is_taken_as_often_as_its_stated_chance(sizes, count):
    rng, stands_for = np.random.default_rng(0), np.zeros(len(sizes))
    for _ in range(300):
        chosen, chances = points.systematic_sample(np.array(sizes), count, rng)
        assert len(set(chosen)) == min(count, len(sizes))
        stands_for[chosen] += np.where(chances > 0.3, 1 / chances / 300, np.nan)
    assert np.all(abs(stands_for[stands_for > 0] - 1) < 0.4)


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([1] * 99, "100 points"),
        ([3] * 100, "is 3, which is no region"),
        ([True] * 100, "True and False"),
        (["cell"] * 100, "must be region ids"),
        ([1] * 5 + [0] * 95, "only 5"),
    ],
)
def test_bad_answers_are_refused(too_small, answers, cause):
    with pytest.raises(ValueError, match=cause):
        ss.audit(too_small, rng=0).measure("volume", 2, answers=answers)


def test_a_saved_audit_takes_its_answers_later(too_small, tmp_path):
    asked = ss.audit(too_small, rng=0)
    asked.save(tmp_path / "audit.json")
    both = [each.measure("volume", 2, answers=answers_to(asked)) for each in (asked, ss.load(tmp_path / "audit.json"))]
    assert repr(both[0]) == repr(both[1])
