"""Picking objects out by marks or a box, on phantoms whose truth is known."""

import numpy as np
import pytest
from enumeration import distribution
from scipy.ndimage import gaussian_filter, label

import stochseg as ss

QUICK = {"rng": 0, "draws": 8, "workers": 1}
BOX = np.s_[14:62, 8:56]


def ball(shape, centre, radius, spacing=None):
    steps = spacing or (1,) * len(shape)
    return sum(((at - c) * step) ** 2 for at, c, step in zip(np.indices(shape), centre, steps, strict=True)) < radius**2


WANTED, TWIN = ball((80, 120), (38, 32), 18), ball((80, 120), (42, 90), 18)


def twins(colour=True, noise=8):
    """Two discs that look alike, as 8-bit data."""
    clean = np.where((WANTED | TWIN)[..., None], [190, 70, 60], [60, 120, 90])
    noisy = (clean + np.random.default_rng(0).normal(0, noise, clean.shape)).clip(0, 255).astype(np.uint8)
    return noisy if colour else noisy[..., 0]


def dots():
    seeds = np.zeros(WANTED.shape, int)
    seeds[38, 32], seeds[5, 60] = 2, 1
    return seeds


HINTS = pytest.mark.parametrize("hint", [{"seeds": dots(), "connected": True}, {"box": BOX}], ids=["marks", "box"])


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


@HINTS
@pytest.mark.parametrize(("colour", "noise"), [(True, 8), (True, 0), (False, 0), (False, 65)])
def test_the_look_alike_is_left(hint, colour, noise):
    posterior = ss.sample(twins(colour, noise), channel_axis=-1 if colour else None, **hint, **QUICK)
    assert overlap(posterior.labels == 2, WANTED) > 0.93
    assert posterior.probability[1][TWIN].max() == 0


def test_marks_alone_take_the_look_alike():
    assert overlap(ss.sample(twins(), channel_axis=-1, seeds=dots(), **QUICK).labels == 2, WANTED | TWIN) > 0.93


@HINTS
@pytest.mark.parametrize("options", [{}, {"edges": False}, {"model": "means"}, {"model": "local"}, {"model": "kde"}])
def test_segment_picks_too(hint, options):
    assert overlap(ss.segment(twins(), channel_axis=-1, rng=0, **hint, **options).labels == 2, WANTED) > 0.93


@HINTS
@pytest.mark.parametrize("certainty", [2, 50])
def test_given_costs(hint, certainty):
    either = WANTED | TWIN
    costs = certainty * (np.stack([either, ~either]) + np.random.default_rng(0).normal(0, 0.3, (2, *either.shape)))
    assert overlap(ss.sample(ss.Energy.from_costs(costs, **hint), **QUICK).labels == 2, WANTED) > 0.93


@pytest.mark.parametrize("by", ["marks", "box"])
def test_a_volume_with_thick_slices(by):
    shape, spacing = (16, 36, 72), (2, 1, 1)
    wanted, twin = (ball(shape, (8, 18, x), 11, spacing) for x in (18, 54))
    image = (wanted | twin) + np.random.default_rng(0).normal(0, 0.4, shape)
    seeds = np.zeros(shape, int)
    seeds[8, 18, 14:22], seeds[1, 2, 20:50] = 2, 1
    hint = {"seeds": seeds, "connected": True} if by == "marks" else {"box": np.s_[1:15, 4:32, 4:32]}
    assert overlap(ss.sample(image, spacing=spacing, **hint, **QUICK).labels == 2, wanted) > 0.9


def test_objects_that_look_alike_keep_their_own_ids():
    seeds = dots() * 3
    seeds[42, 90] = 9
    labels = ss.sample(twins(), channel_axis=-1, seeds=seeds, connected=True, **QUICK).labels
    assert (labels == 3 + 3 * WANTED + 6 * TWIN).mean() > 0.99


@pytest.mark.parametrize("hint", ["marks", "box"])
def test_a_small_object_in_a_large_image(hint):
    wanted = ball((400, 400), (100, 300), 6)
    image = (wanted | ball((400, 400), (160, 250), 6)) + np.random.default_rng(0).normal(0, 0.2, wanted.shape)
    seeds = np.zeros(wanted.shape, int)
    seeds[100, 298:302], seeds[200:300, 100] = 2, 1
    options = {"seeds": seeds, "connected": True} if hint == "marks" else {"box": np.s_[90:110, 290:310]}
    assert overlap(ss.sample(image, **options, **QUICK).labels == 2, wanted) > 0.9


@pytest.mark.parametrize("box", [np.s_[:62, :56], np.s_[:, :60], np.s_[-500:500, 0:-60], "14:62,:56"], ids=str)
def test_a_loose_box_at_the_edge(box):
    assert overlap(ss.sample(twins(), channel_axis=-1, box=box, **QUICK).labels == 2, WANTED) > 0.93


@HINTS
def test_a_mask_and_missing_pixels(hint):
    image, mask = twins().astype(float), np.ones(WANTED.shape, bool)
    image[28:36, 24:36], image[60:, 60:80], mask[:, 64:68] = np.nan, np.inf, False
    labels = ss.sample(image, channel_axis=-1, mask=mask, **hint, **QUICK).labels
    assert overlap(labels == 2, WANTED) > 0.93
    assert np.array_equal(labels == 0, ~mask)


@HINTS
def test_gray_stored_as_colour_and_a_volume_of_one_slice(hint):
    gray = twins(colour=False)
    assert overlap(ss.sample(np.dstack([gray] * 3), channel_axis=-1, **hint, **QUICK).labels == 2, WANTED) > 0.93
    deep = {"box": (slice(None), *BOX)} if "box" in hint else {**hint, "seeds": dots()[None]}
    assert overlap(ss.sample(gray[None], **deep, **QUICK).labels[0] == 2, WANTED) > 0.93


def test_marks_correct_a_box():
    seeds = dots()
    seeds[42, 80:100] = 1
    labels = ss.sample(twins(), channel_axis=-1, box=np.s_[10:70, 5:115], seeds=seeds, connected=True, **QUICK).labels
    assert overlap(labels == 2, WANTED) > 0.93


@HINTS
def test_dtype_scale_workers_and_passing_back_change_nothing(hint):
    image = twins(noise=40)
    first = ss.sample(image, channel_axis=-1, **hint, **QUICK)
    chosen = {"model": first.model, "smoothness": first.smoothness, "temperature": first.temperature}
    chosen["blur"] = first.blur
    assert first.entropy.any()
    for other, options in (
        (image.astype(np.float32) / 255, {}),
        (image.astype(np.uint16) * 257, {"workers": 2}),
        (image * 1e-9 - 3e-8, chosen),
    ):
        again = ss.sample(other, channel_axis=-1, **hint, **QUICK | options)
        assert np.array_equal(again.probability, first.probability)


def test_a_given_blur_is_modelled():
    image = gaussian_filter(1.0 * (WANTED | TWIN), 1.5) + np.random.default_rng(0).normal(0, 0.1, WANTED.shape)
    posterior = ss.sample(image, box=BOX, model="means", blur=1.5, **QUICK)
    assert np.allclose(posterior.blur, 1.5)
    assert overlap(posterior.labels == 2, WANTED) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_one_marked_pixel_a_region_is_enough_under_heavy_noise(seed):
    rng = np.random.default_rng(seed)
    image = np.where(WANTED[..., None], [0.7, 0.3, 0.3], [0.3, 0.5, 0.6]) + rng.normal(0, 0.35, (80, 120, 3))
    labels = ss.segment(image, channel_axis=-1, seeds=dots(), connected=True, rng=0).labels
    assert overlap(labels == 2, WANTED) > 0.9


def test_position_decides_where_looks_say_nothing():
    image = np.random.default_rng(0).normal(size=WANTED.shape)
    seeds = 2 * ball(image.shape, (38, 32), 12) + (ball(image.shape, (38, 32), 26) ^ ball(image.shape, (38, 32), 24))
    for hint, least in (({"seeds": seeds, "connected": True}, 0.85), ({"box": BOX}, 0.4)):
        posterior = ss.sample(image, **hint, rng=0, workers=1)
        low, high = posterior.measure("volume", 2).interval(0.9)
        assert overlap(posterior.labels == 2, WANTED) > least
        assert high - low > 0.3 * WANTED.sum()


def test_a_piece_in_doubt_widens_the_interval():
    """A band of the object's own brightness touches it, and runs out of the box."""
    band = np.zeros(WANTED.shape, bool)
    band[:, 48:64] = True
    widths = []
    for clean in (WANTED, WANTED | band):
        image = clean + np.random.default_rng(0).normal(0, 0.15, clean.shape)
        posterior = ss.sample(image, box=np.s_[12:64, 8:60], rng=0, workers=1)
        assert overlap(posterior.labels == 2, WANTED) > 0.85
        widths.append(np.ptp(posterior.measure("volume", 2).interval(0.9)) / WANTED.sum())
    assert widths[0] < 0.01 < 0.03 < widths[1]


def test_a_box_leaves_specks_beside_its_object():
    image = WANTED | ball(WANTED.shape, (18, 12), 3) | ball(WANTED.shape, (58, 52), 3)
    posterior = ss.sample(gaussian_filter(image * 1.0, 1), box=BOX, **QUICK)
    assert label(posterior.probability[1] > 0)[1] == 1


def test_draws_from_costs_in_a_box_follow_the_stated_energy():
    rng = np.random.default_rng(0)
    costs, edges = rng.normal(size=(2, 3, 4)), rng.uniform(0.2, 1, (3, 4))
    energy = ss.Energy.from_costs(costs, box=np.s_[:, 1:], edges=edges, smoothness=0.5, temperature=3)
    labellings, chances = distribution(energy)
    exact = np.tensordot(chances, labellings == 2, 1)
    assert ((exact > 0.1) & (exact < 0.9)).any()
    assert abs(ss.sample(energy, draws=2000, rng=0, workers=1).probability[1] - exact).max() < 0.03


def test_an_object_outside_the_box_has_infinite_energy():
    energy = ss.Energy(twins(), channel_axis=-1, box=BOX)
    assert energy(1 + WANTED) < energy(np.ones(WANTED.shape, int)) < energy(1 + (WANTED | TWIN)) == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connected": True}, "no seeds"),
        ({"connected": "yes", "seeds": dots()}, "'yes'.*True or False"),
        ({"connected": True, "seeds": dots() == 2}, "1 region.*mark every region"),
        ({"connected": True, "seeds": dots().T}, r"shape \(120, 80\)"),
        ({"connected": True, "seeds": dots() == 1, "box": BOX}, "no mark is 2"),
        ({"box": np.s_[30:30, 5:50]}, "30, 30.*holds no pixel"),
        ({"box": np.s_[90:100, 5:50]}, r"\(80, 120\).*holds no pixel"),
        ({"box": np.s_[:, 0:500]}, "leaves no pixel outside"),
        ({"box": BOX, "mask": WANTED}, "no pixel inside the mask outside"),
        ({"box": (14, 62, 8, 56)}, "needs a slice"),
        ({"box": np.s_[14:62]}, "needs a slice"),
        ({"box": np.s_[14:62:2, 8:56]}, "without a step"),
        ({"box": np.s_[14.5:62, 8:56]}, "whole numbers"),
        ({"box": "14-62,8-56"}, "14-62.*as the text 20:60,30:90"),
        ({"box": BOX, "regions": 3}, "3 is named"),
        ({"box": np.s_[:, 60:], "seeds": dots()}, r"pixel \(38, 32\).*widen the box"),
        ({"box": BOX, "seeds": np.ones(WANTED.shape, int)}, "all of it as background"),
    ],
)
def test_bad_hints_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        ss.Energy(twins(), channel_axis=-1, **options)
    with pytest.raises(ValueError, match=None if "regions" in options else message):
        ss.Energy.from_costs(np.stack([WANTED, ~WANTED]), **options)
