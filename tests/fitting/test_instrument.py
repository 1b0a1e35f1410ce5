"""What is learnt about the instrument and the scene, against how the image was made."""

import numpy as np
import pytest
from pictures import ball, error, noisy, patches

import stochseg as ss
from stochseg.fitting import regression

TRUTH = patches((160, 160), size=12)


def test_the_blur_is_found_along_each_axis_in_the_units_of_the_spacing():
    assert ss.Energy(noisy(TRUTH, 0.2, blur=(2, 1)), spacing=0.5).blur == pytest.approx((1, 0.5), rel=0.12)


@pytest.mark.parametrize("grain", [0, 1.2])
def test_sharp_edges_are_not_taken_for_blurred_ones(grain):
    assert ss.Energy(noisy(TRUTH, 0.45, grain=grain)).blur == (0, 0)


def test_the_blur_between_dark_and_bright_is_not_taken_for_a_middle_region():
    truth = patches((160, 160), (0.5, 0.25, 0.25), size=10)
    image = noisy(truth, 0.2, blur=1.5)
    modelled, ignored = (ss.sample(image, regions=3, draws=10, rng=0, **options) for options in ({}, {"blur": 0}))
    assert error(modelled.labels, truth) < 0.5 * error(ignored.labels, truth)


def test_a_blur_that_cannot_be_modelled_is_refused():
    with pytest.raises(ValueError, match='model="means"'):
        ss.Energy(noisy(TRUTH, 0.2), model="kde", blur=1)


@pytest.mark.parametrize("grain", [0, 1, 3])
def test_pure_noise_yields_no_objects_and_says_so(grain):
    posterior = ss.sample(noisy(np.zeros((160, 160)), 1, grain=grain), draws=10, rng=0)
    assert "cannot be told from noise" in repr(posterior)
    assert min((probability > 0.9).mean() for probability in posterior.probability) == 0


def test_a_wrong_number_of_regions_is_pointed_out():
    three = noisy(patches((160, 160), (0.4, 0.3, 0.3), size=12), 0.25)
    assert "raise regions" in ss.Energy(three).cautions[0]
    assert "fewer" in ss.Energy(noisy(TRUTH, 0.4), regions=3).cautions[0]
    assert ss.Energy(three, regions=3).cautions == ss.Energy(noisy(TRUTH, 2)).cautions == ()


def core(shape):
    """A porous cylinder in air, with cupping, in a round field of view with padded corners."""
    radius = np.broadcast_to(np.hypot(*(np.indices(shape[-2:]) - 79.5)), shape)
    solid = (patches(shape, (0.8, 0.2), size=4) == 1) & (radius < 64)
    signal = (noisy(solid, 0.12, blur=1) + 0.5) * (1 + 0.1 * (radius / 64) ** 2)
    return np.where(radius < 79, 100 * signal.clip(0.01), 0).astype(np.uint8), solid, radius


@pytest.mark.parametrize("shape", [(160, 160), (6, 160, 160)])
def test_a_specimen_is_found_with_its_pores_and_without_air(shape):
    image, solid, radius = core(shape)
    posterior = ss.sample(image, mask="specimen", draws=10, chains=2, rng=0)
    taken = posterior.labels > 0
    assert radius[taken].max() < 64
    assert taken[radius < 64].mean() > 0.8
    assert posterior.measure("fraction", 1).mean == pytest.approx((~solid)[taken].mean(), rel=0.05)


def test_padding_is_left_out_and_told_but_a_black_background_is_kept():
    image, _, radius = core((160, 160))
    best = ss.segment(image, rng=0)
    assert np.array_equal(best.labels > 0, radius < 79)
    assert 'mask="specimen"' in best.cautions[0]
    assert ss.segment((noisy(ball((96, 96), 30), 0.1) - 0.4).clip(0), rng=0).labels.all()
    assert ss.segment(ball((96, 96), 47), rng=0).labels.all()


def test_a_flat_mask_serves_every_slice():
    mask = ball((20, 24), 8)
    labels = ss.segment(noisy(patches((6, 20, 24), size=3), 0.2), mask=mask, rng=0).labels
    assert ((labels > 0) == mask).all()


def test_least_squares_do_not_depend_on_how_a_volume_is_cut_into_slabs(monkeypatch):
    truth = patches((90, 20, 24), (0.4, 0.3, 0.3), size=4)
    image = noisy(truth, 0.2, blur=1)
    image[28:33, 5:9] = np.nan
    energy = ss.Energy(image, regions=3, blur=1).fit.energy
    labels = energy.lattice.pad(truth)
    whole = [*regression.regress(energy, labels, (0.8, 0.9, 1.1)), regression.shortfall(energy, labels)]
    monkeypatch.setattr(regression, "_SLAB_PIXELS", 1)
    assert len([*regression._Slabs(energy, labels, (1, 1, 1))]) > 2
    cut = [*regression.regress(energy, labels, (0.8, 0.9, 1.1)), regression.shortfall(energy, labels)]
    for expected, found in zip(whole, cut, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("noise", "blur"), [(0.15, 0), (0.01, 0.7), (0.05, 1.5)])
def test_a_spare_region_along_the_edges_of_a_clean_image_is_pointed_out(noise, blur):
    assert "fewer regions" in ss.Energy(noisy(patches((96, 96)), noise, blur=blur), regions=3).cautions[0]


@pytest.mark.parametrize(("width", "brightness"), [(6, 0.5), (2, 2)])
def test_a_thick_or_a_bright_coat_is_no_spare_region(width, brightness):
    image = np.where(ball((96, 96), 25), 1, brightness * ball((96, 96), 25 + width))
    assert ss.Energy(noisy(image, 0.05), regions=3).cautions == ()


@pytest.mark.parametrize("seed", [1, 2])
def test_a_few_regions_in_grainy_noise_are_not_taken_for_noise(seed):
    truth = patches((128, 128), seed=seed)
    best = ss.segment(noisy(truth, 0.4, grain=1.5, seed=seed), rng=0)
    assert best.cautions == ()
    assert np.mean(best.labels != truth) < 0.1


@pytest.mark.parametrize("noise", [0.15, 0.4])
def test_blur_between_three_phases_is_found_and_leaves_no_layer_of_the_middle_one(noise):
    truth = patches((36, 48, 48), (0.55, 0.3, 0.15), size=5, seed=1)
    result = ss.segment(noisy(truth, noise, blur=1), regions=3, rng=0)
    assert result.blur == pytest.approx((1, 1, 1), abs=0.25)
    assert result.measure("volume", 2) == pytest.approx((truth == 2).sum(), rel=0.06)
