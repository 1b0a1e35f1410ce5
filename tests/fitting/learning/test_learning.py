"""Marks teach a model for other images, and held-out marks say how far to trust it."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from pictures import ball, noisy
from scipy.ndimage import label, zoom
from textured import strokes, textured

import stochseg as ss
from stochseg.fitting.learning import blocks, marked
from stochseg.fitting.learning.familiarity import UNFAMILIAR

IMAGES, TRUTHS = map(list, zip(*map(textured, range(4)), strict=True))
NEW, TRUTH = textured(9)


def dice(one, other):
    return 2 * np.sum(one & other) / (one.sum() + other.sum())


def right(image, truth, **options):
    return np.mean(ss.segment(image, rng=0, **options).labels == truth)


@pytest.fixture(scope="module")
def model():
    return ss.fit(IMAGES, [strokes(truth) for truth in TRUTHS])


def test_strokes_teach_what_no_brightness_shows(model):
    assert right(NEW, TRUTH, model=model) > 0.87 > 0.8 > right(NEW, TRUTH, model="means")
    assert model.validation.dice == pytest.approx(
        dice(ss.segment(NEW, model=model, rng=0).labels == 2, TRUTH == 2), abs=0.08
    )
    assert f"Dice is {model.validation.dice:.2f}" in str(model)
    assert "More marks" in str(model)


def test_exposure_and_missing_pixels_do_not_count(model):
    image = (3000 + 200 * NEW).astype(np.uint16).astype(float)
    image[:6, :6], image[30, 30] = np.nan, 1e9
    assert right(image, ss.segment(NEW, model=model, rng=0).labels, model=model) > 0.97


def test_intervals_hold_the_true_areas(model):
    cases = [textured(seed) for seed in range(10, 20)]
    runs = [ss.sample(image, model=model, draws=20, rng=0) for image, _ in cases]
    low, high = np.transpose([run.measure("volume", 2).interval(0.9) for run in runs])
    areas = np.array([np.sum(truth == 2) for _, truth in cases])
    assert np.sum((low <= areas) & (areas <= high)) >= 8
    assert np.median((high - low) / 2 / areas) < 0.45
    assert not any(run.cautions for run in runs)


def test_an_unlike_image_gets_a_caution_and_wider_levels(model):
    enlarged = zoom(NEW, 3)[:96, :96]
    assert ss.Energy(enlarged, model=model).cautions == (UNFAMILIAR,)
    log_odds = np.array([[[0.0]], [[1.0]]])
    usual, odd = (model.classifier.scatter.doubt(log_odds, oddness).shares[0, 0, 0] for oddness in (0.5, 2))
    assert odd > 1.2 * usual


def test_the_size_of_a_rare_region_is_not_taken_from_the_strokes():
    images, truths = zip(*(textured(seed, (96, 96), (0.9, 0.1)) for seed in range(4)), strict=True)
    model = ss.fit(images[:3], [strokes(truth) for truth in truths[:3]])
    assert np.mean(ss.segment(images[3], model=model, rng=0).labels == 2) == pytest.approx(0.1, abs=0.03)


def test_it_is_the_same_for_any_workers_and_after_saving(model, tmp_path):
    assert ss.fit(IMAGES, [strokes(truth) for truth in TRUTHS], workers=3).digest == model.digest
    model.save(tmp_path / "a.model")
    loaded = ss.load(tmp_path / "a.model")
    one, other = (ss.sample(NEW, model=each, draws=4, rng=0) for each in (model, loaded))
    np.testing.assert_array_equal(one.probability, other.probability)
    assert str(loaded) == str(model)


def test_a_damaged_classifier_is_refused(model):
    classifier = model.classifier
    first = classifier.rounds[0]
    for damage in (
        lambda: replace(classifier, rounds=classifier.rounds[::-1]),
        lambda: replace(classifier, channels=2),
        lambda: replace(classifier, offsets=(0.0, np.nan)),
        lambda: replace(classifier, probes=np.zeros(3)),
        lambda: replace(first, layers=first.layers[::-1]),
        lambda: replace(first, spread=0 * first.spread),
        lambda: replace(model, ids=(1, 2, 3), looks=()),
    ):
        with pytest.raises(ValueError, match="its "):
            damage()


def test_blocks_give_what_the_whole_image_does(model, monkeypatch):
    image = textured(3, (70, 301))[0][..., None]
    inside, classifier = np.ones(image.shape[:2], bool), model.classifier
    whole = classifier.predict(image, inside, (1, 1)).costs
    start = 200 - classifier.margin((1, 1))[1] - 3
    scale = classifier.scale_of(image, inside)
    part = classifier.predict(image[:, start:], inside[:, start:], (1, 1), scale, (0, start), inside.shape).costs
    assert np.mean(part[..., 200 - start :].argmin(0) != whole[..., 200:].argmin(0)) < 0.002
    monkeypatch.setitem(blocks._CORE, 2, 101)
    assert np.mean(classifier.predict(image, inside, (1, 1)).costs.argmin(0) != whole.argmin(0)) < 0.002


def test_outlines_beyond_the_budget_are_learned_from_in_part(monkeypatch):
    monkeypatch.setitem(blocks._CORE, 2, 48)
    monkeypatch.setattr(marked, "_MOST_PIXELS", 6 * 48 * 48)
    image, truth = textured(0, (96, 240))
    assert right(NEW, TRUTH, model=ss.fit(image, truth == 2, model="learned")) > 0.88


def test_marks_and_other_terms_overrule_the_classifier(model):
    seeds = np.zeros_like(TRUTH)
    seeds[tuple(np.argwhere(TRUTH == 1)[::200].T)] = 2
    post = ss.sample(NEW, model=model, seeds=seeds, draws=4, rng=0)
    assert (post.probability[1][seeds > 0] == 1).all()
    assert post.fitted is model
    assert np.mean(ss.sample(NEW, model=model, balloon=200, draws=4, rng=0).labels == 2) > 0.9
    assert ss.segment(NEW, model=model, box=np.s_[5:40, 5:40], rng=0).labels[40:].max() == 1


def test_seeds_alone_teach_too_and_keep_their_ids():
    image, truth = textured(1, (96, 96))
    ids = np.array([0, 7, 3])
    result = ss.segment(image, seeds=ids[strokes(truth, count=10)], rng=0)
    assert result.model == "learned"
    assert np.mean(result.labels == ids[truth]) > 0.88
    assert right(NEW, ids[TRUTH], like=result) > 0.85


def test_the_model_with_no_learning_wins_where_it_is_right():
    discs = [ball((48, 48), 8 + 2 * seed, centre=(20 + 3 * seed, 26 - 2 * seed)) for seed in range(3)]
    model = ss.fit([noisy(disc, 0.4, seed) for seed, disc in enumerate(discs)], objects=[label(d)[0] for d in discs])
    assert (model.region_model, model.classifier) == ("means", None)
    assert model.calibration is not None
    assert "no learning" in str(model)


def test_a_region_may_be_marked_in_one_image_only():
    images, truths = zip(*(textured(seed, (72, 72), (0.4, 0.3, 0.3)) for seed in range(4)), strict=True)
    colours = [np.dstack([image, noisy(truth == 3, 0.5, 1)]) for image, truth in zip(images, truths, strict=True)]
    marks = [strokes(truth) * (truth < 3 + (number == 0)) for number, truth in enumerate(truths[:3])]
    model = ss.fit(colours[:3], marks, channel_axis=-1)
    assert right(colours[3], truths[3], model=model, channel_axis=-1) > 0.85


def test_position_tells_look_alikes_apart():
    def twins(seed):
        shift = np.random.default_rng(seed).integers(-2, 3, 2)
        left, right = (ball((40, 64), 8, centre=np.add((20, column), shift)) for column in (16, 48))
        return noisy(left | right, 0.3, seed), 1 + left

    images, truths = zip(*map(twins, range(5)), strict=True)
    model = ss.fit(images[:4], [strokes(truth, count=30) for truth in truths[:4]])
    assert model.classifier.frame == "image"
    assert right(images[4], truths[4], model=model) > 0.97


def test_outlined_slices_teach_a_volume_with_thick_slices():
    volume, truth = textured(0, (20, 40, 40))
    labels = np.zeros_like(truth)
    labels[[4, 10, 16]] = truth[[4, 10, 16]]
    model = ss.fit(volume, labels, spacing=(2, 1.2, 1))
    assert model.validation.is_outlined
    assert right(volume, truth, model=model, spacing=(2, 1.2, 1)) > 0.85


def test_readers_with_boxes_teach_which_object_is_meant_and_how_they_differ():
    def case(seed):
        radius, centre = 5 + seed % 4, np.random.default_rng(seed).integers(18, 30, 2)
        image = noisy(ball((48, 48), radius, centre=centre) | (np.indices((48, 48))[1] > centre[1] + radius), 0.1, seed)
        readers = [ball((48, 48), radius + more, centre=centre) for more in (-0.7, 0.7)]
        return image, readers, tuple(slice(at - radius - 4, at + radius + 5) for at in centre)

    rows = [(image, reader, box) for image, readers, box in map(case, range(8)) for reader in readers]
    images, outlines, boxes = map(list, zip(*rows, strict=True))
    model, (image, readers, box) = ss.fit(images, outlines, box=boxes, model="learned"), case(10)
    assert (model.validation.images, model.validation.cases) == (8, 16)
    low, high = ss.sample(image, model=model, box=box, rng=0).measure("volume", 2).interval(0.9)
    assert 0.6 * readers[0].sum() < low < readers[0].sum() < readers[1].sum() < high < 1.5 * readers[1].sum()
    with pytest.raises(ValueError, match="box too"):
        ss.segment(image, model=model)


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda: ss.fit(NEW, TRUTH * (TRUTH == 2)), "mark the background too"),
        (lambda: ss.fit(NEW, TRUTH[1:]), "one value for each pixel"),
        (lambda: ss.fit(NEW, np.arange(NEW.size).reshape(NEW.shape) // 50), "objects="),
        (lambda: ss.fit(NEW, TRUTH, mask=TRUTH == 1), "mark it inside too"),
        (lambda: ss.fit(NEW, features="pretrained"), "needs marks"),
        (lambda: ss.sample(NEW, model="learned"), "needs marks"),
        (lambda: ss.fit(NEW, TRUTH, model="means", features="pretrained"), "leave model out"),
        (lambda: ss.fit(NEW, TRUTH, model="learned", features="texture"), "leave features out"),
    ],
)
def test_bad_input_is_refused_with_its_cure(call, cure):
    with pytest.raises(ValueError, match=cure):
        call()


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setenv("STOCHSEG_WEIGHTS", "not yet loaded")
    with pytest.raises(ValueError, match=r"stochseg\[deep\].*install"):
        ss.fit(NEW, TRUTH, features="pretrained")
