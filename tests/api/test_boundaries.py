"""`boundaries`, on pictures whose outlines are known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.segmentation import find_boundaries

import stochseg as ss
from stochseg.models import KernelDensity

COLOURS = np.array([[0.2, 0.3, 0.7], [0.8, 0.3, 0.2], [0.3, 0.7, 0.3], [0.9, 0.9, 0.6]])


def scene(shape=(90, 120), noise=0.04):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    truth = np.where(np.hypot(y - 0.5, x - 0.45) < 0.3, 3, np.digitize(x + 0.3 * y, [0.45, 0.95]))
    return COLOURS[truth] + noise * np.random.default_rng(0).normal(size=(*shape, 3)), find_boundaries(truth)


def agreement(found, outline, reach=2):
    """The lesser of precision and recall."""
    pairs = (found, outline), (outline, found)
    return min((ndimage.distance_transform_edt(~other)[one] <= reach).mean() for one, other in pairs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "descent"},
        {"features": lambda image: image},
        *({"model": model} for model in ("gaussian", "mixture", "kde", KernelDensity(0.2))),
    ],
)
def test_the_outlines_are_found_and_thin(options):
    image, outline = scene()
    strength = ss.boundaries(image, channel_axis=-1, chains=3, rng=0, **options)
    assert strength.shape == outline.shape and strength.min() == 0 and strength.max() <= 1
    assert agreement(strength > 0.5, outline) > 0.9
    assert ndimage.binary_erosion(strength > 0.5, np.ones((2, 2))).sum() < 3


def test_a_reduced_picture_keeps_its_outline_in_place():
    image = np.random.default_rng(0).normal(size=(601, 602)) + 20 * (np.arange(602) >= 402)
    rows, columns = np.nonzero(ss.boundaries(image, chains=2, rng=0) > 0.6)
    assert len(rows) > 550 and abs(columns.mean() - 401.5) < 1


def test_a_faint_edge_is_less_probable_than_a_strong_one():
    image = np.repeat([0, 0.9, 1], 40) + 0.02 * np.random.default_rng(0).normal(size=(40, 120))
    strength = ss.boundaries(image, chains=4, rng=0)
    strong, faint, none = (strength[:, at - 3 : at + 3].max(1).mean() for at in (40, 80, 20))
    assert strong > 0.8 and none + 0.1 < faint < strong - 0.1


def test_named_features_change_the_data_term():
    image, _ = scene()
    maps = [ss.boundaries(image, channel_axis=-1, method="descent", features=name) for name in (None, "shape-operator")]
    assert not np.array_equal(*maps)


def test_a_gap_gets_no_outline():
    image, outline = scene()
    image[40:50, 48:60] = np.nan
    assert agreement(ss.boundaries(image, channel_axis=-1, chains=3, rng=0) > 0.5, outline) > 0.9


def test_only_sampling_depends_on_the_seed_and_nothing_on_the_workers():
    def run(**options):
        return ss.boundaries(scene()[0].transpose(2, 0, 1), channel_axis=0, chains=3, **options)

    assert np.array_equal(run(rng=1, workers=1), run(rng=1, workers=2))
    assert not np.array_equal(run(rng=1), run(rng=2))
    assert np.array_equal(run(rng=1, method="descent"), run(rng=2, method="descent"))


def test_chains_from_one_region_and_from_many_agree():
    image = data.astronaut()[:256:2, 100:356:2]
    one, both = (ss.boundaries(image, channel_axis=-1, chains=chains, rng=chains) for chains in (1, 8))
    assert agreement(one > 0.5, both > 0.5) > 0.9


def test_noise_has_no_boundary_and_a_clean_drawing_has_no_other():
    assert ss.boundaries(np.random.default_rng(0).normal(size=(90, 120)), chains=2, rng=0).max() < 0.5
    image, outline = scene(noise=0)
    assert agreement(ss.boundaries(image, channel_axis=-1, chains=2, rng=0) > 0.5, outline) > 0.95


def test_pretrained_features_find_the_outlines_and_change_the_map():
    pytest.importorskip("transformers", reason="needs the deep extra")
    image, outline = scene()
    maps = [ss.boundaries(image, channel_axis=-1, features=name, chains=2, rng=0) for name in ("pretrained", None)]
    assert agreement(maps[0] > 0.5, outline) > 0.9 and not np.array_equal(*maps)


@pytest.mark.parametrize("shape", [(2, 2), (2, 50), (7, 5)])
@pytest.mark.parametrize("method", ["auto", "descent"])
def test_tiny_pictures_work(shape, method):
    strength = ss.boundaries(np.random.default_rng(0).random(shape), method=method, chains=2, rng=0)
    assert strength.shape == shape and np.isfinite(strength).all()


@pytest.mark.parametrize(
    ("image", "options", "cure"),
    [
        (np.ones((8, 8, 8)), {}, "boundary_probability"),
        (np.ones((8, 8, 3)), {}, "channel_axis=-1"),
        (np.ones((8, 8)), {}, "right image"),
        (np.eye(8), {"method": "anneal"}, "'descent'"),
        (np.eye(8), {"model": "means"}, "'gaussian'"),
        (np.eye(8), {"model": "laplacian"}, "'gaussian'"),
        (np.eye(8), {"features": "gabor"}, "'texture'"),
        (np.eye(8), {"chains": 0}, "from 1"),
    ],
)
def test_bad_input_is_told_the_cure(image, options, cure):
    with pytest.raises(ValueError, match=cure):
        ss.boundaries(image, **options)
