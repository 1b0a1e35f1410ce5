"""Tiles against an untiled run, and against the truth, with the model fitted on a small share of the image."""

import numpy as np
import pytest
from tiled import blobs, same, seen

import stochseg as ss
from stochseg.tiles import memory, mosaic

SHAPE = (320, 320)
RADIUS = np.hypot(*(np.indices(SHAPE) - 160)) / 145


@pytest.fixture(autouse=True)
def small_mosaic(monkeypatch):
    monkeypatch.setitem(memory.SAMPLE_PIXELS, 2, 2**14)
    monkeypatch.setitem(mosaic._BLOCK_SIDE, 2, 40)


def wrong(result, truth):
    labels = np.asarray(result.labels)
    return (labels != truth)[labels > 0].mean()


@pytest.mark.parametrize(("noise", "blur"), [(0.6, 0), (0.2, 1)])
def test_maps_and_intervals_are_those_of_an_untiled_run(tmp_path, noise, blur):
    truth = blobs(SHAPE, 5)
    image = seen(truth, noise, blur)
    tiled, whole = ss.sample(image, output=tmp_path, tile=80, halo=16, rng=0), ss.sample(image, rng=0)
    assert tiled.converged and "16 tiles" in tiled.tiling_note
    assert wrong(tiled, truth) < 1.1 * wrong(whole, truth)
    assert tiled.blur == pytest.approx(whole.blur, abs=0.15)

    first, second = np.asarray(tiled.probability[1]), whole.probability[1]
    doubtful, near = abs(first + second - 1) < 0.9, np.isin(np.arange(320) % 80, [0, 79])
    seams = near[:, None] | near
    at_seams, elsewhere = (np.std((first - second)[doubtful & where]) for where in (seams, ~seams))
    assert at_seams < 1.25 * elsewhere

    for quantity in ("fraction", "surface", "intensity"):
        mine, theirs = tiled.measure(quantity, 2), whole.measure(quantity, 2)
        assert mine.is_corrected and abs(mine.mean - theirs.mean) < 1.5 * mine.sd
        assert 0.7 < mine.sd / theirs.sd < 3.5
    assert np.allclose(tiled.measure("fraction", 1).draws + tiled.measure("fraction", 2).draws, 1)
    assert tiled.measure("count", 2).raw.mean() == pytest.approx(whole.measure("count", 2).raw.mean(), abs=3)


@pytest.mark.parametrize("regions", [2, 3])
def test_a_rare_phase_is_found_and_tiles_without_it_stay_without(tmp_path, regions):
    truth = blobs(SHAPE, 5) if regions == 3 else np.ones(SHAPE, np.uint8)
    truth[np.hypot(*(np.indices(SHAPE).T - (230, 100)).T) < 7] = regions
    best = ss.segment(seen(truth, 0.2), regions=regions, output=tmp_path, tile=160, rng=0)
    assert best.measure("volume", regions) == pytest.approx((truth == regions).sum(), abs=8)
    assert wrong(best, truth) < 0.003


def test_a_drawing_whose_sampled_blocks_are_blank(tmp_path):
    truth = np.ones(SHAPE, np.uint8)
    truth[205:215, 90:105] = 2
    assert wrong(ss.segment(truth, output=tmp_path, tile=160, rng=0), truth) == 0


def test_light_that_varies_by_more_than_the_contrast_is_divided_out(tmp_path):
    truth = blobs(SHAPE, 4)
    best = ss.segment(seen(truth, 0.25) + np.linspace(0, 2, 320), output=tmp_path, tile=160, rng=0)
    assert best.model == "local" and wrong(best, truth) < 0.005


@pytest.mark.parametrize("mask", ["specimen", None])
def test_air_and_padding_are_left_out_as_without_tiles(tmp_path, mask):
    truth = blobs(SHAPE, 3)
    if mask:
        image = np.where(RADIUS < 1, (truth + 2) * (1 + 0.15 * RADIUS**2), 0) + seen(0 * truth, 0.2)
    else:
        image = np.where(RADIUS < 1.1, seen(truth, 0.2), -3)
    best, whole = ss.segment(image, mask=mask, output=tmp_path, tile=160, rng=0), ss.segment(image, mask=mask, rng=0)
    assert np.mean((np.asarray(best.labels) > 0) != (whole.labels > 0)) < 0.001
    assert wrong(best, truth) < 0.005 and len(best.cautions) == len(whole.cautions)


def test_seeds_teach_and_corrections_are_obeyed_in_chosen_channels(tmp_path):
    truth = blobs(SHAPE, 5)
    image = np.stack([seen(0 * truth, 5), seen(truth, 0.4, seed=2), -seen(truth, 0.4, seed=3)])
    ids, (seeds, corrections) = np.array([0, 700, 3])[truth], np.zeros((2, *SHAPE), int)
    seeds[300, 250:], corrections[10:14, 10:14] = ids[300, 250:], 703 - ids[10:14, 10:14]
    options = {"channel_axis": 0, "channels": [1, 2], "seeds": seeds, "corrections": corrections}
    best = ss.segment(image, output=tmp_path, tile=160, rng=0, **options)
    assert best.ids == (3, 700) and wrong(best, ids) < 0.006
    assert same(best.labels[10:14, 10:14], corrections[10:14, 10:14])
    assert best.measure("intensity", 3) == pytest.approx(image[:, np.asarray(best.labels) == 3].mean(1), abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 161, 161), (161, 161, 1), (5, 81, 81)])
def test_thin_volumes_with_slivers_of_tiles_gaps_and_uneven_light(tmp_path, shape):
    truth = blobs(shape, 3)
    image = seen(truth, 0.2) + np.linspace(0, 1, shape[1])[:, None]
    gap = tuple(slice(10, 40) if n > 5 else slice(None) for n in shape)
    image[gap], truth[gap] = np.nan, 0
    best = ss.segment(image, spacing=1, output=tmp_path, tile=80, halo=4, rng=0)
    assert best.model == "local" and np.mean((np.asarray(best.labels) != truth)[truth > 0]) < 0.01
    assert best.measure("profile", 2, axis=1) == pytest.approx((np.asarray(best.labels) == 2).mean((0, 2)))
