"""From the answers at a few points to a region's size, by the difference estimator of survey sampling.

The size is the sum of the result's map, plus each point's error times the pixels that the point stands for. That is
unbiased whatever the map, and a good map only makes it more precise.
"""

import numpy as np

_DRAWS = 1000
# Errors of a typical weight that the points are taken to have missed, in each direction. This and the weights in
# points.py were chosen on 45 images of nuclei, histology, mitochondria and an alloy.
_UNSEEN = 0.8


def error_draws(
    is_inside: np.ndarray, is_skipped: np.ndarray, expected: np.ndarray, weights: np.ndarray, pixel: np.ndarray
) -> tuple[float, np.ndarray]:
    """By how much the map falls short of the region's size: the best guess, and draws about it.

    Points come in the order along which they were spread, so that neighbours are alike. `expected` is the map at
    each, `weights` the size that each stands for, and `pixel` its own size.
    """
    rng, place, is_answered = np.random.default_rng(0), np.arange(len(weights)), ~is_skipped
    best = weights @ np.interp(place, place[is_answered], (is_inside - expected)[is_answered])
    # People skip the hard points, which may all lie on one side. So half the draws count them out, and half in.
    readings = (is_inside, is_inside | is_skipped)
    return best, np.concatenate([_draws(weights * (each - expected), weights, pixel, rng) for each in readings])


def _draws(errors: np.ndarray, weights: np.ndarray, pixel: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Even spreading removes what neighbours share, so only an error's difference from theirs counts.
    around = np.convolve(np.pad(errors, 1, "reflect"), [0.5, 0, 0.5], "valid")
    scatter = (errors - around) * np.sqrt((1 - pixel / weights).clip(0) / 1.5)  # none if it stands only for itself
    # Exponential factors lean towards more of the rare, heavy errors that were seen, as a Bayesian bootstrap does.
    seen = scatter @ (rng.standard_exponential((len(scatter), _DRAWS), np.float32) - 1)
    # A few errors say little of how common such errors are, so some more are allowed for, as in Jeffreys's interval.
    typical = max(np.median(weights - pixel), scatter @ scatter / (abs(scatter).sum() or 1))
    return errors.sum() + seen + typical * np.subtract(*rng.gamma(_UNSEEN, size=(2, _DRAWS)))
