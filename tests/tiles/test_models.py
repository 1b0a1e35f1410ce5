"""Whatever an image in memory can be run under gives the same answer in tiles."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from tiled import blobs, same, seen

import stochseg as ss

SHAPE = (96, 128)
TRUTH = blobs(SHAPE, 6)
IMAGE = seen(TRUTH, 0.4)
SHORT = {"rng": 0, "chains": 2, "draws": 16}


def differing(tiled, whole):
    return np.mean(np.asarray(tiled.labels) != whole.labels)


def test_a_fitted_model_gives_its_ids_and_comes_back(tmp_path):
    marks = np.array([0, 7, 3])[TRUTH] * (np.arange(128) % 16 == 0)
    seeded = ss.segment(IMAGE, seeds=marks, output=tmp_path / "seeded", tile=64, rng=0)
    model, later = ss.load(seeded.path).fitted, 40 * seen(TRUTH[::-1], 0.4, seed=2)
    tiled = ss.segment(later, model=model, output=tmp_path / "later", tile=64, rng=0)
    assert tiled.ids == (3, 7) and tiled.fitted.digest == model.digest
    assert np.mean((np.asarray(tiled.labels) == 3) != (TRUTH[::-1] == 2)) < 0.015
    with pytest.raises(ValueError, match="holds a run with"):
        ss.segment(later, output=tiled.path, tile=64, rng=0)


@pytest.mark.parametrize("held", [np.asarray, da.from_array])
def test_given_costs(tmp_path, held):
    costs = np.stack([(IMAGE - 1) ** 2, (IMAGE - 2) ** 2]) / 0.32
    costs[1, :8] = np.inf
    energy = ss.Energy.from_costs(held(costs), smoothness=1.2, mask=np.indices(SHAPE)[1] > 5)
    tiled = ss.sample(energy, output=tmp_path, tile=64, **SHORT)
    assert (energy.unread is None) == (held is np.asarray)
    assert differing(tiled, ss.sample(energy, **SHORT)) < 0.005 and not (np.asarray(tiled.labels[:8]) == 2).any()
    assert (tiled.model, tiled.doubt, tiled.smoothness) == (None, "noise", 1.2)
    with pytest.raises(ValueError, match="only costs"):
        tiled.measure("intensity", 2)


@pytest.mark.parametrize(
    "features", ["texture", "filter-statistics", lambda image: ndimage.gaussian_filter(abs(image), 2)]
)
def test_features_mean_the_same_in_a_tile_of_one_texture(tmp_path, features):
    truth = np.ones(SHAPE, int)
    truth[20:80, 76:120] = 2
    image = seen(0 * truth, 1) * (2 * truth - 1)
    tiled = ss.segment(image, features=features, output=tmp_path, tile=32, rng=0)
    whole = ss.segment(image, features=features, rng=0)
    assert differing(tiled, whole) < 0.005 and len(np.unique(whole.labels)) == 2


@pytest.mark.parametrize("kind", ["mask", "probability", "both"])
def test_a_prior(tmp_path, kind):
    chances = ndimage.gaussian_filter(np.roll(TRUTH == 2, 2, 0) * 1.0, 1.5)
    chances[:, :70] = 0
    prior = {"mask": 255 * (chances > 0.5), "probability": chances, "both": np.stack([1 - chances, chances], -1)}[kind]
    tiled, whole = (ss.sample(IMAGE, prior=prior, **SHORT, **each) for each in ({"output": tmp_path, "tile": 32}, {}))
    assert differing(tiled, whole) < 0.01 and tiled.model == whole.model and tiled.doubt == "all"
    assert tiled.measure("area", 2).sd == pytest.approx(whole.measure("area", 2).sd, rel=0.4)


def test_edges_a_balloon_and_a_start(tmp_path):
    options = {"edges": True, "balloon": 0.2, "smoothness": 3, "rng": 0}
    assert (
        differing(ss.segment(IMAGE, output=tmp_path / "edges", tile=64, **options), ss.segment(IMAGE, **options))
        < 0.005
    )
    start = np.where(np.arange(128) < 64, TRUTH, 1)
    stuck = ss.segment(IMAGE, init=start, method="descent", patience=2, output=tmp_path / "start", tile=64, halo=4)
    assert np.mean(np.asarray(stuck.labels[:, :60]) != TRUTH[:, :60]) < 0.02
    assert np.mean(np.asarray(stuck.labels[:, 100:]) == 2) < np.mean(TRUTH[:, 100:] == 2) / 2


def test_doubt_about_the_model_is_shared_by_all_tiles(tmp_path):
    mottled = ndimage.gaussian_filter(seen(0 * TRUTH, 1, seed=3), 3) * 2.5 * (TRUTH == 2)
    image = seen(TRUTH, 0.05, blur=1.5) + mottled
    options = SHORT | {"model": "means", "blur": 0}
    tiled, whole = ss.sample(image, output=tmp_path / "all", tile=32, halo=16, **options), ss.sample(image, **options)
    mine, theirs = tiled.measure("area", 2), whole.measure("area", 2)
    assert tiled.doubt == whole.doubt == "all"
    assert mine.budget["definition"] == pytest.approx(theirs.budget["definition"], rel=0.25)
    assert mine.budget["definition"] > 3 * mine.budget["noise"] and np.corrcoef(mine.raw, theirs.raw)[0, 1] > 0.9
    assert same(mine.raw[:2], [(draw == 2).sum() for draw in tiled.draws[:2]])
    exact = ss.sample(image, output=tmp_path / "noise", tile=64, doubt="noise", **options)
    assert exact.doubt == "noise" and exact.measure("area", 2).budget["definition"] == 0


def test_a_calibration_moves_the_outlines_as_far(tmp_path):
    drawn = [1 + ndimage.binary_dilation(TRUTH == 2, iterations=steps) for steps in (1, 2, 2, 3)]
    calibration = ss.calibrate([IMAGE] * 4, drawn, rng=0)
    tiled, whole = (
        ss.sample(IMAGE, calibration=calibration, **SHORT, **each) for each in ({"output": tmp_path, "tile": 64}, {})
    )
    mine, theirs = tiled.measure("area", 2), whole.measure("area", 2)
    assert tiled.calibrated and theirs.mean > 1.1 * (TRUTH == 2).sum()
    assert (mine.mean, mine.sd) == pytest.approx((theirs.mean, theirs.sd), rel=0.1)


def test_cautions_and_missing_intensities_are_those_of_an_untiled_run(tmp_path):
    image = np.stack([seen(0 * TRUTH, 1), np.full(SHAPE, np.nan)], -1)
    options = {"channel_axis": -1, "channels": [0], "rng": 0}
    tiled, whole = ss.segment(image, output=tmp_path, tile=64, **options), ss.segment(image, **options)
    assert tiled.cautions == whole.cautions != ()
    assert np.isnan(tiled.measure("intensity", 1)).tolist() == [False, True]


def test_a_classifier_is_learned_from_seeds_and_serves_other_images(tmp_path):
    first, second = (seen(0 * TRUTH, 1, seed=seed) * (3 * truth - 2) for seed, truth in ((1, TRUTH), (2, TRUTH[::-1])))
    seeds = TRUTH * (np.arange(128) % 8 == 0)
    seeded = ss.segment(first, seeds=seeds, model="learned", output=tmp_path / "seeded", tile=64, rng=0)
    assert seeded.model == "learned" and np.mean(np.asarray(seeded.labels) != TRUTH) < 0.1
    options = SHORT | {"model": seeded.fitted}
    tiled, whole = ss.sample(second, output=tmp_path / "other", tile=64, **options), ss.sample(second, **options)
    assert differing(tiled, whole) < 0.02 and tiled.doubt == "all"


def test_saturated_objects_keep_their_size(tmp_path):
    truth = blobs(SHAPE, 7, 0.25)
    image = seen(truth, 0.02, blur=1.5).clip(max=1.5)
    tiled, whole = ss.sample(image, output=tmp_path, tile=64, **SHORT), ss.sample(image, **SHORT)
    mine, theirs = tiled.measure("area", 2), whole.measure("area", 2)
    assert (image > 1.25).sum() > 1.05 * mine.mean and mine.mean == pytest.approx(theirs.mean, rel=0.01)
    assert mine.sd == pytest.approx(theirs.sd, rel=0.3)


@pytest.mark.parametrize("kind", ["missing", "transparent", "slices"])
def test_padding_is_that_of_an_untiled_run(tmp_path, kind):
    image, options = IMAGE.copy(), {"rng": 0}
    if kind == "missing":
        image[:, :30] = np.nan
    elif kind == "transparent":
        opacity = 255 * (np.indices(SHAPE).sum(0) > 50)
        image, options["channel_axis"] = np.stack([*[(IMAGE * 60).clip(0, 255)] * 3, opacity], -1).astype(np.uint8), -1
    else:
        image = np.pad(seen(blobs((12, 36, 36), 3), 0.3), [(5, 2), (0, 0), (0, 0)], constant_values=-5)
    tiled, whole = ss.segment(image, output=tmp_path, tile=64, **options), ss.segment(image, **options)
    assert same(tiled.labels > 0, whole.labels > 0) and tiled.cautions == whole.cautions != ()
