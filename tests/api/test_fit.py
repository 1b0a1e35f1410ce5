"""One fitted model serves many images, is saved and loaded, and refuses what it does not suit."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import stochseg as ss

RADIUS = np.hypot(*(np.indices((48, 56)) - 23.5))
DISC = RADIUS < 14
STROKES = np.select([RADIUS < 3, RADIUS > 30], [3, 7]).astype(np.uint8)  # the brighter region has the lower id


def observed(seed, blur=0.0, noise=0.3, inside=DISC):
    return np.random.default_rng(seed).normal(gaussian_filter(inside * 1.0, blur), noise)


@pytest.fixture(scope="module")
def model():
    return ss.fit([observed(seed, 1.2, 0.15) for seed in range(3)], spacing=0.5)


def test_every_result_has_the_model_that_it_was_given(model):
    image = 50 * observed(5, 1.2, 0.2) + 7
    for door in (ss.Energy, ss.segment, lambda *given, **named: ss.sample(*given, draws=4, **named)):
        result = door(image, model=model, spacing=0.5)
        assert result.fitted is model
        assert (result.smoothness, result.blur) == (model.smoothness, model.blur)
    assert model.blur == pytest.approx((0.6, 0.6), rel=0.25)


def test_an_option_overrules_the_model_and_makes_it_another(model):
    changed = ss.Energy(observed(5, 1.2), model=model, spacing=0.5, smoothness=2.5).fitted
    assert (changed.smoothness, changed.blur) == (2.5, model.blur)
    assert changed.digest != model.digest


def test_the_order_of_images_and_blank_ones_do_not_count():
    images = [observed(0), observed(1, noise=0.6), observed(2, noise=0.9)]
    blanks = [observed(3, inside=np.zeros(DISC.shape)), np.zeros(DISC.shape)]
    assert ss.fit(images).digest == ss.fit([*blanks, *images[::-1]]).digest
    with pytest.raises(ValueError, match="every usable pixel"):
        ss.fit(blanks[1])


def test_a_long_list_is_read_only_in_part():
    class OnDemand(list):
        asked = 0

        def __getitem__(self, number):
            self.asked += 1
            return observed(number)

    images = OnDemand(range(40))
    ss.fit(images)
    assert images.asked == 5


@pytest.mark.parametrize("blur", [0, 1.2])
def test_marks_teach_the_ids(blur):
    first, later = observed(0, blur, 0.2), 3 * observed(1, blur, 0.2) + 10
    for taught in (ss.fit(first, STROKES), ss.fit([first, later], [STROKES, None]), ss.Energy(first, seeds=STROKES)):
        post = ss.sample(later, model=taught, draws=4, rng=0)
        assert post.ids == (3, 7)
        assert np.mean((post.labels == 3) != DISC) < 0.02
        assert np.mean((ss.segment(later, like=post, rng=0).labels == 3) != DISC) < 0.02


def test_a_region_may_be_marked_in_one_image_only():
    taught = ss.fit([observed(0), observed(1)], [STROKES * (STROKES == 3), STROKES * (STROKES == 7)])
    assert np.mean((ss.segment(observed(2), model=taught, rng=0).labels == 3) != DISC) < 0.02


@pytest.mark.parametrize("given", [{"labels": DISC}, {"labels": DISC * np.uint8(255)}, {"objects": DISC * 9}], ids=str)
def test_a_whole_mask_is_region_2(given):
    taught = ss.fit(-observed(0), **given)
    assert np.mean((ss.segment(-observed(1), model=taught, rng=0).labels == 2) != DISC) < 0.02


@pytest.mark.parametrize(
    ("labels", "cure"),
    [
        ([DISC * 1], "mark the background too"),
        ([STROKES[1:]], "has shape"),
        ([STROKES, STROKES], "1 images, but labels has 2"),
        ([np.arange(DISC.size).reshape(DISC.shape) // 40], "give them as objects="),
    ],
)
def test_bad_labels_are_refused_with_the_cure(labels, cure):
    with pytest.raises(ValueError, match=cure):
        ss.fit([observed(0)], labels)


def test_images_of_another_kind_are_refused(model):
    colour, volume = np.dstack([observed(seed) for seed in range(2)]), np.stack([observed(0)] * 6)
    with pytest.raises(ValueError, match=r"images of 1 channel.*has 2"):
        ss.Energy(colour, channel_axis=-1, model=model)
    with pytest.raises(ValueError, match="for 2D images, but this one is 3D"):
        ss.segment(volume, model=model)
    with pytest.raises(ValueError, match="fit a model to each kind"):
        ss.fit([observed(0), volume])
    with pytest.raises(ValueError, match="made from costs"):
        ss.Energy(observed(0), like=ss.Energy.from_costs(np.stack([DISC, ~DISC])))


def test_the_blur_follows_the_unit_and_is_estimated_for_other_pixels(model):
    image, in_microns = observed(4, 1.2, 0.15), replace(model, unit="um")
    in_nanometres = ss.Energy(ss.Image(image, (500, 500), "nm"), model=in_microns)
    assert in_nanometres.blur == pytest.approx(np.multiply(model.blur, 1000))
    assert ss.Energy(image, model=model, spacing=2).blur == pytest.approx((2.4, 2.4), rel=0.25)


def test_a_saved_model_is_the_same_model(tmp_path):
    taught = ss.fit(observed(0), STROKES, model=ss.Mixture(2))
    taught.save(tmp_path / "é.model")
    loaded = ss.load(tmp_path / "é.model")
    assert (loaded.digest, repr(loaded)) == (taught.digest, repr(taught))
    best = ss.segment(observed(1), model=tmp_path / "é.model", rng=0)
    assert np.array_equal(best.labels, ss.segment(observed(1), model=taught, rng=0).labels)
    best.save(tmp_path / "run.zarr")
    assert ss.load(tmp_path / "run.zarr").fitted.digest == taught.digest


def test_only_a_model_is_replaced_and_only_when_asked(model, tmp_path):
    path, other = tmp_path / "cells.model", replace(model, smoothness=9.0)
    model.save(path)
    model.save(path)
    with pytest.raises(ValueError, match="overwrite=True"):
        other.save(path)
    other.save(path, overwrite=True)
    assert ss.load(path).smoothness == 9
    path.write_text("mine")
    with pytest.raises(ValueError, match="never replaced"):
        model.save(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]


def test_a_damaged_or_later_model_is_refused(model, tmp_path):
    model.save(path := tmp_path / "cells.model")
    text, saved = path.read_text(), model.entries()
    harms = {
        text[:-40]: "damaged",
        text.replace('"edge_blur":1.0', '"edge_blur":2.0'): "damaged",
        json.dumps(saved | {"content": []}): "damaged",
        json.dumps(saved | {"stochseg_model": 2}): "format 2.*upgrade",
    }
    for harmed, cause in harms.items():
        path.write_text(harmed)
        with pytest.raises(ValueError, match=cause):
            ss.load(path)


def test_a_blank_image_is_the_background_of_the_others():
    dark = ss.fit([-observed(seed, inside=RADIUS < 10) for seed in range(2)])
    blank = ss.segment(observed(3, inside=np.zeros(DISC.shape)), model=dark, rng=0)
    assert dark.background == blank.background == 2
    assert (blank.labels == 2).all()


def test_outlines_calibrate_the_draws_also_where_a_search_finds_another_outline():
    y, x = np.indices((48, 64)) % [[[24]], [[32]]] - [[[11.5]], [[15.5]]]
    glow = np.exp(-((np.hypot(y, x) / 8) ** 3))
    *taught, image = (glow + np.random.default_rng(seed).normal(0, 0.02, glow.shape) for seed in range(4))
    model = ss.fit(taught, [glow > 0.3] * 3, model="means", blur=0)
    assert ss.sample(image, model=model, rng=0).measure("area", 2).mean == pytest.approx((glow > 0.3).sum(), rel=0.06)
