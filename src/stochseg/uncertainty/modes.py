"""Distinct answers among the draws: clusters with a gap between them, as opposed to the jitter of one outline."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from stochseg.energy.lattice import named
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.shifts import likeliest
from stochseg.uncertainty.subsample import Subsample

_AXES = 4  # the principal axes along which a cluster may be cut
_FEWEST = 4  # draws in a mode
_LEAST_PIXELS = 8  # on which two modes differ; a few pixels that turn together are still jitter
# The gap between the halves' means, in the sum of their standard deviations. Cutting one Gaussian gives 1.3, and a
# flat distribution 1.7. In converged runs on phantoms with clear outlines, no cut reached 3.
_LEAST_SEPARATION = 3.0


class Mode(NamedTuple):
    """A cluster of like draws.

    Attributes
    ----------
    share : float
        Its share of the draws. That is its probability only if the chains converged.
    labels : ndarray
        The commonest label of each pixel within it.
    draws : ndarray
        The numbers of its draws, among the 512 at most that are looked at.
    """

    share: float
    labels: np.ndarray
    draws: np.ndarray


def find_modes(draws: Draws, most: int) -> list[Mode]:
    """Cut the draws in two wherever they fall apart, the cut that explains most first. The commonest mode leads."""
    if not isinstance(most, Integral) or most < 1:
        raise ValueError(f"most is {most!r}, but it counts modes; give a whole number of at least 1")
    subsample = Subsample.of(draws)
    points = subsample.coordinates()
    clusters = [np.arange(len(points))]
    cuts = [_best_cut(points)]
    while len(clusters) < most and max(worth for worth, _ in cuts) > 0:
        place = int(np.argmax([worth for worth, _ in cuts]))
        members, side = clusters.pop(place), cuts.pop(place)[1]
        for half in (members[side], members[~side]):
            clusters.append(half)
            cuts.append(_best_cut(points[half]))
    return [
        Mode(len(members) / len(points), _consensus(draws, subsample.numbers[members]), subsample.numbers[members])
        for members in sorted(clusters, key=len, reverse=True)
    ]


def _best_cut(points: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of squares that the best clean cut explains, or 0 if there is none, and one side of it."""
    best = 0.0, np.zeros(len(points), bool)
    if len(points) < 2 * _FEWEST:
        return best
    points = points - points.mean(0)
    for scores in np.linalg.eigh(points @ points.T)[1].T[-_AXES:]:
        side = _two_means(scores)
        if _FEWEST <= side.sum() <= len(side) - _FEWEST and _are_apart(points[side], points[~side]):
            worth = float((points[side].sum(0) ** 2).sum() / (side.sum() * (1 - side.mean())))
            best = max(best, (worth, side), key=lambda cut: cut[0])
    return best


def _two_means(values: np.ndarray) -> np.ndarray:
    """The values above the threshold that explains most of their variance."""
    ordered, sizes = np.sort(values), np.arange(1, len(values))
    explained = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * sizes[::-1])
    return values > ordered[explained.argmax()]


def _are_apart(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a gap parts two clusters along the line between their means.

    Among many pixels any few draws stand apart by chance, so each draw is placed on a line found without it.
    """
    line = first.mean(0) - second.mean(0)
    places = []
    for cluster, sign in ((first, 1), (second, -1)):
        own_pull = (cluster - cluster.mean(0)) / (len(cluster) - 1)
        places.append(np.einsum("de,de->d", cluster, line - sign * own_pull))
    gap = places[0].mean() - places[1].mean()
    return bool(gap >= 2 * _LEAST_PIXELS and gap > _LEAST_SEPARATION * (places[0].std() + places[1].std()))


def _consensus(draws: Draws, numbers: np.ndarray) -> np.ndarray:
    subset = Draws(draws.lattice, draws.reference, draws.ids, 1)
    for number in numbers:
        subset.record(0, draws.flat(number))
    return named(draws.lattice.crop(likeliest(subset)), draws.ids)
