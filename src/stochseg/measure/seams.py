"""Joins the pieces that blocks have numbered on their own, by the faces that the blocks share."""

from collections.abc import Callable

import numpy as np

from stochseg.measure.blocks import Position

Faces = list[tuple[np.ndarray, np.ndarray]]  # along each axis, the numbers on a block's low and high side; 0 for none


def overlapping(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, n) pairs of positive numbers that meet at a pixel, and at how many."""
    both, width = (low > 0) & (high > 0), int(high.max(initial=0)) + 1
    keys, counts = np.unique(low[both].astype(np.int64) * width + high[both], return_counts=True)
    return np.array(np.divmod(keys, width)), counts


class Seams:
    """Blocks may come in any order. A face is kept only until its neighbour's has come."""

    def __init__(self, counts: Position, pairs: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._counts, self._pairs = counts, pairs
        self._waiting: dict[tuple[Position, int], np.ndarray] = {}
        self._links: list[tuple[Position, Position, np.ndarray]] = []
        self._sizes: dict[Position, int] = {}

    def add(self, block: Position, pieces: int, faces: Faces) -> None:
        self._sizes[block] = pieces
        for axis, sides in enumerate(faces):
            for is_high, face in enumerate(sides):
                other = (*block[:axis], block[axis] + 2 * is_high - 1, *block[axis + 1 :])
                if not 0 <= other[axis] < self._counts[axis]:
                    continue
                first, second = sorted((block, other))
                if (met := self._waiting.pop((first, axis), None)) is None:
                    self._waiting[first, axis] = face.copy()
                else:
                    self._links.append((first, second, self._pairs(face, met) if is_high else self._pairs(met, face)))

    def joined(self) -> tuple[int, dict[Position, np.ndarray]]:
        """The number of whole pieces, and for each block the one from 0 up that each of its own belongs to."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        blocks = sorted(self._sizes)
        ends = np.cumsum([0, *(self._sizes[block] for block in blocks)])
        starts = dict(zip(blocks, ends.tolist(), strict=False))
        links = [pairs - 1 + np.array([[starts[first]], [starts[second]]]) for first, second, pairs in self._links]
        edges = np.hstack([np.zeros((2, 0), np.int64), *links])
        graph = coo_array((np.ones(edges.shape[1], bool), tuple(edges)), shape=(ends[-1], ends[-1]))
        count, wholes = connected_components(graph, directed=False)
        return count, dict(zip(blocks, np.split(wholes, ends[1:-1]), strict=True))
