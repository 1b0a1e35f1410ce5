"""Group pixel values into a few hundred or thousand codes."""

import heapq
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel

_GRAY_CODES = 512  # a code then spans about a hundredth of a standard deviation
_FINE_BINS = 2**16 - 1
_SAMPLE_PER_CODE = 16


def gray_codes(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Codes for one channel, rising with the value, and their number. NaN gets the code after the last.

    Data with few distinct values, such as 8-bit data, keep a code for each.
    """
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    bins, histogram = np.empty(len(values), np.uint16), np.zeros(_FINE_BINS + 1, np.int64)
    _bin(values, float(low), (_FINE_BINS - 1) / float(high - low or 1), bins, histogram)
    occupied = np.flatnonzero(histogram[:-1])
    groups = np.arange(len(occupied))
    if len(occupied) > _GRAY_CODES:
        # A density of codes like the cube root of the data's gives the least squared error.
        mass = np.cumsum(np.cbrt(histogram[occupied] * np.gradient(occupied) ** 2))
        groups = np.concatenate([[0], np.cumsum(np.diff((mass * (_GRAY_CODES / mass[-1])).astype(int)) > 0)])
    lookup = np.full(_FINE_BINS + 1, groups[-1] + 1, np.uint16)
    lookup[occupied] = groups
    _recode(bins, lookup)
    return bins, int(groups[-1]) + 1


@kernel
def _bin(values: np.ndarray, low: float, scale: float, bins: np.ndarray, histogram: np.ndarray) -> None:
    for x in range(len(values)):
        bins[x] = _FINE_BINS if np.isnan(values[x]) else (values[x] - low) * scale + 0.5
        histogram[bins[x]] += 1


@kernel
def _recode(codes: np.ndarray, lookup: np.ndarray) -> None:
    for x in range(len(codes)):
        codes[x] = lookup[codes[x]]


def vector_codes(values: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """Codes for (pixels, channels) values, from a k-d tree, and their number. NaN gets the code after the last."""
    return Tree.grown(values, most).codes(values)


class Tree(NamedTuple):
    """Gives any value a code. Above a node's `cut` along its `axis` lies the node after its `child`, if any."""

    axis: np.ndarray
    cut: np.ndarray
    child: np.ndarray
    leaf: np.ndarray  # the code at each leaf

    @classmethod
    def grown(cls, values: np.ndarray, most: int) -> "Tree":
        """A k-d tree for (pixels, channels) values."""
        usable = ~np.isnan(values[:, 0])
        # The extremes join the sample, so that a rare bright object gets a code of its own.
        extremes = [
            values[find(values[:, channel])]
            for channel in range(values.shape[1])
            for find in (np.nanargmin, np.nanargmax)
        ]
        spread = values[np.flatnonzero(usable)[:: np.count_nonzero(usable) // (_SAMPLE_PER_CODE * most) | 1]]
        axis, cut, child = _grow_tree(np.concatenate([spread, extremes]), most)
        return cls(axis, cut, child, np.cumsum(child == 0) - 1)

    @classmethod
    def nearest(cls, centres: np.ndarray) -> "Tree":
        """A search for the nearest of rising centres in one channel."""
        spans, cut, child = [(0, len(centres) - 1)], [], []
        for first, last in spans:
            middle = (first + last) // 2
            cut.append(centres[middle : middle + 2].mean())
            child.append(len(spans) if first < last else 0)
            spans += [(first, middle), (middle + 1, last)] if first < last else []
        return cls(
            np.zeros(len(spans), np.int64), np.array(cut, np.float32), np.array(child), np.array(spans)[:, 0].copy()
        )

    def codes(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """Codes for (pixels, channels) values, and their number. NaN gets the code after the last."""
        count = int(self.leaf.max()) + 1
        codes = np.full(len(values), count, np.uint16)
        _descend(values, *self, codes)
        return codes, count


@kernel
def _grow_tree(sample: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the cell of largest squared error at its mean, until there are `most`. A leaf's `child` is 0."""
    axis, cut, child = np.zeros(2 * most, np.int64), np.zeros(2 * most, np.float32), np.zeros(2 * most, np.int64)
    cells = [(-_widest(sample, 0, len(sample), axis, cut, 0), 0, 0, len(sample))]
    nodes = 1
    while len(cells) < most and cells[0][0] < 0:
        _, node, start, stop = heapq.heappop(cells)
        middle = start
        for i in range(start, stop):
            if sample[i, axis[node]] <= cut[node]:
                for c in range(sample.shape[1]):
                    sample[i, c], sample[middle, c] = sample[middle, c], sample[i, c]
                middle += 1
        child[node] = nodes
        for first, last in ((start, middle), (middle, stop)):
            heapq.heappush(cells, (-_widest(sample, first, last, axis, cut, nodes), nodes, first, last))
            nodes += 1
    return axis[:nodes], cut[:nodes], child[:nodes]


@kernel
def _widest(sample: np.ndarray, start: int, stop: int, axis: np.ndarray, cut: np.ndarray, node: int) -> float:
    """Note where a cell would be split, and return its squared error along that axis."""
    worst = 0.0
    for c in range(sample.shape[1]):
        total, squares = 0.0, 0.0
        for i in range(start, stop):
            offset = np.float64(sample[i, c]) - sample[start, c]
            total += offset
            squares += offset * offset
        error = squares - total * total / (stop - start)
        if error > max(worst, 1e-8 * (stop - start)):
            worst, axis[node], cut[node] = error, c, sample[start, c] + total / (stop - start)
    return worst


@kernel
def _descend(
    values: np.ndarray, axis: np.ndarray, cut: np.ndarray, child: np.ndarray, leaf: np.ndarray, codes: np.ndarray
) -> None:
    for x in range(len(values)):
        if not np.isnan(values[x, 0]):
            node = np.uint64(0)
            while child[node]:
                node = np.uint64(child[node] + (values[x, np.uint64(axis[node])] > cut[node]))
            codes[x] = leaf[node]
