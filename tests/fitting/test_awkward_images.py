"""Images that a plain fit gets wrong, against how they were made."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball, noisy, patches
from scipy import ndimage

import stochseg as ss
from stochseg.features.saturation import Saturation

SHAPE = (96, 96)
DISCS = np.any([ball(SHAPE, 9.5, centre=(y + x / 90, x)) for y in (20, 48, 76) for x in (24.3, 52, 80.6)], axis=0)
ROWS, COLUMNS = np.indices(SHAPE)
VIGNETTE = 1 - ((ROWS - 40) ** 2 + (COLUMNS - 50) ** 2) / 3e4


def found(image, **options):
    return ss.segment(image, rng=0, patience=1, **options)


def dice(result, truth):
    return 2 * ((result.labels == 2) & truth).sum() / ((result.labels == 2).sum() + truth.sum())


def area(image):
    return ss.sample(image, draws=20, rng=0).measure("volume", 2)


def blurred(truth, width):
    return ndimage.gaussian_filter(truth.astype(float), width)


FINE = {
    "a colony": (np.hypot(ROWS % 10 - 4.5, COLUMNS % 10 - 4.3) < 3.8) & ball(SHAPE, 38),
    "fibres": ((0.9 * COLUMNS + 0.4 * ROWS + 3 * np.sin(ROWS / 9)) % 6 < 2.5) & ball(SHAPE, 38),
    "tiny spots": (np.hypot(ROWS % 6 - 2.4, COLUMNS % 6 - 2.6) < 1.6) & ball(SHAPE, 30),
}


@pytest.mark.parametrize("truth", FINE.values(), ids=FINE)
def test_fine_dense_structure_is_kept_as_well_as_by_the_right_threshold(truth):
    image = noisy(truth, 0.2)
    assert ((found(image).labels == 2) != truth).sum() <= ((image > 0.5) != truth).sum()


BLANKS = {
    "few photons": lambda rng: rng.poisson(0.15, SHAPE),
    "photons under a vignette": lambda rng: rng.poisson(2000 * VIGNETTE),
    "a ramp": lambda rng: rng.normal(ROWS / 10, 1),
    "a clipped floor": lambda rng: rng.normal(-1, 2, SHAPE).clip(0).round(),
    "noisy rows": lambda rng: rng.normal(0, 1, SHAPE) + rng.normal(0, 0.3, (SHAPE[0], 1)),
    "grain": lambda rng: ndimage.gaussian_filter(rng.normal(size=SHAPE), 0.8),
    "a volume": lambda rng: rng.poisson(0.5, (12, 32, 32)),
}


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
@pytest.mark.parametrize("make", BLANKS.values(), ids=BLANKS)
def test_noise_of_any_kind_is_blank(make, seed):
    assert ss.Energy(make(np.random.default_rng(seed))).fit.is_blank


@pytest.mark.parametrize(
    "options", [{}, {"model": "kde"}, {"model": "mixture"}, {"model": "means", "smoothness": 1.2, "blur": 1}]
)
def test_a_blank_image_has_no_area_and_a_note_under_any_model(options):
    posterior = ss.sample(noisy(np.zeros(SHAPE), 1), rng=0, **options)
    assert posterior.measure("volume", 2).interval(0.9) == (0, 0)
    assert posterior.converged
    assert "cannot be told from noise" in posterior.cautions[0]


def test_a_constant_image_is_blank_under_a_model():
    result = found(np.zeros(SHAPE), model=ss.fit(noisy(DISCS, 0.2)))
    assert (result.labels == 1).all()
    assert result.cautions


@pytest.mark.parametrize(
    ("radius", "noise", "light"), [(5, 0.7, 0), (3, 0.05, 0), (5, 0.05, 3)], ids=["faint", "tiny", "in a vignette"]
)
def test_one_small_object_is_neither_noise_nor_an_outlier(radius, noise, light):
    truth = ball(SHAPE, radius, centre=(40, 40))
    result = found(noisy(truth, noise) + light * VIGNETTE)
    assert dice(result, truth) > 0.75
    assert result.cautions == ()


def test_steps_between_mottled_regions_are_not_taken_for_noise():
    truth = patches((128, 128), (0.5, 0.5), size=7) == 2
    assert dice(found(noisy(truth, 0.1) + noisy(0 * truth, 0.4, seed=1, grain=8)), truth) > 0.8


@pytest.mark.parametrize("height", [4, 50, -20])
@pytest.mark.parametrize("channels", [(), (1, 0.5, 0.2)])
def test_a_few_far_brighter_or_darker_pixels_take_no_region(height, channels):
    signal = DISCS + height * ball(SHAPE, 5, centre=(34, 6))
    result = found(noisy(np.multiply.outer(signal, channels or 1), 0.15), channel_axis=-1 if channels else None)
    assert dice(result, signal > 0) > 0.98
    assert "far brighter or darker" in result.cautions[0]


def test_a_bright_mineral_takes_no_region_and_leaves_no_pores_around_it():
    rock = patches((128, 128), (0.2, 0.8), size=3) == 2
    mineral = rock & ball(rock.shape, 14)
    assert dice(found(noisy(rock + 5.0 * mineral, 0.1, blur=1)), rock) > 0.985


def test_bright_nuclei_within_faint_cells_are_no_outliers():
    nuclei = ndimage.binary_erosion(DISCS, iterations=5)
    assert dice(found(noisy(DISCS + 8.0 * nuclei, 0.1)), nuclei) > 0.99


def test_touching_cells_of_unlike_brightness_are_all_found():
    heights = np.kron(np.random.default_rng(0).uniform(0.7, 1.5, (5, 5)), np.ones((16, 16)))
    assert dice(found(noisy(np.pad(heights, 10), 0.08)), np.pad(heights, 10) > 0) > 0.995


@pytest.mark.parametrize(
    ("padding", "value"), [(8, 0), (((0, 20), (0, 0)), 0), (((5, 0), (30, 0)), 255), (12, np.nan)], ids=str
)
def test_padding_with_straight_sides_is_left_out(padding, value):
    result = found(np.pad(100 + 20 * noisy(DISCS, 0.3), padding, constant_values=value))
    assert np.array_equal(result.labels > 0, np.pad(np.ones(SHAPE, bool), padding))
    assert dice(result, np.pad(DISCS, padding)) > 0.97


def test_constant_slices_and_transparent_pixels_are_left_out():
    volume = np.pad(5 + noisy(patches((8, 32, 32), size=4), 0.3), ((3, 2), (0, 0), (0, 0)))
    assert np.array_equal(found(volume).labels > 0, volume > 0)
    opaque = ROWS + COLUMNS < 150
    colours = 100 + 20 * noisy(np.dstack([DISCS] * 3), 0.3)
    result = found(np.dstack([colours, np.full(SHAPE, 255)]) * opaque[..., None], channel_axis=-1)
    assert np.array_equal(result.labels > 0, opaque)


@pytest.mark.parametrize(("dark", "bright", "gain"), [(0, 0.5, 1), (0.1, 1, 7)])
def test_sparse_photons_are_counted_as_such(dark, bright, gain):
    image = 100 + gain * np.random.default_rng(0).poisson(np.where(DISCS, bright, dark))
    assert ss.Energy(image).model == "poisson"
    assert area(image).mean == pytest.approx(DISCS.sum(), rel=0.06)


def test_fine_detail_on_a_black_ground_is_not_taken_for_photons():
    assert np.array_equal(found(FINE["tiny spots"]).labels == 2, FINE["tiny spots"])


@pytest.mark.parametrize(("ground", "height"), [(20, 330), (20, 800), (-80, 250)])
def test_saturated_objects_get_their_real_size(ground, height):
    image = noisy(ground + height * DISCS, 6, blur=1.5).clip(0, 255).round()
    assert abs((image > (image.min() + image.max()) / 2).sum() / DISCS.sum() - 1) > 0.07, "a threshold is off"
    low, high = np.divide(area(image).interval(0.9), DISCS.sum())
    assert 0.88 < low < 1 < high < 1.12


def test_a_black_ground_is_no_saturation():
    assert Saturation.of(blurred(DISCS, 1.5).round(2).astype(np.float32)[..., None], (1, 1)) is None


def test_the_noise_floor_of_a_magnitude_image_does_not_shrink_its_objects():
    image = np.hypot(noisy(DISCS, 0.15, blur=1.5), noisy(0 * DISCS, 0.15, seed=1))
    low, high = np.divide(area(image).interval(0.9), DISCS.sum())
    assert 0.9 < low < 1 < high < 1.1


def test_shading_and_blur_are_modelled_together_in_thin_pores():
    rock = patches((128, 128), (0.2, 0.8), size=2.5) == 2
    result = found(noisy(rock, 0.06, blur=1.2) + np.linspace(0, 0.5, 128))
    assert result.model == "local"
    assert result.blur == pytest.approx((1.2, 1.2), abs=0.2)
    assert (result.labels == 1).sum() == pytest.approx((~rock).sum(), rel=0.06)


def test_porosity_hardly_moves_when_pixels_are_binned():
    rock = patches((288, 288), (0.16, 0.84), size=3) == 2
    image = noisy(rock, 0.08, blur=1, grain=0.8)
    binned = image.reshape(72, 4, 72, 4).mean((1, 3))
    assert (found(binned).labels == 1).mean() == pytest.approx((~rock).mean(), rel=0.12)


@pytest.mark.parametrize("model", ["auto", "kde"])
def test_where_brightness_finds_nothing_clear_a_caution_points_to_marks(model):
    mottled = sum(noisy(np.zeros((160, 160)), 1, seed=grain, grain=grain) for grain in (1, 3, 9))
    assert "teach a model by a few marks" in ss.Energy(np.exp(mottled / 8), model=model).cautions[0]


@pytest.mark.parametrize("noise", [0.04, 0.15])
def test_a_rare_bright_region_that_was_asked_for_is_no_outlier(noise):
    truth = np.where(ball(SHAPE, 8, centre=(34, 8)), 3, patches(SHAPE, size=5))
    result = found(noisy(np.array([0, 0, 1, 4])[truth], noise, blur=1), regions=3)
    assert np.mean(result.labels != truth) < 0.03
    assert result.cautions == ()
