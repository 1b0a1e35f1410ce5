"""The energy on ever coarser lattices. Costs are pooled, never pixel values, so a difference in variance survives."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.flips import OUTSIDE, Index
from stochseg.energy.lattice import Lattice

_FEWEST_PIXELS = 64
# A fine outline bends towards favourable noise, so it costs less than the blocky one that stands for it. Erring low
# is the safe side too, since a spurious piece shrinks away on finer levels and a lost one never comes back.
_SLACKENING, _LEAST_TENSION = -0.3, 0.5
_BROKEN_SEED = 1e4  # the cost of a block that contradicts a mark within it


class BlockRows(NamedTuple):
    """How a lattice maps onto a coarser one: pixel `fine[r] + i` lies in block `coarse[r] + (i >> shift)`."""

    fine: np.ndarray
    coarse: np.ndarray
    width: Index
    shift: Index


class Level(NamedTuple):
    domain: Domain
    edge_weights: np.ndarray | None
    side: float  # of a block, in shortest voxel sides
    face: float  # what a unit of boundary on this level measures on the finest


class Pyramid:
    """An energy's own lattice, level 0, and the coarser ones above it."""

    def __init__(self, energy: BoundEnergy) -> None:
        lattice, inside, edge_weights = energy.lattice, energy.inside, energy.edge_weights
        self.levels = [Level(energy.domain, edge_weights, 1.0, 1.0)]
        self._links: list[BlockRows] = []  # from each level to the next
        while math.prod(lattice.extent) > (_FEWEST_PIXELS if self._links else 1):
            lattice, rows = _coarsen(lattice)
            inside = _least(rows, ~inside, lattice) == 0
            edge_weights = None if edge_weights is None else _least(rows, edge_weights, lattice)
            side = min(lattice.sides) / min(energy.lattice.sides)
            self._links.append(rows)
            self.levels.append(Level(Domain(lattice, inside), edge_weights, side, side ** (len(lattice.sides) - 1)))

    def sums(self, table: np.ndarray, codes: np.ndarray, field: np.ndarray | None = None) -> list[np.ndarray]:
        """On each level above 0, the sum of table[code] + field over each block."""
        pooled: list[np.ndarray] = []
        for rows, level in zip(self._links, self.levels[1:], strict=True):
            sums = np.zeros((level.domain.lattice.size, table.shape[1]), np.float32)
            if not pooled:
                _pool_codes(rows, table, codes, sums)
            if field is not None:
                _pool(rows, field, sums)
            pooled.append(field := sums)
        return pooled

    def sums_by_label(self, table: np.ndarray, codes: np.ndarray, labels: np.ndarray, regions: int) -> list[np.ndarray]:
        """On each level above 0, (size, regions, 1 + columns): each region's size, and its sum of table[code]."""
        pooled = [
            np.zeros((level.domain.lattice.size, regions, 1 + table.shape[1]), np.float32) for level in self.levels[1:]
        ]
        _pool_by_label(self._links[0], counted(table), codes, labels, pooled[0])
        for rows, (below, above) in zip(self._links[1:], pairwise(pooled), strict=True):
            _pool(rows, below.reshape(len(below), -1), above.reshape(len(above), -1))
        return pooled

    def energies(self, energy: BoundEnergy, costs: np.ndarray) -> list[BoundEnergy]:
        """On each level above 0, an energy for labels that are constant on blocks, under fixed costs."""
        field = None if energy.field is None else energy.terms.field
        if energy.seeds is not None:
            marks = np.flatnonzero(energy.seeds)
            field = np.zeros((energy.lattice.size, energy.regions), np.float32) if field is None else field.copy()
            field[marks] += _BROKEN_SEED * (np.arange(1, energy.regions + 1) != energy.seeds[marks, None])
        pooled = self.sums(np.ascontiguousarray(costs[:, 1:]), energy.codes, field)
        return [
            BoundEnergy(
                level.domain,
                energy.regions,
                np.zeros(level.domain.lattice.size, np.uint16),
                smoothness=energy.smoothness * level.face * max(level.side**_SLACKENING, _LEAST_TENSION),
                roughness=energy.roughness / level.face,
                field=sums,
                edge_weights=level.edge_weights,
            )
            for level, sums in zip(self.levels[1:], pooled, strict=True)
        ]

    def spread(self, labels: np.ndarray, source: int, target: int) -> np.ndarray:
        """Copy flat labels from one level down to another."""
        for level in reversed(range(target, source)):
            inside = self.levels[level].domain.inside
            labels, coarse = np.zeros(len(inside), np.uint8), labels
            _spread(self._links[level], coarse, inside, labels)
        return labels


def counted(table: np.ndarray) -> np.ndarray:
    """A (codes, n) table after a column that counts pixels, and with a row of zeros for those that have no data."""
    result = np.zeros((len(table) + 1, 1 + table.shape[1]), np.float32)
    result[:-1, 0], result[:-1, 1:] = 1, table
    return result


def _coarsen(lattice: Lattice) -> tuple[Lattice, BlockRows]:
    """Halve the axes whose pixels are shortest, so that blocks tend to cubes."""
    sides, extent = np.array(lattice.sides), np.array(lattice.extent)
    shifts = ((extent > 1) & (sides < math.sqrt(2) * sides[extent > 1].min())).astype(int)
    coarse = Lattice((-(-extent >> shifts)).tolist(), sides * 2**shifts, keep_axes=True)
    starts = np.indices(lattice.extent[:-1]).reshape(len(extent) - 1, -1).T
    fine, blocks = (starts + 1) @ lattice.strides[:-1] + 1, ((starts >> shifts[:-1]) + 1) @ coarse.strides[:-1] + 1
    return coarse, BlockRows(fine.astype(Index), blocks.astype(Index), Index(extent[-1]), Index(shifts[-1]))


def _least(rows: BlockRows, values: np.ndarray, coarse: Lattice) -> np.ndarray:
    least = np.full(coarse.size, 255, np.uint8)
    _pool_least(rows, values.view(np.uint8), least)
    return least


@kernel
def _pool_least(rows: BlockRows, values: np.ndarray, least: np.ndarray) -> None:
    for r in range(len(rows.fine)):
        for i in range(rows.width):
            block = rows.coarse[r] + (i >> rows.shift)
            least[block] = min(least[block], values[rows.fine[r] + i])


@kernel
def _pool_codes(rows: BlockRows, table: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    for r in range(len(rows.fine)):
        fine, coarse = rows.fine[r], rows.coarse[r]
        for k in range(sums.shape[1]):
            for i in range(rows.width):
                sums[coarse + (i >> rows.shift), k] += table[codes[fine + i], k]


@kernel
def _pool_by_label(rows: BlockRows, table: np.ndarray, codes: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for r in range(len(rows.fine)):
        fine, coarse = rows.fine[r], rows.coarse[r]
        for c in range(table.shape[1]):
            for i in range(rows.width):
                label = labels[fine + i]
                if label != OUTSIDE:
                    sums[coarse + (i >> rows.shift), Index(label - 1), c] += table[codes[fine + i], c]


@kernel
def _pool(rows: BlockRows, field: np.ndarray, sums: np.ndarray) -> None:
    for r in range(len(rows.fine)):
        fine, coarse = rows.fine[r], rows.coarse[r]
        for k in range(sums.shape[1]):
            for i in range(rows.width):
                sums[coarse + (i >> rows.shift), k] += field[fine + i, k]


@kernel
def _spread(rows: BlockRows, coarse_labels: np.ndarray, inside: np.ndarray, labels: np.ndarray) -> None:
    for r in range(len(rows.fine)):
        fine, coarse = rows.fine[r], rows.coarse[r]
        for i in range(rows.width):
            labels[fine + i] = coarse_labels[coarse + (i >> rows.shift)] if inside[fine + i] else OUTSIDE
