"""Measurements that are put together from tiles, against NumPy and SciPy on the whole draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from tiled import QUICK, blobs, seen

import stochseg as ss
from stochseg.features.palette import Codebook
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.measure.blocks import BlockGrid
from stochseg.measure.seams import Seams, overlapping
from stochseg.tiles.bias import Bias
from stochseg.tiles.verdict import TiledDiagnostics


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    image, mask = seen(blobs((20, 33, 40), 2), 0.4), np.ones((33, 40), bool)
    image[5, 5:9], mask[:, :17] = np.nan, False
    output = tmp_path_factory.mktemp("volume")
    post = ss.sample(image, mask=mask, spacing=(2, 1, 1), output=output, tile=16, **QUICK | {"halo": 4})
    return post, image, np.array([np.asarray(draw) for draw in post.draws])


def test_sums_are_those_of_the_draws(volume):
    post, image, draws = volume
    assert not draws[..., :17].any() and draws[..., 17:].all()
    members = draws[..., 17:] == 2
    assert np.array_equal(post.measure("volume", 2).raw, 2 * members.sum((1, 2, 3)))
    assert np.allclose(post.measure("profile", 2, axis=1).raw, members.mean((1, 3)))
    assert np.allclose(
        post.measure("blocks", 2, blocks=(2, 3, 1)).raw[..., 0], members.reshape(16, 2, 10, 3, -1).mean((2, 4))
    )
    assert np.allclose(
        post.measure("spread", 2, blocks=(2, 1, 1)).raw, members.reshape(16, 2, -1).mean(2).std(1, ddof=1)
    )
    assert np.allclose(post.measure("intensity", 2).raw, [np.nanmean(image[draw == 2]) for draw in draws])
    assert np.allclose(post.probability[1], (draws == 2).mean(0))
    assert np.allclose(post.entropy[np.asarray(post.probability[1] == 0.5)], 1)


@pytest.mark.parametrize("axis", [0, 2])
def test_pieces_span_the_mask_as_in_the_whole_draws(volume, axis):
    post, _, draws = volume

    def share(members):
        pieces = ndimage.label(members)[0]
        return np.isin(pieces[members], np.intersect1d(pieces.take(0, axis), pieces.take(-1, axis))).mean()

    expected = [share(draw[..., 17:] == 2) for draw in draws]
    assert max(expected) > 0 and np.allclose(post.measure("connected", 2, axis=axis).raw, expected)
    assert np.array_equal(post.measure("percolates", 2, axis=axis).raw, np.greater(expected, 0))


@pytest.mark.parametrize("picking", [{"split": False}, {"split": False, "min_size": 20, "exclude_border": True}])
def test_objects_are_those_of_an_untiled_run(tmp_path_factory, picking):
    image, output = seen(blobs((96, 100), 3.5), 0.25), tmp_path_factory.getbasetemp() / "objects"
    mine = ss.sample(image, output=output, tile=32, **QUICK).objects(2, **picking)
    theirs = ss.sample(image, rng=0).objects(2, **picking)
    assert len(mine) == len(theirs) > 1 and list(mine.columns) == list(theirs.columns)
    assert np.mean(np.asarray(mine.labels) != theirs.labels) < 0.01
    assert np.array_equal(mine["touches_border"], theirs["touches_border"])
    for column, tolerance in {"volume": 12, "centroid_1": 0.6, "intensity_0": 0.1}.items():
        assert np.allclose(mine[column], theirs[column], atol=tolerance)
    assert mine.mean("diameter").mean == pytest.approx(theirs.mean("diameter").mean, rel=0.02)


def test_objects_that_touch_only_at_a_corner_of_tiles_are_one(tmp_path):
    image = np.zeros((32, 32, 32))
    image[10:16, 10:16, 10:16] = image[16:22, 16:22, 16:22] = image[2:6, 12:20, 24:28] = 1
    assert ss.segment(image, smoothness=0.1, output=tmp_path, tile=16).measure("count", 2) == 2


@given(st.lists(st.integers(1, 9), min_size=2, max_size=3), st.integers(1, 5), st.integers(0, 99))
def test_seams_join_pieces_in_any_order(shape, side, seed):
    rng, grid = np.random.default_rng(seed), BlockGrid(tuple(shape), side)
    members, seams, own = rng.random(shape) < 0.55, Seams(grid.counts, lambda a, b: overlapping(a, b)[0]), {}
    for tile in map(tuple, rng.permutation(grid.positions).tolist()):
        own[tile], count = ndimage.label(members[grid.box(tile)])
        seams.add(tile, count, [(own[tile].take(0, axis), own[tile].take(-1, axis)) for axis in range(len(shape))])
    (count, wholes), joined, (expected, total) = seams.joined(), np.zeros(shape, int), ndimage.label(members)
    for tile, pieces in own.items():
        joined[grid.box(tile)] = np.append(0, wholes[tile] + 1)[pieces]
    assert count == total == len({*zip(joined[members], expected[members], strict=True)})


@given(st.integers(2, 300), st.integers(0, 99))
def test_any_value_gets_the_nearest_code(count, seed):
    rng = np.random.default_rng(seed)
    known, new = np.sort(rng.choice(1000, count, replace=False)), rng.integers(-500, 1500, 200) + 0.25
    codes = Codebook.of(known.astype(np.float32)[None, :, None]).codes(
        np.append(new, np.nan).astype(np.float32)[:, None]
    )
    assert np.array_equal(codes, [*abs(new[:, None] - known).argmin(1), count])


def test_the_error_that_tiles_share_grows_with_the_image_and_not_with_its_root():
    shifts = np.random.default_rng(0).normal(5, 2, 72)[:, None] * [1, -1]
    model = {"bias.doubt": np.array([50.0, 50.0]), "bias.volume": np.stack([0 * shifts, shifts])}
    grown = Bias(model, np.array([5000.0, 5000.0]), 30).of_sizes()
    assert np.allclose([grown.mean(0), grown.std(0)], [100 * shifts.mean(0), 100 * shifts.std(0)])


def test_failing_tiles_fail_the_whole_if_they_hold_much_of_a_regions_doubt():
    good, bad = (Diagnostics({"energy": rhat}, {"energy": 99}, 150, 4, 36, 300, True) for rhat in (1.0, 1.5))
    tiles, doubts = {f"[{number}]": bad if number < 2 else good for number in range(100)}, np.full((100, 3), 40.0)
    whole = TiledDiagnostics.of(tiles, doubts)
    assert whole.converged and list(whole.failing) == ["[0]", "[1]"] and "[0], [1]" in str(whole)
    doubts[5:, 2] = 0
    assert not TiledDiagnostics.of(tiles, doubts).converged
