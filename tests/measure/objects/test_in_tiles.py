"""Objects of a run in tiles are those of the same image in memory."""

import numpy as np
import pytest
from pictures import ball, noisy

import stochseg as ss


def discs(shape, radius, centres):
    return np.max([number * ball(shape, radius, 1.0, at) for number, at in enumerate(centres, 1)], axis=0)


# Cuts along a seam and across one, an object on a corner of tiles, and one whose hole lies on a seam.
SCENES = {
    2: (discs((64, 80), 8, [(12, 24.5), (12, 39), (32, 64), (51, 31), (40, 21), (54, 64)]), (54, 64), 32),
    3: (discs((16, 16, 48), 6, [(8, 8, 8), (8, 8, 18.5), (8, 8, 33)]), (8, 8, 32), 16),
}


@pytest.fixture(scope="module", params=SCENES)
def runs(request, tmp_path_factory):
    truth, hole, tile = SCENES[request.param]
    image = noisy((truth > 0) & ~ball(truth.shape, 2.5, 1.0, hole), 0.05)
    options = {"model": "means", "blur": 0, "draws": 4, "rng": 0}
    tiled = ss.sample(image, output=tmp_path_factory.mktemp("objects") / "run.zarr", tile=tile, **options)
    return tiled, ss.sample(image, **options), truth


def assert_alike(mine, theirs):
    assert np.mean(np.asarray(mine.labels) != theirs.labels) < 0.002
    assert list(mine.columns) == list(theirs.columns)
    for name in mine.columns.keys() - {name for name in mine.columns if name.endswith(("_low", "_high", "bility"))}:
        np.testing.assert_allclose(mine[name] * 1.0, theirs[name] * 1.0, rtol=0.03, err_msg=name)


def test_cuts_do_not_depend_on_the_tiles(runs):
    tiled, whole, truth = runs
    found = tiled.objects(2, split=True)
    assert len(found) == truth.max()
    assert_alike(found, whole.objects(2, split=True))


@pytest.mark.parametrize("runs", [3], indirect=True)
def test_markers_and_parents_do_not_either(runs):
    tiled, whole, truth = runs
    markers = truth * (np.random.default_rng(0).random(truth.shape) < 0.1)
    cells = tiled.objects(2, around=markers)
    assert_alike(cells, whole.objects(2, around=markers))
    assert tiled.objects(2, within=cells).per_parent("count").mean == pytest.approx(1, abs=0.3)
