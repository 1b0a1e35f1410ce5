"""The table of objects against shapes whose sizes and places are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball, noisy
from scipy import ndimage
from skimage.measure import regionprops_table

import stochseg as ss

SHAPE, SPACING = (60, 80), (0.5, 0.5)
# In the order of their first pixels: one on the border, two that touch, and a small one.
DISCS = [((2, 60), 4), ((25, 20), 5), ((26, 37), 4.5), ((48, 60), 2)]
TRUTH = np.max([number * ball(SHAPE, radius, SPACING, at) for number, (at, radius) in enumerate(DISCS, 1)], axis=0)


def exactly(members):
    return ss.sample(ss.Energy.from_costs([50.0 * members, 50.0 * ~members], smoothness=0.1), draws=4, rng=0)


@pytest.fixture(scope="module")
def post():
    image = np.stack([noisy(TRUTH > 0, 0.2), noisy(10 * TRUTH, 0.2, seed=1)], -1)
    return ss.sample(ss.Image(image, SPACING, "=um", -1), channels=[0], rng=0)


def test_the_table_holds_what_was_drawn(post):
    objects = post.objects(2, split=True)
    table = objects.to_pandas()
    true = regionprops_table(TRUTH, spacing=SPACING, properties=("area", "centroid", "equivalent_diameter_area"))
    assert (objects.labels != TRUTH).sum() < 15
    assert table.index.tolist() == [1, 2, 3, 4]
    assert table.touches_border.tolist() == [True, False, False, False]
    assert table.probability.min() > 0.95
    np.testing.assert_allclose(table.volume, true["area"], rtol=0.04)
    np.testing.assert_allclose(table.diameter, true["equivalent_diameter_area"], rtol=0.02)
    np.testing.assert_allclose(table.centroid_1, true["centroid-1"], atol=0.15)
    np.testing.assert_allclose(table.intensity_1, [10, 20, 30, 40], rtol=0.04)
    assert table.volume_low[2] < table.volume[2] < table.volume_high[2]
    assert objects.mean("area").mean == pytest.approx(true["area"].mean(), rel=0.02)


@pytest.mark.parametrize(
    ("options", "number"),
    [({}, 4), ({"split": False}, 3), ({"min_size": 20}, 3), ({"max_size": 20}, 1), ({"exclude_border": True}, 3)],
)
def test_the_options_pick_objects_and_the_count_agrees(post, options, number):
    assert len(post.objects(2, **options)) == number
    assert post.measure("count", 2, **options).interval() == (number, number)


def test_a_doubtful_object_exists_as_often_as_the_draws_hold_it():
    odds = np.full((24, 24), -8.0)
    odds[3:9, 3:9], odds[15:18, 15:18] = 8, 0.6
    post = ss.sample(ss.Energy.from_costs([0 * odds, -odds], smoothness=0.6), draws=100, rng=0)
    sizes = np.array([(draw[14:19, 14:19] == 2).sum() for draw in post.draws])
    objects = post.objects(2)
    assert 0.2 < objects["probability"][1] < 0.95
    assert objects["probability"] == pytest.approx([1, (sizes >= 3).mean()], abs=0.1)
    assert objects["volume"][1] == pytest.approx(sizes[sizes >= 3].mean(), rel=0.12)


def test_balls_in_thick_slices_are_parted():
    shape, spacing = (12, 28, 44), (2.5, 1, 1)
    one, other = (ball(shape, 9, spacing, (5.3, 13, x)) for x in (13, 29))
    objects = ss.sample(noisy(one | other, 0.3), spacing=spacing, rng=0).objects(2, split=True)
    np.testing.assert_allclose(objects["diameter"], [18, 18], rtol=0.03)
    np.testing.assert_allclose(objects["centroid_0"], 5.3 * 2.5, atol=0.3)


def test_bad_requests_are_explained(post):
    with pytest.raises(ValueError, match=r"choose from \[1, 2\]"):
        post.objects(3)
    with pytest.raises(ValueError, match="choose one"):
        post.objects(2).mean("intensity")
    with pytest.raises(ValueError, match="objects are no replicates"):
        ss.compare(post.objects(2).measure("volume"), post.objects(2).measure("volume"))


def test_no_correction_makes_the_mean_object_larger_than_its_region(monkeypatch):
    post = ss.sample(noisy(ball((48, 48), 15), 0.5), rng=0)
    monkeypatch.setattr(
        "stochseg.uncertainty.quantity._errors",
        lambda quantity, raw, simulation: np.full((8, *raw.shape[1:]), -1000.0 * quantity.name.startswith("mean")),
    )
    assert post.objects(2).mean("volume").draws.max() <= post.measure("volume", 2).draws.max()


@pytest.mark.parametrize(("shape", "spacing"), [((70, 90), (0.5, 0.5)), ((20, 44, 60), (1, 0.5, 0.5))])
def test_shapes_and_totals_are_those_of_an_ellipsoid(shape, spacing):
    places = (np.moveaxis(np.indices(shape), 0, -1) - np.divide(shape, 2)) * spacing
    turned = np.stack(
        [places[..., -1] * 0.8 + places[..., -2] * 0.6, places[..., -1] * 0.6 - places[..., -2] * 0.8], -1
    )
    inside = np.sum((turned / [12, 7]) ** 2, -1) + (places[..., 0] / 7) ** 2 * (len(shape) == 3) < 1
    post = ss.sample(noisy(5 * inside, 1), spacing=spacing, draws=12, rng=0)
    row = post.objects(2).to_pandas().loc[1]
    # Ramanujan's perimeter, and the surface of a prolate spheroid.
    e = np.sqrt(1 - (7 / 12) ** 2)
    perimeter, surface = np.pi * (57 - np.sqrt(43 * 33)), 2 * np.pi * 49 * (1 + 12 / 7 / e * np.arcsin(e))
    expected = {"major_axis": 24, "minor_axis": 14, "total_intensity_0": 5 * inside.sum()}
    if len(shape) == 2:
        expected |= {"perimeter": perimeter, "roundness": 4 * np.pi**2 * 84 / perimeter**2}
    else:
        expected |= {"surface": surface, "roundness": 4 * np.pi * (12 * 49) ** (2 / 3) / surface}
    for name, value in expected.items():
        assert row[name] == pytest.approx(value, rel=0.035), name
        assert row[f"{name}_low"] <= row[name] <= row[f"{name}_high"]


def test_a_perimeter_takes_in_cuts_and_the_border(post):
    objects = post.objects(2)
    true = regionprops_table(TRUTH, properties=["perimeter_crofton"])["perimeter_crofton"] * SPACING[0]
    np.testing.assert_allclose(objects["perimeter"], true, rtol=0.06)
    assert {objects.powers[name] for name in ("perimeter_low", "centroid_0", "major_axis")} == {1}


def test_an_object_without_valid_pixels_has_no_intensity():
    ratio = np.where(TRUTH == 4, np.nan, 15.0)
    objects = ss.sample(np.dstack([noisy(TRUTH > 0, 0.2), ratio]), channel_axis=-1, channels=[0], rng=0).objects(2)
    np.testing.assert_allclose(objects["intensity_1"], [15, 15, 15, np.nan], rtol=1e-4)
    assert np.isnan(objects["total_intensity_1"][3])
    assert objects.mean("intensity", channel=1).mean == pytest.approx(15)


def test_a_faint_object_is_no_larger_than_its_region():
    odds = np.full((24, 24), -8.0)
    odds[15:18, 15:18] = 0.6
    post = ss.sample(ss.Energy.from_costs([0 * odds, -odds], smoothness=0.6), draws=50, rng=0)
    objects, region = post.objects(2), post.measure("volume", 2)
    assert objects["probability"][0] < 0.95
    assert objects["volume"][0] <= region.mean and objects["volume_high"][0] <= region.interval()[1]


@given(st.sampled_from([(9, 11), (4, 5, 6), (1, 8, 9)]), st.sampled_from([None, True, False]), st.integers(0, 999))
@settings(max_examples=15)
def test_objects_share_out_any_region(shape, split, seed):
    members = np.random.default_rng(seed).random(shape) < seed % 10 / 9
    objects = exactly(members).objects(2, split=split, min_size=0)
    assert np.array_equal(objects.labels > 0, members)
    assert np.array_equal(objects.measure("volume").mean, np.bincount(objects.labels.ravel())[1:])
    assert len(objects.to_pandas()) == objects.labels.max()
    if split is False:
        assert np.array_equal(objects.labels, ndimage.label(members, np.ones((3,) * len(shape)))[0])
