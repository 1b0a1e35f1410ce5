"""With no parameter given, each kind of image gets a model that suits it."""

import numpy as np
import pytest
from pictures import ball, error, noisy, patches
from scipy import ndimage
from skimage import data

import stochseg as ss

TRUTH = patches((160, 160), size=12)


def quick(image, **options):
    return ss.sample(image, rng=0, draws=15, **options)


def test_plain_noise_gets_the_plainest_model_and_beats_any_blurred_threshold():
    image = noisy(TRUTH, 1.0)
    posterior = quick(image)
    best = min(error(1 + (ndimage.gaussian_filter(image, blur) > 1.5), TRUTH) for blur in (1, 1.5, 2, 3, 4))
    assert (posterior.model, posterior.temperature) == ("means", 1)
    assert error(posterior.labels, TRUTH) < 0.9 * best


@pytest.mark.parametrize("step", [0, 3])
def test_a_difference_in_variance_is_used_and_orders_the_labels(step):
    posterior = quick(noisy(np.zeros(TRUTH.shape), 1) * TRUTH + step * TRUTH)
    assert posterior.model == "gaussian"
    assert error(posterior.labels, TRUTH) < 0.03


@pytest.mark.parametrize("slope", [0.8, 3])
def test_uneven_light_is_divided_out(slope):
    truth = patches((192, 192), size=7)
    posterior = quick(noisy(truth + slope * np.linspace(0, 1, 192), 0.25))
    assert posterior.model == "local"
    assert error(posterior.labels, truth) < 0.01


def test_blurred_objects_of_differing_brightness_are_each_cut_at_half_their_height():
    discs = [ball((128, 192), 13, centre=(32 + 64 * (n // 3), 32 + 64 * (n % 3))) for n in range(6)]
    signal = sum(height * disc for height, disc in zip([1.2, 1.4, 1.6, 2, 2.4, 2.8], discs, strict=True))
    objects, count = ndimage.label(quick(noisy(signal, 0.03, blur=2)).labels == 2)
    assert count == 6
    np.testing.assert_allclose(np.bincount(objects.ravel())[1:], discs[0].sum(), rtol=0.1)


@pytest.mark.parametrize("grain", [0.7, 1.2])
def test_the_temperature_is_about_the_noises_correlation_area(grain):
    assert ss.Energy(noisy(TRUTH, 0.3, grain=grain)).temperature == pytest.approx(4 * np.pi * grain**2, rel=0.35)


def test_clear_large_shapes_get_more_smoothness_than_faint_small_ones():
    assert ss.Energy(noisy(TRUTH, 0.4)).smoothness > 1.5 * ss.Energy(noisy(patches((160, 160), size=3), 1)).smoothness


def test_many_regions_of_uneven_size_are_all_found():
    truth = patches((200, 200), (0.5, 0.2, 0.15, 0.1, 0.05), size=12)
    assert error(quick(noisy(truth, 0.3), regions=5).labels, truth) < 0.005


def test_one_small_object_in_a_large_image_is_found():
    truth = 1 + ball((400, 400), 6, centre=(90, 300))
    assert (quick(noisy(truth, 0.35)).labels != truth).sum() < 15


def test_faint_evidence_in_many_channels_adds_up():
    image = noisy(np.repeat(0.3 * TRUTH[None], 20, axis=0), 1)
    assert error(quick(image, channel_axis=0).labels, TRUTH) < 0.015


def test_a_volume_with_thick_slices_and_three_regions():
    truth = patches((20, 56, 56), (0.5, 0.3, 0.2), size=(3, 6, 6))
    assert error(quick(noisy(truth, 0.5), regions=3, spacing=(2, 1, 1)).labels, truth) < 0.03


def test_the_choices_can_be_passed_back():
    image = noisy(TRUTH, 0.4, grain=0.8)
    first = ss.Energy(image)
    second = ss.Energy(image, model=first.model, smoothness=first.smoothness, temperature=first.temperature)
    assert second(TRUTH) == pytest.approx(first(TRUTH))


def test_a_large_image_that_is_all_detail():
    truth = 1 + np.tile(ball((8, 8), 2.3), (90, 90))
    assert error(ss.segment(noisy(truth, 0.15), rng=0).labels, truth) < 0.002


def test_a_wide_blur_paints_no_specks_on_a_rippled_background():
    posterior = ss.sample(data.cell()[100:, 100:], rng=0)
    assert min(posterior.blur) > 2 and posterior.measure("count", 2).interval() == (1, 1)
