"""Whole chains against exact sums."""

import numpy as np
import pytest
from enumeration import Tiny, all_labellings, distribution, indicators
from scipy.special import gammaln

import stochseg as ss
from stochseg.models.gaussian import PRIOR_FREEDOM, PRIOR_PIXELS, PRIOR_SCATTER


def log_evidence(groups, temperature):
    """Of groups of values with a mean each and one variance, integrated over the normal-inverse-gamma prior."""
    sizes = np.array([len(group) for group in groups]) / temperature
    sums = np.array([group.sum() for group in groups]) / temperature
    scatter = sum((group**2 + 1e-5).sum() for group in groups) / temperature - (sums**2 / (sizes + PRIOR_PIXELS)).sum()
    freedom = 1 + PRIOR_FREEDOM + sizes.sum()
    return (
        gammaln(freedom / 2)
        - freedom / 2 * np.log((PRIOR_SCATTER + scatter) / 2)
        - np.log(sizes + PRIOR_PIXELS).sum() / 2
    )


class TooSure(ss.Gaussian):
    def draw(self, palette, counts, rng):
        return self.fit(palette, counts)


def marginal_error(model, shared, temperature):
    image = np.array([[0.0, 0.9, 1.1], [0.5, 1.4, 1.9], [1.0, 1.7, 2.6]])
    seeds = np.array([[1, 0, 1], [0, 0, 0], [2, 0, 2]])  # two a region, so that neither empties
    values = (image - image.mean()) / image.std()
    labellings, prior = distribution(ss.Energy.from_costs(np.zeros((2, 3, 3)), smoothness=0.3, seeds=seeds))
    parts = [[values[labels == k] for k in (1, 2)] for labels in labellings]
    evidence = [
        log_evidence(p, temperature) if shared else sum(log_evidence([q], temperature) for q in p) for p in parts
    ]
    odds = prior * np.exp(np.where(prior > 0, evidence, 0))
    options = {"seeds": seeds, "smoothness": 0.3, "temperature": temperature}
    posterior = ss.sample(image, model=model, **options, chains=1, draws=40_000, thin=1, rng=0)
    return abs(posterior.probability[1] - np.average(labellings == 2, 0, odds)).max()


@pytest.mark.parametrize(("shared", "temperature"), [(True, 1.5), (False, 1.0)])
def test_unknown_parameters_are_integrated_out_exactly(shared, temperature):
    assert marginal_error(ss.Gaussian(shared), shared, temperature) < 0.015


def test_fitting_the_parameters_instead_of_drawing_them_is_rejected():
    assert marginal_error(TooSure(True), True, 1.5) > 0.03


@pytest.mark.parametrize(
    "extra",
    [
        lambda labels: 0.4 * ((labels == 2).sum() - 7) ** 2,
        lambda labels: 1.5 * np.array_equal(labels[0], labels[-1]) + (np.inf if labels[0, 0] < labels[1, 1] else 0),
    ],
    ids=["size", "forbidding"],
)
def test_an_extra_term_enters_exactly(extra):
    energy = Tiny((3, 3)).energy(extra=extra)
    labellings, chances = distribution(energy)
    posterior = ss.sample(energy, chains=2, draws=6000, rng=0, workers=1)
    exact = np.tensordot(chances, indicators(labellings, 2), 1)[..., 1]
    plain = np.tensordot(distribution(Tiny((3, 3)).energy())[1], all_labellings((3, 3), 2) == 2, 1)
    assert abs(posterior.probability[1] - exact).max() < 0.025 < abs(plain - exact).max() / 3


def test_an_extra_term_can_hold_a_large_region_to_a_size():
    costs = np.zeros((2, 48, 48))
    costs[1] = np.hypot(*(np.indices((48, 48)) - 23.5)) / 4 - 2
    energy = ss.Energy.from_costs(costs, smoothness=1, extra=lambda labels: 0.01 * ((labels == 2).sum() - 900) ** 2)
    # The disc grows until the cost of its rim, 2 + 1/r a pixel, balances the pull of 0.02 for each pixel short.
    assert ss.sample(energy, draws=100, rng=0).measure("volume", 2).mean == pytest.approx(798, abs=15)
