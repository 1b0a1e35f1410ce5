"""Sums over a region's pixels in every draw, zone by zone. Only the pixels that change from draw to draw are added."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import int64, kernel
from stochseg.energy.flips import Index
from stochseg.mcmc.draws import Draws


class Zones(NamedTuple):
    """A fixed division of the image, such as into slices, blocks or objects."""

    numbers: np.ndarray  # (size,) int32 from 1 up, and 0 for none; empty if the whole image is the one zone
    total: int


WHOLE = Zones(np.zeros(0, np.int32), 1)
_NO_VALUES = np.zeros((0, 0), np.float32)


class Totals(NamedTuple):
    pixels: np.ndarray  # (zones,)
    sums: np.ndarray  # (zones, columns) of the finite values
    gaps: np.ndarray  # (zones, columns): how many values were not finite


def totals(draws: Draws, label: int, zones: Zones = WHOLE, values: np.ndarray = _NO_VALUES) -> Iterator[Totals]:
    """For each draw, the totals of flat (size, columns) float32 `values`. The next draw overwrites them."""
    shape = (1 + zones.total, values.shape[1])
    running, before = Totals(np.zeros(shape[0]), np.zeros(shape), np.zeros(shape)), np.zeros_like(draws.reference)
    shown = Totals(*(table[1:] for table in running))
    for number in range(len(draws)):
        labels = draws.flat(number)
        _add_changes(before, labels, label, zones.numbers, values, *running)
        before = labels
        yield shown


def pixel_counts(draws: Draws, label: int, zones: Zones) -> np.ndarray:
    """(draws, zones)"""
    return np.array([each.pixels.copy() for each in totals(draws, label, zones)])


@kernel
def _add_changes(
    before: np.ndarray,
    after: np.ndarray,
    label: int,
    zones: np.ndarray,
    values: np.ndarray,
    pixels: np.ndarray,
    sums: np.ndarray,
    gaps: np.ndarray,
) -> None:
    old, new = before.view(np.uint64), after.view(np.uint64)
    for i in range(len(old)):
        difference = old[i] ^ new[i]
        while difference:
            byte = trailing_zeros(difference) >> Index(3)
            difference &= ~(Index(255) << (Index(8) * byte))
            x = Index(8 * i + int64(byte))
            sign = int64(after[x] == label) - int64(before[x] == label)
            zone = Index(zones[x] if len(zones) else 1)
            pixels[zone] += sign
            for column in range(values.shape[1]):
                if np.isfinite(values[x, column]):
                    sums[zone, column] += sign * values[x, column]
                else:
                    gaps[zone, column] += sign
