"""The connected pieces of a region in one draw, found on runs of pixels along the last axis."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import inlined, int64, kernel
from stochseg.core.jobs import check_cancelled
from stochseg.energy.flips import Index
from stochseg.energy.lattice import Lattice
from stochseg.measure.blocks import Blocks
from stochseg.measure.seams import Faces, Seams, overlapping

_DRAWS_AT_ONCE = 6  # that share one reading of each block; each holds the faces of a whole layer of blocks


class PixelRuns(NamedTuple):
    starts: np.ndarray  # flat positions, rising
    stops: np.ndarray
    pieces: np.ndarray  # the first run of the piece that each belongs to


def find_runs(lattice: Lattice, members: np.ndarray, *, corners: bool) -> PixelRuns:
    """`members` is flat and boolean. Pixels join across faces, and with `corners` across edges and corners too."""
    steps = [
        step for step in product((-1, 0, 1), repeat=len(lattice.strides) - 1) if corners or sum(map(abs, step)) < 2
    ]
    rows = np.array(steps) @ lattice.strides[:-1]
    starts, stops = _ends(members.view(np.uint64)).reshape(-1, 2).T.copy()
    return PixelRuns(starts, stops, _join(starts, stops, rows[rows > 0], int(corners)))


def spanning_shares(blocks: Blocks, label: int, axis: int) -> np.ndarray:
    """For each draw, the share of a region in pieces that reach both ends of the mask. Pixels join across faces."""
    groups = [range(len(blocks))[first : first + _DRAWS_AT_ONCE] for first in range(0, len(blocks), _DRAWS_AT_ONCE)]
    return np.concatenate(list(blocks.map(partial(_spanning_shares, blocks, label, axis), groups)))


def _spanning_shares(blocks: Blocks, label: int, axis: int, numbers: range) -> list[float]:
    seams = [Seams(blocks.grid.counts, lambda low, high: overlapping(low, high)[0]) for _ in numbers]
    tables: list[list[np.ndarray]] = [[] for _ in numbers]
    for position in blocks.positions:
        check_cancelled()
        draws, start = blocks.draws(position, numbers), blocks.grid.box(position)[axis].start
        for number, (seam, table) in enumerate(zip(seams, tables, strict=True)):
            pieces = _Pieces(draws.lattice, draws.flat(number) == label)
            table.append(np.array([pieces.sizes, *(pieces.reach(axis, end - start) for end in blocks.bounds[axis])]))
            seam.add(position, len(pieces.sizes), pieces.faces() if len(blocks.positions) > 1 else [])
    shares = []
    for seam, table in zip(seams, tables, strict=True):
        wholes = np.concatenate(list(seam.joined()[1].values()))
        sizes, at_first, at_last = (np.bincount(wholes, row) for row in np.hstack(table))
        shares.append(sizes[(at_first > 0) & (at_last > 0)].sum() / max(sizes.sum(), 1))
    return shares


class _Pieces:
    """The pieces of one block in one draw, numbered from 1 up."""

    def __init__(self, lattice: Lattice, members: np.ndarray) -> None:
        self._lattice, self._runs = lattice, find_runs(lattice, members, corners=False)
        self._numbers = np.cumsum(self._runs.pieces == np.arange(len(self._runs.pieces)))[self._runs.pieces]
        self.sizes = np.bincount(self._numbers, self._runs.stops - self._runs.starts)[1:]

    def reach(self, axis: int, place: int) -> np.ndarray:
        """Whether each has a pixel in this slice, which may lie beyond the block."""
        reaches = np.zeros(1 + len(self.sizes), bool)
        if 0 <= place < self._lattice.shape[axis]:
            reaches[self._slice(self._lattice.axes.index(axis), place)] = True
        return reaches[1:]

    def faces(self) -> Faces:
        return [(self._slice(axis, 0), self._slice(axis, n - 1)) for axis, n in enumerate(self._lattice.extent)]

    def _slice(self, axis: int, place: int) -> np.ndarray:
        lines = [[place] if each == axis else range(n) for each, n in enumerate(self._lattice.extent)]
        pixels = np.ravel_multi_index([line + 1 for line in np.ix_(*lines)], self._lattice.padded)
        run = np.searchsorted(self._runs.starts, pixels, "right")
        return np.append(0, self._numbers)[run] * (pixels < np.append(0, self._runs.stops)[run])


@inlined
def root(parents: np.ndarray, node: int) -> int:
    """The head of a node's set, halving the path to it."""
    while parents[Index(node)] != node:
        parents[Index(node)] = parents[Index(parents[Index(node)])]
        node = parents[Index(node)]
    return node


@kernel
def _ends(words: np.ndarray) -> np.ndarray:
    """Where the bytes change. The lattice's rim closes every run."""
    ends, used, carry = np.empty(8 * len(words), np.int64), 0, Index(0)  # pages that stay unused cost no memory
    for i in range(len(words)):
        changes = words[i] ^ (words[i] << Index(8) | carry)
        carry = words[i] >> Index(56)
        while changes:
            ends[Index(used)] = 8 * i + int64(trailing_zeros(changes) >> Index(3))
            used += 1
            changes &= changes - Index(1)
    return ends[:used]


@kernel
def _join(starts: np.ndarray, stops: np.ndarray, rows: np.ndarray, reach: int) -> np.ndarray:
    parents = np.empty(len(starts), np.int64)
    for run in range(len(starts)):
        parents[run] = run
    for row in rows:
        run, earlier = 0, 0
        while run < len(starts):
            start, stop = starts[Index(earlier)] + row, stops[Index(earlier)] + row
            if start < stops[Index(run)] + reach and starts[Index(run)] < stop + reach:
                one, other = root(parents, run), root(parents, earlier)
                parents[Index(max(one, other))] = min(one, other)
            ends_first = stop < stops[Index(run)]
            earlier, run = earlier + ends_first, run + 1 - ends_first
    for run in range(len(starts)):
        parents[run] = parents[Index(parents[run])]
    return parents
