"""Each measurement against SciPy's or NumPy's on the decoded draws, or against geometry."""

import numpy as np
import pytest
from pictures import ball, noisy, patches
from scipy import ndimage

import stochseg as ss
from stochseg.energy.lattice import Lattice
from stochseg.measure.components import find_runs
from stochseg.measure.objects.basins import depths


@pytest.fixture(scope="module", params=[(36, 45), (9, 14, 17)], ids=["2D", "3D"])
def rough(request):
    """Nearly independent pixels, in two channels with a gap, inside a mask."""
    shape = request.param
    truth = patches(shape, (0.45, 0.55), size=2)
    image = np.stack([noisy(truth, 0.35), noisy(3 * truth, 1, seed=1)], -1)
    image[(3,) * len(shape) + (1,)] = np.nan
    mask = np.ones(shape, bool)
    mask[0] = mask[..., -2:] = False
    options = {"channel_axis": -1, "channels": [0], "mask": mask, "smoothness": 0.2, "model": "means", "blur": 0}
    post = ss.sample(given := image.copy(), draws=5, rng=0, **options)
    given[...] = 0
    return post, image, mask


def test_intensities_are_those_of_the_image_as_it_was(rough):
    post, image, _ = rough
    expected = [np.nanmean(image[draw == 2], 0) for draw in post.draws]
    np.testing.assert_allclose(post.measure("intensity", 2).raw, expected, rtol=1e-5)
    np.testing.assert_allclose(post.measure("intensity", 2, channel=1).raw, np.array(expected)[:, 1], rtol=1e-5)


@pytest.mark.parametrize("region", [1, 2])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_connected_share_is_that_of_labelled_pieces(rough, region, axis):
    post, _, mask = rough
    expected = []
    for draw in post.draws:
        pieces = np.moveaxis(ndimage.label(draw[ndimage.find_objects(mask * 1)[0]] == region)[0], axis, 0)
        expected.append(np.isin(pieces[pieces > 0], np.intersect1d(pieces[0], pieces[-1])).mean())
    np.testing.assert_allclose(post.measure("connected", region, axis=axis).raw, expected)
    assert np.array_equal(post.measure("percolates", region, axis=axis).raw, np.array(expected) > 0)


def test_the_profile_and_the_blocks_leave_out_the_mask(rough):
    post, _, mask = rough
    within = np.array([draw[1:, ..., :-2] == 2 for draw in post.draws])
    profile = post.measure("profile", 2)
    np.testing.assert_allclose(profile.raw[:, 1:], within.reshape(*within.shape[:2], -1).mean(-1))
    assert np.isnan(profile.mean[0]) and np.isnan(profile.interval()[0][0])
    parts = 5 if mask.ndim == 2 else 4
    grid = [parts] + [1] * (mask.ndim - 1)
    blocks = within.reshape(len(within), parts, -1).mean(-1)
    np.testing.assert_allclose(post.measure("blocks", 2, blocks=grid).raw.squeeze(), blocks)
    np.testing.assert_allclose(post.measure("spread", 2, blocks=grid).raw, blocks.std(1, ddof=1))


def test_corrected_counts_and_answers_stay_possible(rough):
    post, _, mask = rough
    place = np.unravel_index(np.argmin(abs(post.probability[1] - 0.7)), mask.shape)
    answer = post.measure(lambda labels: labels[place] == 2)
    assert answer.is_corrected and set(answer.draws) == {0, 1}
    as_number = post.measure(lambda labels: int(labels[place] == 2)).draws
    assert 0 <= as_number.min() < as_number.max() <= 1
    count = post.measure("count", 1)
    assert count.draws.min() >= 0 and not (count.draws % 1).any()
    assert all(end.isdigit() for end in count.rounded()[1:])


@pytest.mark.parametrize(
    ("shape", "spacing", "noise"),
    [((70, 70), (0.5, 0.5), 0.2), ((70, 70), (0.5, 0.5), 0.8), ((16, 36, 36), (2, 1, 1), 0.4)],
)
def test_the_boundary_of_a_ball_has_its_true_size(shape, spacing, noise):
    post = ss.sample(ss.Image(noisy(ball(shape, 12, spacing), noise), spacing, "um"), rng=0)
    surface = post.measure("surface", 2)
    assert surface.mean == pytest.approx(2 * np.pi * 12 * 24 ** (len(shape) - 2), rel=0.04)
    assert surface.unit == ("um" if len(shape) == 2 else "um^2")


def test_the_border_of_the_image_is_no_boundary():
    found = ss.segment(noisy(np.indices((40, 30))[0] > 17, 0.1), spacing=(1, 2))
    assert found.measure("perimeter", 2) == pytest.approx(60, rel=0.01)
    assert [found.measure(name, 2) for name in ("count", "connected")] == [1, 0]


@pytest.mark.parametrize("sides", [(1.0, 2.5), (3.0, 1.0, 1.5)])
def test_depths_are_euclidean(sides):
    within = patches((13, 17, 11)[: len(sides)], size=2) == 1
    np.testing.assert_allclose(depths(within, sides), ndimage.distance_transform_edt(within, sides), atol=1e-3)


@pytest.mark.parametrize(("shape", "share"), [((31, 40), 0.35), ((9, 12, 14), 0.08)])
def test_pieces_join_across_corners(shape, share):
    members, lattice = np.random.default_rng(0).random(shape) < share, Lattice(shape, [1] * len(shape))
    runs = find_runs(lattice, lattice.pad(members), corners=True)
    sizes = np.bincount(runs.pieces, runs.stops - runs.starts)
    expected = np.bincount(ndimage.label(members, np.ones((3,) * len(shape)))[0].ravel())[1:]
    assert np.array_equal(sizes[sizes > 0], expected)


def test_an_empty_region_measures_zero_and_has_no_objects():
    image = noisy(ball((20, 24), 6), 0.2)
    post = ss.sample(image, balloon=-1e4, draws=4, rng=0)
    assert not any((draw == 2).any() for draw in post.draws)
    for name in ("volume", "perimeter", "count", "connected", "percolates", "spread"):
        assert post.measure(name, 2).rounded() == ("0", "0", "0")
    assert np.isnan([post.measure(name, 2).mean for name in ("intensity", "thickness")]).all()
    objects = post.objects(2, split=True)
    assert len(objects) == len(objects.to_pandas()) == objects.labels.max() == 0


@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        (np.linspace(1, 2, 99), ("1.50", "1.04", "1.96")),
        (np.linspace(12_000, 12_852, 99), ("12430", "12030", "12820")),
        (np.linspace(1, 2, 99) * 1e-15, ("1.50e-15", "1.04e-15", "1.96e-15")),
        (np.r_[np.ones(50), np.full(49, np.inf)], ("inf", "1", "inf")),
        (np.tile([[1.0, 0.25]], (9, 1)), ("[1, 0.25]",) * 3),
    ],
)
def test_numbers_are_rounded_to_their_interval(draws, expected):
    estimate = ss.Estimate(draws, draws, "thing")
    assert estimate.rounded() == expected
    assert expected[0] in repr(estimate)


@pytest.mark.parametrize(
    ("quantity", "options", "message"),
    [
        ("mass", {}, "choose from 'volume'.*'connected'"),
        ("profile", {"axis": 3}, "axis is 3.*choose from"),
        ("intensity", {"channel": 2}, r"channel is 2.*\[0, 1\]"),
        ("volume", {"axis": 0}, "axis does not apply"),
        ("spread", {"blocks": 1}, "ask for more"),
        ("blocks", {"blocks": 2.5}, "whole number"),
        ("thickness", {"percentile": 100}, "between 0 and 100"),
        ("thickness_distribution", {}, "rising thicknesses"),
        ("count", {"min_size": 9, "max_size": 3}, "swap them"),
        (str, {}, "return a number"),
    ],
)
def test_bad_requests_are_explained(rough, quantity, options, message):
    with pytest.raises(ValueError, match=message):
        rough[0].measure(quantity, 2, **options)


@pytest.mark.parametrize(
    ("spacing", "unit", "expected"), [(None, None, "px"), ((0.5, 0.5), None, "units"), ((1, 1), "mm", "mm")]
)
def test_a_spacing_without_a_unit_is_not_called_pixels(spacing, unit, expected):
    post = ss.sample(ss.Image(noisy(ball((24, 24), 8), 0.2), spacing, unit), rng=0, draws=5)
    assert (post.measure("volume", 2).unit, post.measure("surface", 2).unit) == (f"{expected}^2", expected)
    assert post.objects(2).measure("diameter").unit == expected
