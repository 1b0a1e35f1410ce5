"""Ways to share each region's pixels among the components of its mixture.

`weights` is (regions, 1, codes), the counts. A membership is (regions, components, codes), in shares of a code.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.features.palette import Palette
from stochseg.models.gaussian import Gaussian, Normals

_HARMONIC_POWER = 3.5  # as Zhang recommends
_TINY = 1e-30


class Components(NamedTuple):
    normals: Normals  # region after region
    shares: np.ndarray  # (regions, components); 0 for one that a region does without


def components_of(palette: Palette, counts: np.ndarray) -> Components:
    """From (regions, components, codes) counts."""
    sizes = counts.sum(2)
    return Components(
        Gaussian().fit(palette, counts.reshape(-1, len(palette)).T), sizes / (sizes.sum(1, keepdims=True) + _TINY)
    )


def component_costs(palette: Palette, components: Components) -> np.ndarray:
    """(regions, components, codes): -log of a component's share times its density."""
    shares = components.shares + _TINY
    costs = np.ascontiguousarray(Gaussian().costs(palette, components.normals).T).reshape(*shares.shape, -1)
    return costs - np.log(shares / shares.sum(1, keepdims=True))[..., None]


def split_widest(palette: Palette, weights: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """One more component: in each region, the one of most scatter is cut at its mean, across its longest axis."""
    moments = (weights * membership @ palette.moments).reshape(*membership.shape[:2], 1 + palette.channels, -1)
    means = moments[..., 0, 1:] / (moments[..., 0, :1] + _TINY)
    spreads, axes = np.linalg.eigh(moments[..., 1:, 1:] - moments[..., 1:, :1] * means[..., None, :])
    widest = np.arange(len(weights)), spreads[..., -1].argmax(1)
    axis = axes[widest][..., -1]
    beyond = membership[widest] * (axis @ palette.means.T > (axis * means[widest]).sum(1, keepdims=True))
    membership = np.concatenate([membership, beyond[:, None]], axis=1)
    membership[widest] -= beyond
    return membership


def _expectation_maximisation(palette: Palette, weights: np.ndarray, membership: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        costs = component_costs(palette, components_of(palette, weights * membership))
        membership = _normalised(np.exp(np.maximum(costs.min(1, keepdims=True) - costs, -50)))
    return membership


Rule = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _move_centres(rule: Rule, palette: Palette, weights: np.ndarray, membership: np.ndarray, steps: int) -> np.ndarray:
    """`rule` turns squared distances into a membership, and into each code's pull on each centre."""
    pull = membership
    for _ in range(steps):
        centres = weights * pull @ palette.means / ((weights * pull).sum(2, keepdims=True) + _TINY)
        squares = (centres**2).sum(2, keepdims=True) - 2 * centres @ palette.means.T + (palette.means**2).sum(1)
        membership, pull = rule(squares.clip(1e-8))
    return membership


def _nearest(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    membership = _normalised(squares == squares.min(1, keepdims=True))
    return membership, membership


def _fuzzy(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    membership = _normalised(1 / squares)
    return membership, membership**2


def _harmonic(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearness = squares ** (-_HARMONIC_POWER / 2)
    return _normalised(nearness / squares), nearness / squares / nearness.sum(1, keepdims=True) ** 2


def _normalised(odds: np.ndarray) -> np.ndarray:
    return odds / odds.sum(1, keepdims=True)


ALGORITHMS: dict[str, Callable[[Palette, np.ndarray, np.ndarray, int], np.ndarray]] = {
    "em": _expectation_maximisation,
    "kmeans": partial(_move_centres, _nearest),
    "fuzzy": partial(_move_centres, _fuzzy),
    "harmonic": partial(_move_centres, _harmonic),
}
