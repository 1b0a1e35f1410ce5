"""The law of the noise field."""

import numpy as np
import pytest
from scipy import stats

from stochseg.levelset import NoiseSources
from stochseg.levelset.grid import make_grid


def hats(length, side, gap):
    """Each source's normalised weight at each pixel of one axis."""
    weights = np.maximum(1 - np.abs(np.arange(length)[:, None] * side / gap - np.arange(length + 1)), 0)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


@pytest.mark.parametrize(("shape", "spacing", "gaps"), [((7, 9), (1, 1), (4, 4)), ((3, 4, 5), (2, 1, 1), (5, 2.5, 3))])
def test_covariance_is_that_of_normalised_hats(shape, spacing, gaps):
    sources, rng, runs = NoiseSources(make_grid(shape, spacing), gaps), np.random.default_rng(0), 5000
    fields = np.array([sources.draw(rng, 2.0)(np.arange(np.prod(shape))) for _ in range(runs)]) / 2
    basis = np.ones((1, 1))
    for axis in zip(shape, spacing, gaps, strict=True):
        basis = np.kron(basis, hats(*axis))
    assert np.abs(fields.T @ fields / runs - basis @ basis.T).max() < 5 * np.sqrt(2 / runs)


def test_sources_as_close_as_pixels_give_white_gaussian_noise():
    field = NoiseSources(make_grid((200, 200)), 0.01).draw(np.random.default_rng(1))(np.arange(40_000))
    assert stats.kstest(field, "norm").pvalue > 1e-3
    assert abs(np.mean(field[1:] * field[:-1])) < 4 / 200


def test_a_field_is_the_same_wherever_and_whenever_it_is_read():
    sources, rng = NoiseSources(make_grid((30, 30)), 4), np.random.default_rng(2)
    first, second = sources.draw(rng), sources.draw(rng)
    some = np.arange(5, 900, 17)
    early = first(some)
    assert not np.allclose(second(some), early)
    assert np.array_equal(first(np.arange(900))[some], early)
