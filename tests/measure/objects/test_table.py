"""The table of objects against shapes whose sizes and places are known."""

import numpy as np
import pytest
from pictures import ball, noisy
from skimage.measure import regionprops_table

import stochseg as ss

SHAPE, SPACING = (60, 80), (0.5, 0.5)
# In the order of their first pixels: one on the border, two that touch, and a small one.
DISCS = [((2, 60), 4), ((25, 20), 5), ((26, 37), 4.5), ((48, 60), 2)]
TRUTH = np.max([number * ball(SHAPE, radius, SPACING, at) for number, (at, radius) in enumerate(DISCS, 1)], axis=0)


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
    np.testing.assert_allclose(table.probability, 1)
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
