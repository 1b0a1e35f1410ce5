"""The connected pieces of a region in one draw, found on runs of pixels along the last axis."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import inlined, int64, kernel
from stochseg.energy.flips import Index
from stochseg.energy.lattice import Lattice


class Runs(NamedTuple):
    starts: np.ndarray  # flat positions, rising
    stops: np.ndarray
    pieces: np.ndarray  # the first run of the piece that each belongs to

    def by_piece(self, amounts: np.ndarray) -> np.ndarray:
        """Sum an amount for each run over the pieces."""
        return np.bincount(self.pieces, amounts, len(self.pieces))


def find_runs(lattice: Lattice, members: np.ndarray, *, corners: bool) -> Runs:
    """`members` is flat and boolean. Pixels join across faces, and with `corners` across edges and corners too."""
    steps = [
        step for step in product((-1, 0, 1), repeat=len(lattice.strides) - 1) if corners or sum(map(abs, step)) < 2
    ]
    rows = np.array(steps) @ lattice.strides[:-1]
    starts, stops = _ends(members.view(np.uint64)).reshape(-1, 2).T.copy()
    return Runs(starts, stops, _join(starts, stops, rows[rows > 0], int(corners)))


def spanning_share(lattice: Lattice, members: np.ndarray, axis: int, ends: tuple[int, int]) -> float:
    """The share of the members in pieces that reach both `ends`, which are places along an axis of the padded box."""
    runs = find_runs(lattice, members, corners=False)
    lengths = runs.stops - runs.starts
    first = runs.starts // lattice.strides[axis] % lattice.padded[axis]
    last = first + lengths - 1 if lattice.strides[axis] == 1 else first
    spans = (runs.by_piece(first == ends[0]) > 0) & (runs.by_piece(last == ends[1]) > 0)
    return float(lengths[spans[runs.pieces]].sum() / max(lengths.sum(), 1))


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
