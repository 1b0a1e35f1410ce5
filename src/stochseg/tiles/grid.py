"""How an image is cut into tiles, and into the cells of coarse maps."""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

Box = tuple[slice, ...]
Index = tuple[int, ...]

# All by dimension. Larger tiles waste less on their halo. Two of these at a time stay within 2 GiB.
_MOST_SIDE = {2: 1024, 3: 160}
HALO = {2: 32, 3: 8}  # pixels, beyond which a border no longer shows in the probabilities of noisy phantoms
# That the model is fitted on. Its parameters are then known far better than a measurement's bias.
SAMPLE_PIXELS = {2: 2**20, 3: 2**21}
_ROUND = 16  # a side that is a multiple of this can be halved for the pyramid


class Grid(NamedTuple):
    shape: tuple[int, ...]
    side: int

    @classmethod
    def of(cls, shape: tuple[int, ...], side: int | None) -> "Grid":
        """By default, with the least side that needs no more tiles than the largest would."""
        most = _MOST_SIDE[dimensions(shape)]
        return cls(shape, side or max(_ROUND * math.ceil(n / math.ceil(n / most) / _ROUND) for n in shape))

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-n // self.side) for n in self.shape)

    @property
    def tiles(self) -> list[Index]:
        return list(product(*map(range, self.counts)))

    def box(self, tile: Index, halo: int = 0) -> Box:
        return tuple(
            slice(max(i * self.side - halo, 0), min((i + 1) * self.side + halo, n))
            for i, n in zip(tile, self.shape, strict=True)
        )


def dimensions(shape: tuple[int, ...]) -> int:
    """A volume of one slice counts as 2D."""
    return 3 if len(shape) == 3 and 1 not in shape else 2


def corner_of(box: Box) -> Index:
    return tuple(each.start for each in box)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(each.stop - each.start for each in box)


def within(inner: Box, outer: Box) -> Box:
    """Where one box lies in the array of another."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def in_words(box: Box) -> str:
    return f"[{', '.join(f'{each.start}:{each.stop}' for each in box)}]"


class CellSums(NamedTuple):
    """What one box adds to a coarse map."""

    cells: Box
    totals: np.ndarray  # (*cells, regions, 1 + channels): each region's number of pixels, and its sums


def cell_sums(values: np.ndarray, labels: np.ndarray, regions: int, box: Box, cell: Iterable[int]) -> CellSums:
    """Of (*spatial, channels) values under labels from 1 up. NaN and label 0 take no part."""
    known = ~np.isnan(values[..., 0])
    places = [np.arange(each.start, each.stop) // side for each, side in zip(box, cell, strict=True)]
    found = []
    for label in range(1, regions + 1):
        members = (known & (labels == label))[..., None]
        totals = np.concatenate([members, np.where(members, values, 0)], -1, dtype=np.float32)
        for axis, place in enumerate(places):
            totals = np.add.reduceat(totals, np.unique(place, return_index=True)[1], axis)
        found.append(totals)
    return CellSums(tuple(slice(int(place[0]), int(place[-1]) + 1) for place in places), np.stack(found, -2))


def coarse_map(parts: list[CellSums], shape: tuple[int, ...], cell: Iterable[int]) -> np.ndarray:
    """The parts, added in the order given."""
    totals = np.zeros((*(-(-n // side) for n, side in zip(shape, cell, strict=True)), *parts[0].totals.shape[-2:]))
    for part in parts:
        totals[part.cells] += part.totals
    return totals
