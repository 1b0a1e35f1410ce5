import numpy as np
import pytest
from pictures import error, patches
from scipy import stats

import stochseg as ss
from stochseg.features.palette import encode


def counted(values, labels):
    palette, codes = encode(np.asarray(values, np.float32).reshape(1, len(labels), -1))
    counts = np.zeros((len(palette), labels.max() + 1))
    np.add.at(counts, (codes[0], labels), 1)
    return palette, counts, codes[0]


def test_gaussian_costs_sum_to_the_likelihood_of_the_pixels():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 20_000)
    values = rng.normal(size=(20_000, 3)) * np.array([[1, 1, 1], [2, 0.5, 3]])[labels] + labels[:, None]
    palette, counts, _ = counted(values, labels)

    def misfit(part):
        return -stats.multivariate_normal(part.mean(0), np.cov(part.T)).logpdf(part).sum()

    def total(counts):
        return (counts * ss.Gaussian().costs(palette, ss.Gaussian().fit(palette, counts))).sum()

    # Pixels that share a code are exchangeable, which loses a little of the gain from two regions.
    gain = misfit(values) - misfit(values[labels == 0]) - misfit(values[labels == 1])
    assert total(counts.sum(1, keepdims=True)) - total(counts) == pytest.approx(gain, rel=0.08)


def test_drawn_covariances_average_to_the_sample_covariance():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 30)
    palette, counts, codes = counted(rng.normal(size=(60, 2)) @ [[1, 0.6], [0, 1]] * (1 + labels[:, None]), labels)
    draws = [ss.Gaussian().draw(palette, counts, rng) for _ in range(4000)]
    points = palette.means[codes[:30]]
    covariances = [np.linalg.inv(draw.roots[0] @ draw.roots[0].T) for draw in draws]
    np.testing.assert_allclose(np.mean(covariances, 0), np.cov(points.T, bias=True), atol=0.015)
    np.testing.assert_allclose(
        np.cov(np.transpose([draw.means[0] for draw in draws])), np.mean(covariances, 0) / 30, atol=0.002
    )


@pytest.mark.parametrize("algorithm", ["em", "kmeans", "fuzzy", "harmonic"])
@pytest.mark.parametrize("criterion", ["mdl", "mml"])
def test_a_mixture_finds_each_regions_components(algorithm, criterion):
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.normal(size=3000), rng.normal(size=3000) + rng.choice([-9, 0, 18], 3000, p=[0.3, 0.3, 0.4])]
    )
    palette, counts, _ = counted(values, np.repeat([0, 1], 3000))
    model = ss.Mixture(criterion, algorithm, choose="always")
    shares = np.sort(model.fit(palette, counts).shares)
    np.testing.assert_allclose(shares, [[0, 0, 0, 0, 1], [0, 0, 0.3, 0.3, 0.4]], atol=0.03)
    assert model.settled(palette, counts) == model
    assert ss.Mixture(criterion, algorithm).settled(palette, counts).components == 3


def test_a_kernel_density_matches_scipys():
    values = np.random.default_rng(0).gamma(2, size=4000)
    palette, counts, codes = counted(values, np.zeros(4000, int))
    model = ss.KernelDensity(0.2)
    ours = model.costs(palette, model.fit(palette, counts))[codes, 0]
    theirs = -stats.gaussian_kde(values, 0.2).logpdf(values)
    np.testing.assert_allclose(ours - ours.mean(), theirs - theirs.mean(), atol=0.1)


@pytest.mark.parametrize("model", ["mixture", "kde"])
def test_regions_of_equal_mean_and_variance_are_told_apart(model):
    rng, truth = np.random.default_rng(0), patches((128, 128), size=14)
    twin_peaks = 0.95 * rng.choice([-1, 1], truth.shape) + 0.31 * rng.normal(size=truth.shape)
    image = np.where(truth == 2, twin_peaks, rng.normal(size=truth.shape))
    wrong = error(ss.sample(image, model=model, rng=0, draws=20).labels, truth)
    assert min(wrong, 1 - wrong) < 0.04


@pytest.mark.parametrize("model", ["means", "gaussian", "local", "mixture", "kde"])
def test_an_empty_region_has_a_finite_energy(model):
    truth = patches((32, 32), size=4)
    energy = ss.Energy(truth, model=model)
    assert energy(truth) < energy(np.ones_like(truth)) < np.inf


@pytest.mark.parametrize("options", [{"components": 0}, {"components": "bic"}, {"algorithm": "kmedoids"}, {"most": 99}])
def test_a_mixture_refuses_nonsense(options):
    with pytest.raises(ValueError, match=str(*options.values())):
        ss.Mixture(**options)
