"""Another tool's answer as a prior, on phantoms whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation, binary_erosion, gaussian_filter

import stochseg as ss
from stochseg.fitting.marks.contrast import with_contrast
from stochseg.fitting.marks.guide import MARGIN, Guide

QUICK = {"rng": 0, "draws": 8, "workers": 1}
ROWS, COLUMNS = np.indices((48, 80))
LEFT, RIGHT = (np.hypot(ROWS - 24, COLUMNS - at) < 13 for at in (20, 58))
BOTH = LEFT | RIGHT
ROUGH = np.roll(binary_dilation(BOTH), 2, 0)
SOFT = gaussian_filter(ROUGH * 1.0, 2)


def noisy(clean, noise=0.15):
    return clean + np.random.default_rng(0).normal(0, noise, clean.shape)


def found(image, **options):
    return ss.segment(image, rng=0, workers=1, **options).labels


@pytest.mark.parametrize(
    "prior", [ROUGH, binary_erosion(BOTH, iterations=2), SOFT], ids=["too large", "too small", "probabilities"]
)
@pytest.mark.parametrize("contrast", [1, -1])
def test_the_image_mends_a_rough_outline(prior, contrast):
    wrong = (found(noisy(contrast * BOTH + COLUMNS / 40), prior=prior) == 2) != BOTH
    assert wrong.sum() < 0.4 * ((prior > 0.5) != BOTH).sum()


def test_the_prior_stands_where_the_image_says_nothing():
    assert ((found(noisy(0 * BOTH), prior=ROUGH) == 2) != ROUGH).sum() < 0.03 * ROUGH.sum()


def test_a_look_alike_that_the_tool_left_out_stays_out():
    assert np.array_equal(found(noisy(BOTH, 0.02), prior=LEFT) == 2, LEFT)


def test_small_objects_of_a_mask_survive():
    spots = (ROWS % 8 < 2) & (COLUMNS % 8 < 2)
    assert np.array_equal(found(noisy(spots, 0.1), prior=spots) == 2, spots)


def test_without_a_model_the_prior_alone_decides():
    assert ((found(noisy(BOTH), prior=ROUGH, model="none") == 2) != ROUGH).sum() < 0.03 * ROUGH.sum()


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        (ROUGH, ROUGH * np.uint8(255)),
        (ROUGH, ROUGH * 1.0),
        (ROUGH, ROUGH * (1 + COLUMNS // 40) * 1000.0),
        (ROUGH, ss.Image(ROUGH[None, None])),
        (SOFT, np.stack([1 - SOFT, SOFT])),
        (SOFT, ss.Image(np.stack([1 - SOFT, SOFT], -1), channel_axis=-1)),
        (SOFT, np.rint(np.stack([1 - SOFT, SOFT]) * 65535).astype(np.uint16)),
    ],
)
def test_every_form_of_one_answer_gives_one_result(plain, other):
    assert np.array_equal(found(noisy(BOTH), prior=plain), found(noisy(BOTH), prior=other))


def test_classes_in_a_colour_volume():
    classes = np.tile(LEFT + 2 * RIGHT, (5, 1, 1))
    image = noisy(np.eye(3)[classes])
    for prior in (np.roll(classes, 1, 1), np.moveaxis(np.eye(3)[np.roll(classes, 1, 1)], -1, 0) * 0.7 + 0.1):
        labels = found(image, prior=prior, regions=3, channel_axis=-1, spacing=(3, 1, 1))
        assert (labels != 1 + classes).mean() < 0.5 * (np.roll(classes, 1, 1) != classes).mean()


def test_marks_a_box_and_a_mask_are_obeyed():
    image, seeds = noisy(BOTH), np.zeros(BOTH.shape, int)
    seeds[24, 58] = 2
    for options, wanted in (({"box": np.s_[:, :40]}, LEFT), ({"seeds": seeds, "connected": True}, RIGHT)):
        posterior = ss.sample(image, prior=ROUGH, **options, **QUICK)
        assert ((posterior.labels == 2) != wanted).sum() < 10
        assert not posterior.probability[1][BOTH & ~wanted].any()
    labels = found(image, prior=ROUGH, seeds=seeds // 2, mask=COLUMNS > 20)
    assert labels[24, 58] == 1
    assert np.array_equal(labels == 0, COLUMNS <= 20)


def test_gaps_in_the_image_or_the_prior_are_bridged():
    image, prior = noisy(BOTH), SOFT.copy()
    image[20:28, 16:24], prior[20:28, 54:62] = np.nan, np.nan
    assert ((found(image, prior=prior) == 2) != BOTH).sum() < 20


@pytest.mark.parametrize("fill", [0, 1])
def test_a_mask_of_nothing_or_of_everything(fill):
    assert (ss.sample(noisy(0 * BOTH), prior=np.full(BOTH.shape, fill), **QUICK).labels == 1 + fill).all()


def test_choices_pass_back_and_numbers_are_saved(tmp_path):
    numbers = ROUGH * (3 + COLUMNS // 40)
    first = ss.sample(noisy(BOTH), prior=numbers, **QUICK)
    again = ss.sample(noisy(BOTH), prior=numbers, model=first.model, smoothness=first.smoothness, **QUICK)
    assert np.array_equal(again.probability, first.probability)
    first.save(tmp_path / "run")
    assert np.array_equal(ss.load(tmp_path / "run").scene.numbers, numbers)


def test_a_block_with_its_margin_gives_what_the_whole_does():
    truth = np.tile(BOTH, (1, 3))
    values, labels = noisy(truth, 0.4)[..., None].astype(np.float32), np.roll(truth, 2, 0).astype(np.uint8)
    whole, block = (
        np.diff(with_contrast(Guide.of_labels(labels[:, :stop], 2, (1, 1)).scores, values[:, :stop], (1, 1), 0.25, 7))
        for stop in (None, 100 + MARGIN)
    )
    assert block[:, :100] == pytest.approx(whole[:, :100], abs=0.01)


@given(st.floats(-3, 3), st.floats(-5, 5), st.booleans())
@settings(max_examples=10, deadline=None, derandomize=True)
def test_the_evidence_ignores_scale_offset_and_the_regions_order(power, offset, is_swapped):
    values, scores = noisy(BOTH)[..., None].astype(np.float32), Guide.of_labels(ROUGH * 1, 2, (1, 1)).scores
    order = slice(None, None, -1 if is_swapped else 1)
    other = with_contrast(scores[..., order], (values + offset) * 2**power, (1, 1), 0.25, 7)[..., order]
    assert np.diff(other) == pytest.approx(np.diff(with_contrast(scores, values, (1, 1), 0.25, 7)), abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": ROUGH.T}, r"shape \(80, 48\) but the image has \(48, 80\)"),
        ({"prior": "mask.tif"}, "stochseg.read"),
        ({"prior": SOFT * 8 - 4}, "from -4 to .*sigmoid"),
        ({"prior": np.stack([SOFT, SOFT])}, "add up to"),
        ({"prior": (noisy(SOFT).clip(0, 1) * 255).astype(np.uint8)}, "like gray levels"),
        ({"prior": 1 + ROUGH}, "subtract 1"),
        ({"prior": 1 + LEFT + 2 * RIGHT, "regions": 3}, "from 0 to 2; subtract 1"),
        ({"prior": SOFT, "regions": 3}, "of 2 regions, but the run has 3"),
        ({"prior": ROUGH - 1}, "holds -1"),
        ({"prior": ROUGH, "seeds": LEFT, "connected": True}, "no mark is 2"),
    ],
)
def test_bad_priors_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        ss.Energy(noisy(BOTH), **options)


def test_given_costs_take_no_prior():
    with pytest.raises(ValueError, match="add its -log"):
        ss.Energy.from_costs(np.stack([BOTH, ~BOTH]), prior=ROUGH)


def test_a_mask_gains_an_error_bar_as_wide_as_the_image_leaves_it():
    def half_width(image):
        low, high = ss.sample(image, prior=np.roll(BOTH, 1, 0), rng=0, workers=1).measure("volume", 2).interval(0.9)
        assert low - 3 <= BOTH.sum() <= high + 3
        return (high - low) / 2 / BOTH.sum()

    sharp, soft, silent = (half_width(noisy(clean, 0.3)) for clean in (BOTH, gaussian_filter(BOTH * 1.0, 3), 0 * BOTH))
    assert sharp < 0.01
    assert 0.05 < soft < silent
