"""The parts of a region and the contacts between them, as sums that add up over blocks and over merged parts."""

import math
from typing import NamedTuple

import numpy as np


class Parts(NamedTuple):
    """An entry for each part, along the last axis. Lengths are in units of the shortest side of a pixel."""

    mass: np.ndarray  # its probable pixels, with its filled holes; this and the next five are sums
    pixels: np.ndarray  # its expected number of pixels
    brightness: np.ndarray
    places: np.ndarray  # (axes, parts)
    squares: np.ndarray  # (axes, axes, parts): products of the coordinates
    rim: np.ndarray  # the size of its boundary on the image's border or the mask's
    outline: np.ndarray  # that of its probable pixels' boundary with other regions
    height: np.ndarray  # this and all below are the highest values in it
    depth: np.ndarray
    probability: np.ndarray
    probability_at_rim: np.ndarray
    order: np.ndarray  # minus the number of its first pixel in the whole image

    def merged(self, groups: np.ndarray, count: int) -> "Parts":
        summed = (sum_by(groups, each, count) for each in self[:7])
        return Parts(*summed, *(max_by(groups, each, count) for each in self[7:]))

    def taken(self, which: np.ndarray) -> "Parts":
        return Parts(*(each[..., which] for each in self))

    @property
    def size(self) -> np.ndarray:
        """Its number of pixels, given that it exists."""
        return np.where(self.probability > 0.5, self.mass, self.pixels / self.probability.clip(1e-9))

    @property
    def centre(self) -> np.ndarray:
        return self.places / self.mass.clip(1e-9)

    def covariance(self, sides: np.ndarray) -> np.ndarray:
        """(parts, axes, axes), of pixels that are boxes with these sides."""
        spread = self.squares / self.mass.clip(1e-9) - self.centre[:, None] * self.centre
        return np.moveaxis(spread, -1, 0) + np.diag(sides**2 / 12)

    def semi_axes(self, sides: np.ndarray) -> np.ndarray:
        """(parts, axes): those of the ellipse or ellipsoid with the same moments, the longest first."""
        return np.sqrt((len(sides) + 2) * np.linalg.eigvalsh(self.covariance(sides))[:, ::-1].clip(1e-9))


class Contacts(NamedTuple):
    """An entry for each two parts that touch. Its *saddle* is where the way from one to the other is highest."""

    first: np.ndarray
    second: np.ndarray
    size: np.ndarray  # its length or area between probable pixels
    brightness: np.ndarray  # summed over that
    depth: np.ndarray  # the greatest on it
    bond: np.ndarray  # the log odds that it is no cut
    height: np.ndarray  # this and all below are those of the saddle
    probability: np.ndarray
    pixel: np.ndarray  # its number in the whole image
    origin: np.ndarray  # a number that follows the saddle through merges

    def merged(self, groups: np.ndarray | None = None) -> "Contacts":
        """One for each two groups."""
        ends = (self.first, self.second) if groups is None else (groups[self.first], groups[self.second])
        first, second = np.minimum(*ends).astype(np.int64), np.maximum(*ends)
        kept = np.flatnonzero(first != second)
        keys, pairs = np.unique((first << 32)[kept] | second[kept], return_inverse=True)
        saddles = kept[best_by(pairs, self.height[kept], len(keys))]
        summed = (sum_by(pairs, each[kept], len(keys)) for each in (self.size, self.brightness))
        highest = (max_by(pairs, each[kept], len(keys)) for each in (self.depth, self.bond))
        return Contacts(first[saddles], second[saddles], *summed, *highest, *(each[saddles] for each in self[6:]))

    @property
    def is_joined(self) -> np.ndarray:
        """Whether its parts more likely than not touch, and are not cut."""
        return (self.bond > 0) & (self.probability > 0.5)

    def taken(self, which: np.ndarray) -> "Contacts":
        return Contacts(*(each[which] for each in self))

    def best(self, scores: np.ndarray, parts: int) -> np.ndarray:
        """Each part's contact with the highest score, or -1 if it has none. A tie goes to the later contact."""
        best = best_by(np.stack([self.first, self.second], 1).ravel(), np.repeat(scores, 2), parts)
        return best // 2


class Graph(NamedTuple):
    parts: Parts
    contacts: Contacts

    def groups(self, which: np.ndarray) -> tuple[np.ndarray, int]:
        """Each part's group, if these contacts join them; and the number of groups."""
        return components(len(self.parts.mass), self.contacts.first[which], self.contacts.second[which])

    def contracted(self, which: np.ndarray) -> tuple["Graph", np.ndarray]:
        """The graph in which these contacts have been dissolved, and what each part has become in it."""
        groups, count = self.groups(which)
        return Graph(self.parts.merged(groups, count), self.contacts.merged(groups)), groups


def components(nodes: int, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, int]:
    """Each node's connected group, and the number of groups."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), (nodes, nodes))
    return connected_components(links, directed=False)[::-1]


def sum_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis."""
    rows = values.reshape(math.prod(values.shape[:-1]), len(groups))
    return np.array([np.bincount(groups, row, count) for row in rows], float).reshape(*values.shape[:-1], count)


def max_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """An empty group gets the least value, or 0 if that is less."""
    highest = np.full(count, values.min(initial=0), values.dtype)
    np.maximum.at(highest, groups, values)
    return highest


def best_by(groups: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """The place of each group's last highest score, or -1 if the group is empty."""
    best = np.full(count, -1)
    winners = np.flatnonzero(scores == max_by(groups, scores, count)[groups])
    np.maximum.at(best, groups[winners], winners)
    return best


def ball_size(radius: np.ndarray | float, ndim: int) -> np.ndarray:
    return np.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * np.power(radius, ndim)


def ball_radius(size: np.ndarray, ndim: int) -> np.ndarray:
    return (size / ball_size(1, ndim)) ** (1 / ndim)
