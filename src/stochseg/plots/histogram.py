"""A measurement's draws in bins, for whatever draws them."""

from typing import NamedTuple

import numpy as np

from stochseg.uncertainty.estimate import Estimate

_MOST_BINS = 20


class Histogram(NamedTuple):
    heights: np.ndarray  # the tallest is 1
    edges: np.ndarray
    is_within: np.ndarray  # whether a bin's middle lies in the 90% interval

    @classmethod
    def of(cls, estimate: Estimate) -> "Histogram":
        # Draws that differ by rounding error alone would leave no room for bins.
        draws = estimate.draws[0] + (estimate.draws - estimate.draws[0]).round(9 - _magnitude(estimate.mean))
        count = min(_MOST_BINS, len(np.unique(draws)), round(2 * len(draws) ** 0.5))
        heights, edges = np.histogram(draws, count)
        low, high = estimate.interval()
        middles = (edges[1:] + edges[:-1]) / 2
        return cls(heights / heights.max(), edges, (count == 1) | ((middles >= low) & (middles <= high)))


def _magnitude(value: float) -> int:
    return int(np.log10(abs(value) or 1))
