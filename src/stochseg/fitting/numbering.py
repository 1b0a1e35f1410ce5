"""Which region is which: how the regions that marks named look, so that those of other images get the same ids."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stochseg.fitting.resolve import Fit
from stochseg.optimize.coarse_to_fine import CoarseToFine

Looks = tuple[tuple[float, ...], ...]  # for each region, its mean and then its spread in each channel

_MOST_PIXELS = 2**20  # of an image that are looked at


def region_looks(examples: Iterable[tuple[np.ndarray, np.ndarray]], regions: int) -> Looks:
    """From (*spatial, channels) pixels and their labels from 1 up. Empty if a region has no pixel.

    Each is given against the other regions', so that exposure does not count.
    """
    values, labels = map(np.concatenate, zip(*(_labelled_values(*each) for each in examples), strict=True))
    members = [values[labels == label] for label in range(1, 1 + regions)]
    if not all(map(len, members)):
        return ()
    looks = np.array([[*each.mean(0), *each.std(0)] for each in members])
    looks -= looks.mean(0)
    return tuple(map(tuple, (looks / (np.linalg.norm(looks) or 1)).round(4).tolist()))


def looks_under(fit: Fit, pixels: np.ndarray) -> Looks:
    """Those of the regions that a fit finds in its image."""
    energy = fit.energy.local
    labels = CoarseToFine(energy, fit.pyramid, fit.costs).search(np.random.default_rng(0)).labels
    return region_looks([(pixels, energy.lattice.crop(labels))], energy.regions)


def numbered_like(fit: Fit, pixels: np.ndarray, taught: Looks) -> Fit:
    """A fit that had no marks, with each region in the place of the taught one that it resembles."""
    from scipy.optimize import linear_sum_assignment

    if not (found := looks_under(fit, pixels)):
        return fit
    _, matches = linear_sum_assignment(((np.array(taught)[:, None] - found) ** 2).sum(-1))
    return renumbered(fit, matches)


def renumbered(fit: Fit, order: np.ndarray) -> Fit:
    """With the regions in this order, which counts them from 0."""
    labels = [0, *(1 + order).tolist()]
    costs, background = fit.costs.take(labels, axis=1), labels.index(fit.background)
    doubts = tuple(replace(doubt, shares=doubt.shares[..., order]) for doubt in fit.doubts)
    return fit._replace(energy=fit.energy.renumbered(order), costs=costs, doubts=doubts, background=background)


def _labelled_values(pixels: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bounded sample of them, with one offset and one scale for all channels, which keeps their colours."""
    where = np.flatnonzero(labels)
    at = np.unravel_index(where[:: len(where) // _MOST_PIXELS + 1], labels.shape)
    values, whole = pixels[at].astype(float), pixels[(slice(None, None, 4),) * labels.ndim].astype(float)
    known, whole = np.isfinite(values).all(-1), np.append(whole[np.isfinite(whole)], values[np.isfinite(values)][:1])
    middle, spread = (np.median(whole), whole.std()) if len(whole) else (0, 1)
    return (values[known] - middle) / (spread or 1), labels[at][known]
