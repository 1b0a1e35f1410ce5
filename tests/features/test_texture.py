"""Texture features, against closed forms and against images whose regions are known."""

import numpy as np
import pytest
from scipy import integrate, ndimage, stats
from skimage import data

import stochseg as ss
from stochseg.features.catalogue import FEATURES
from stochseg.features.texture.filters import Filters
from stochseg.features.texture.laplacians import generalised_laplacian
from stochseg.features.texture.shape_operator import curvedness
from stochseg.features.texture.steerable import steerable_pyramid
from stochseg.models.laplacian import Laplacians

NAMES = ["texture", "filter-statistics", "shape-operator", "steerable-pyramid"]


def ball(shape, share=0.35):
    return sum((index / length - 0.5) ** 2 for index, length in zip(np.indices(shape), shape, strict=True)) < share**2


def joined(truth, first, second):
    return np.choose(truth, [(each - each.mean()) / each.std() for each in (first, second)])


def fine_and_coarse(truth, spacing=1):
    noise = np.random.default_rng(0).normal(size=(2, *truth.shape))
    return joined(truth, noise[0], ndimage.gaussian_filter(noise[1], 2 / np.array(spacing)))


def error(labels, truth):
    wrong = ((labels == 2) != truth).mean()
    return min(wrong, 1 - wrong)


def test_derivatives_of_a_quadratic_follow_the_spacing():
    spacing, form = (2.0, 1.0, 1.5), np.array([[1, 0.5, 0], [0.5, -2, 1], [0, 1, 3]])
    position = (np.indices((21, 21, 21)) - 10) * np.reshape(spacing, (3, 1, 1, 1))
    values = np.einsum("i...,ij,j...", position, form, position) / 2 + 4 * position[0]
    gradient, hessian = Filters(values[..., None], spacing).jet(values, 2.0)
    np.testing.assert_allclose(gradient[:, 10, 10, 10], [2 * 4, 0, 0], atol=1e-3)
    np.testing.assert_allclose(hessian[..., 10, 10, 10], 2**2 * form, atol=1e-3)


def test_the_rim_of_a_gap_is_no_edge():
    values = np.full((30, 30), 5, np.float32)
    values[10:20, 10:20] = np.nan
    filters = Filters(values[..., None], (1, 1))
    assert abs(filters.jet(values, 1.0).gradient[:, filters.known]).max() < 1e-3


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_sphere_has_the_same_curvedness_on_its_slopes(ndim):
    radius = 40
    height = np.sqrt(radius**2 - ((np.indices((41,) * ndim) - 20) ** 2).sum(0))
    found = curvedness(Filters(height[..., None], (1,) * ndim).jet(height, 1.0))
    np.testing.assert_allclose(found[(slice(5, -5),) * ndim], np.sqrt(ndim) / radius, rtol=0.01)


@pytest.mark.parametrize("power", [0.6, 1, 2])
def test_moments_give_back_a_generalised_laplacian(power):
    variance, excess = stats.gennorm(power, scale=3).stats("vk")
    np.testing.assert_allclose(np.exp(generalised_laplacian(variance, excess + 3)), [3, power], rtol=0.01)


@pytest.mark.parametrize(("window", "region"), [((0.7, 2), (2, 3)), ((2, 1), (0.8, 0.3)), ((1, 5), (1, 5))])
def test_the_divergence_between_fitted_laplacians_matches_the_integral(window, region):
    p, q = (stats.gennorm(power, scale=scale) for power, scale in (window, region))
    expected = 2 * integrate.quad(lambda z: p.pdf(z) * (p.logpdf(z) - q.logpdf(z)), 0, np.inf)[0]
    first, second = (Laplacians.of(np.array([each.moment(2), each.moment(4)])) for each in (p, q))
    assert first.divergence_to(second) == pytest.approx([expected], rel=0.01, abs=1e-6)


def test_filter_statistics_cost_a_window_its_divergence_from_each_region():
    """The responses to Gaussian noise are Gaussian, so the divergence follows from the ratio of the variances."""
    truth = np.indices((192, 192))[1] >= 96
    problem = ss.Energy(np.random.default_rng(0).normal(size=truth.shape) * (1 + truth), features="filter-statistics")
    energy = problem.fit.energy
    labels = (1 + truth).astype(np.uint8)
    labels[:, 80:112] = 0  # here the filters see both regions
    costs = energy.state(energy.lattice.pad(labels)).costs * energy.temperature
    leads = energy.lattice.crop((costs[:, 2] - costs[:, 1])[energy.codes]) / 4  # the bands count as four
    assert problem.model == "laplacian"
    assert leads[:, :80].mean() == pytest.approx(np.log(2) + 1 / 8 - 1 / 2, rel=0.1)
    assert -leads[:, 112:].mean() == pytest.approx(-np.log(2) + 2 - 1 / 2, rel=0.1)


def test_the_divergence_is_refused_without_its_features():
    with pytest.raises(ValueError, match='features="filter-statistics"'):
        ss.Energy(fine_and_coarse(ball((64, 64))), model="laplacian")


@pytest.mark.parametrize("degrees", [0, 30, 100, 170])
def test_the_pyramid_finds_the_angle_and_order_of_stripes(degrees):
    angle, (y, x) = np.radians(degrees), np.indices((64, 64))
    fine, coarse = (
        steerable_pyramid(np.sin((x * np.cos(angle) + y * np.sin(angle)) / period)[..., None], (1, 1))[32, 32]
        for period in (1.5, 4)
    )
    assert fine[0] < coarse[0] - 0.5
    np.testing.assert_allclose(coarse[2:5], [0, np.cos(2 * angle), np.sin(2 * angle)], atol=0.03)


@pytest.mark.parametrize("name", NAMES)
def test_fine_and_coarse_noise_are_told_apart_around_gaps(name):
    truth = ball((128, 128))
    image, mask = fine_and_coarse(truth), np.indices(truth.shape)[1] > 12
    image[60:68, 60:68] = image[5::9, 3::7] = np.nan
    image[~mask] = 1e6
    labels = ss.segment(image, features=name, mask=mask, rng=0, workers=1).labels
    assert error(labels[mask], truth[mask]) < 0.1


@pytest.mark.parametrize("name", NAMES)
def test_features_of_a_volume_with_thick_slices_separate_its_regions(name):
    truth, spacing = np.indices((12, 32, 64))[2] >= 32, (2, 1, 1)
    values = FEATURES[name].compute(fine_and_coarse(truth, spacing)[..., None].astype(np.float32), spacing)
    first, second = values[..., :26, :].reshape(-1, values.shape[-1]), values[..., 38:, :].reshape(-1, values.shape[-1])
    assert (abs(first.mean(0) - second.mean(0)) / np.hypot(first.std(0), second.std(0))).max() > 2


def test_photographed_textures_are_told_apart_where_values_alone_fail():
    truth = ball((256, 256))
    image = joined(truth, data.grass()[:256, :256], data.gravel()[:256, :256])
    assert error(ss.sample(image, features="texture", draws=8, rng=0, workers=1).labels, truth) < 0.08
    assert error(ss.segment(image, rng=0, workers=1).labels, truth) > 0.25


def test_texture_is_found_in_a_weaker_channel():
    truth = ball((128, 128))
    image = np.stack([3 * np.random.default_rng(1).normal(size=truth.shape), fine_and_coarse(truth)])
    assert error(ss.segment(image, features="texture", channel_axis=0, rng=0, workers=1).labels, truth) < 0.06


def test_a_mask_too_small_for_texture_is_refused():
    mask = np.zeros((64, 64), bool)
    mask[11, 11:13] = True
    with pytest.raises(ValueError, match="larger image or mask"):
        ss.Energy(np.random.default_rng(0).normal(size=mask.shape), features="texture", mask=mask)
