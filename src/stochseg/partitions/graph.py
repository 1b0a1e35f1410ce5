"""A picture as a graph: its nodes are watershed superpixels, and its edges are the borders between them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

_LEAST_PIXELS = 30  # of a watershed basin that becomes a superpixel; with 15 or 50 the maps are a little worse
_WIDTH = 10  # about that of a superpixel
# Level ground is cut into squares of this side, by ripples that are far too low to move a real ridge.
_SQUARE, _RIPPLE = 16, 1e-3


class Adjacency(NamedTuple):
    """Node i touches `neighbours[starts[i] : starts[i + 1]]`, across the same range of `borders`."""

    pairs: np.ndarray  # (2, borders): the two nodes of each
    starts: np.ndarray
    neighbours: np.ndarray
    borders: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, nodes: int) -> Self:
        order = np.argsort(pairs.ravel(), kind="stable")
        starts = np.searchsorted(pairs.ravel()[order], np.arange(nodes + 1))
        return cls(pairs, starts, pairs[::-1].ravel()[order], np.tile(np.arange(pairs.shape[1]), 2)[order])

    @property
    def nodes(self) -> int:
        return len(self.starts) - 1

    def cut(self, labels: np.ndarray) -> np.ndarray:
        """Whether each border lies between two regions."""
        return labels[self.pairs[0]] != labels[self.pairs[1]]


@dataclass(frozen=True, eq=False)
class BorderGraph:
    nodes: np.ndarray  # (rows, columns): each pixel's superpixel
    pairs: np.ndarray  # (2, borders): the lower and the higher node of each border
    faces: np.ndarray  # (2, faces): the flat pixels on either side of each pixel face of a border, lower node first
    border_of_face: np.ndarray

    @classmethod
    def of(cls, nodes: np.ndarray) -> Self:
        """From superpixels that are numbered from 0, with no number left out."""
        across, down = np.nonzero(nodes[:, 1:] != nodes[:, :-1]), np.nonzero(nodes[1:] != nodes[:-1])
        left, upper = (np.ravel_multi_index(where, nodes.shape) for where in (across, down))
        faces = np.array([np.r_[left, upper], np.r_[left + 1, upper + nodes.shape[1]]])
        faces = np.take_along_axis(faces, nodes.ravel()[faces].argsort(0), 0)
        count = int(nodes.max()) + 1
        keys, border_of_face = np.unique(np.ravel_multi_index(nodes.ravel()[faces], (count, count)), False, True)
        return cls(nodes, np.array(np.divmod(keys, count)), faces, border_of_face)

    @classmethod
    def of_relief(cls, relief: np.ndarray) -> Self:
        """With the borders on the ridges of a (rows, columns) edge strength. Small basins are flooded by the rest."""
        from skimage.segmentation import watershed

        rows, columns = (abs(np.arange(length) % _SQUARE - _SQUARE // 2) for length in relief.shape)
        relief = relief + _RIPPLE * np.maximum.outer(rows, columns)
        basins = watershed(relief)
        nodes = watershed(relief, basins * (np.bincount(basins.ravel()) >= _LEAST_PIXELS)[basins])
        return cls.of(np.unique(nodes, return_inverse=True)[1].reshape(relief.shape))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.nodes.ravel())

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of the borders in pixels, as if each were straight, so that a slanting one is not taken for a staircase."""
        is_upright = abs(self.faces[0] - self.faces[1]) == 1
        return np.hypot(self._sums(is_upright), self._sums(~is_upright))

    def node_means(self, values: np.ndarray) -> np.ndarray:
        """(nodes, channels) means of (rows, columns, channels) values."""
        sums = [np.bincount(self.nodes.ravel(), channel.ravel()) for channel in np.moveaxis(values, -1, 0)]
        return np.transpose(sums) / self.sizes[:, None]

    def node_counts(self, codes: np.ndarray, count: int) -> np.ndarray:
        """(nodes, codes): how many pixels of each node have each code."""
        return np.bincount(self.nodes.ravel() * count + codes, minlength=len(self.sizes) * count).reshape(-1, count)

    def border_means(self, values: np.ndarray) -> np.ndarray:
        """The mean of (rows, columns) values over the pixels beside each border."""
        return self._sums(values.ravel()[self.faces].mean(0)) / self._sums(None)

    def border_steps(self, values: np.ndarray) -> np.ndarray:
        """The size of the mean step of (rows, columns, channels) values across each border. Noise cancels in it."""
        first, second = values.reshape(-1, values.shape[-1])[self.faces]
        return np.linalg.norm([self._sums(steps) for steps in (first - second).T], axis=0) / self.lengths

    def smoother(self, conductances: np.ndarray | float, reach: float) -> Callable[[np.ndarray], np.ndarray]:
        """Diffuses (nodes, channels) values over about `reach` pixels, through borders that conduct from 0 to 1."""
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import splu

        links = coo_array((reach**2 / _WIDTH * conductances * self.lengths, tuple(self.pairs)), (len(self.sizes),) * 2)
        links = links + links.T
        system = (diags_array(self.sizes + links.sum(1)) - links).tocsc()
        factors = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return lambda values: factors.solve(values * self.sizes[:, None])

    def painted(self, values: np.ndarray) -> np.ndarray:
        """Each border's value times its length, spread over the pixels beside it."""
        shares = (values * self.lengths / self._sums(None))[self.border_of_face] / 2
        return np.bincount(self.faces.ravel(), np.tile(shares, 2), self.nodes.size).reshape(self.nodes.shape)

    def _sums(self, of_faces: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.border_of_face, of_faces)
