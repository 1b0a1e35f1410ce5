"""From basins to objects: which contacts are cuts, and how surely."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.fitting.cuts import WEIGHTS
from stochseg.measure.objects.graph import Graph, Parts, ball_radius, ball_size

_ROUND = 2.2  # by how much a lone object may be larger than the ball inside it
# The raggedness of the cut pieces at which it is as likely as not that they are objects, and the scale of that doubt.
_COMPACT, _COMPACT_DOUBT = 0.2, 0.01
# The log odds that an object hides a second: a constant, and for its raggedness and its excess in size. They were
# fitted with the weights. Less likely ones are left out, or many plain discs would add up to a wrong count.
_PAIR, _UNLIKELY = (-8.4, 29.3, 4.9), -4.0


def without_slight(graph: Graph, least_pixels: float) -> tuple[Graph, np.ndarray]:
    """Each basin that hardly rises above its saddle, or is too small to be an object, joins the one beyond that."""
    groups = np.arange(len(graph.parts.mass))
    while len(graph.contacts.size):
        parts, contacts = graph
        saddle = contacts.best(contacts.height, len(parts.mass))
        is_slight = (parts.height - contacts.height[saddle] < 1) | (parts.size < least_pixels)
        if not len(dissolved := saddle[is_slight & (saddle >= 0)]):
            break
        graph, merged = graph.contracted(dissolved)
        groups = merged[groups]
    return graph, groups


def with_bonds(graph: Graph, sides: np.ndarray, judge: Callable[[np.ndarray, Graph, np.ndarray], np.ndarray]) -> Graph:
    """The same graph, in which each contact has its bond.

    Parts that are each other's likeliest partner are joined, round after round, and judged again as one. `judge` gets
    the signs of the contacts, their graph, and what each part has become in it, and gives the log odds of a cut. Of the
    contacts between two groups, that with the saddle gets their bond, and the others are certain cuts.
    """
    odds, groups = np.full(len(graph.contacts.size), np.inf), np.arange(len(graph.parts.mass))
    given, clumps = graph, Clumps.of(graph, sides)
    graph = graph._replace(contacts=graph.contacts._replace(origin=np.arange(len(odds))))
    while len(graph.contacts.size):
        contacts = graph.contacts
        found = judge(signs(graph, clumps, sides), graph, groups)
        joinable = np.where(contacts.probability > 0.5, -found, -np.inf)
        best, each = contacts.best(joinable, len(graph.parts.mass)), np.arange(len(found))
        joins = (best[contacts.first] == each) & (best[contacts.second] == each) & (joinable > 0)
        if not joins.any():
            odds[contacts.origin] = found
            break
        odds[contacts.origin[joins]] = found[joins]
        graph, merged = graph.contracted(joins)
        groups = merged[groups]
    return given._replace(contacts=given.contacts._replace(bond=-odds))


class Typical(NamedTuple):
    """The size of the lone, round objects, in pixels."""

    size: float = 0
    trust: float = 0  # from 0 to 1, as there are more of them

    def excess(self, sizes: np.ndarray, ndim: int) -> np.ndarray:
        """The log of an object's width over the typical one, as far as that is trusted."""
        return self.trust * (np.log(sizes.clip(1) / max(self.size, 1)) / ndim).clip(-0.5, 0.5)


class Clumps(NamedTuple):
    """What the connected pieces of the region say of the objects in them."""

    raggedness: np.ndarray  # that of each first contact's clump
    crowding: np.ndarray  # the log of that clump's half-width over its depth, which notches and gaps lessen
    typical: Typical

    @classmethod
    def of(cls, graph: Graph, sides: np.ndarray) -> "Clumps":
        is_joined = graph.contacts.probability > 0.5
        groups, count = graph.groups(is_joined)
        whole, own = graph.parts.merged(groups, count), groups[graph.contacts.first]
        is_round = whole.size * sides.prod() < _ROUND * ball_size(whole.depth + 0.5, len(sides))
        sizes = np.sort(whole.size[is_round & (whole.probability > 0.5) & (whole.probability_at_rim < 0.5)])
        weights = np.cumsum(np.sqrt(sizes))  # so that specks count for little
        typical = sizes[np.searchsorted(weights, weights[-1] / 2)] if len(sizes) else 0
        whole = whole.taken(own)
        ragged = np.where(is_joined, shapes(whole, sides)[0], np.inf)
        crowding = np.log(whole.semi_axes(sides)[:, -1] / (whole.depth + 0.5))
        return cls(ragged, crowding, Typical(typical, max(len(sizes) - 1, 0) / (len(sizes) + 2)))


def signs(graph: Graph, clumps: Clumps, sides: np.ndarray) -> np.ndarray:
    """(contacts, signs) of a cut. None depends on the scale. They are clipped, so that no one of them decides."""
    (parts, contacts), ndim = graph, len(sides)
    ends = np.array([contacts.first, contacts.second])
    each = parts.taken(ends.ravel())
    both = each.merged(np.tile(np.arange(ends.shape[1]), 2), ends.shape[1])
    sizes, depth = parts.size[ends], parts.depth[ends].min(0) + 0.5
    light = (each.brightness / each.mass).reshape(2, -1).min(0).clip(0.2)
    ragged, long = (np.average(values.reshape(2, -1), 0, sizes) for values in shapes(each, sides))
    neck = np.sqrt((1 - (contacts.depth + 0.5) / depth).clip(0))
    clump, crowding = clumps.raggedness[contacts.origin], clumps.crowding[contacts.origin]
    found = {
        "constant": np.ones(len(neck)),
        "gap": contacts.probability <= 0.5,
        "neck": neck.clip(0, 0.3),
        "round_with_neck": neck.clip(0, 0.5) * (1 - ragged / 0.25).clip(0),
        "unequal": (1 - neck / 0.3).clip(0) * np.log(sizes.max(0) / sizes.min(0)).clip(0, 3) / ndim,
        "seam": np.log(light / (contacts.brightness / contacts.size).clip(0.1)).clip(0, 0.15),
        "large": clumps.typical.excess(both.size, ndim),
        "wide": np.log(ball_radius(sizes.min(0) * sides.prod(), ndim) / depth).clip(-1, 1),
        "long_together": shapes(both, sides)[1].clip(0, 1.2),
        "long_apart": long.clip(0, 1.2),
        "ragged_clump": clump.clip(0, 0.25),
        "crowded_clump": crowding.clip(0, 1),
    }
    return np.stack([found[name] for name in WEIGHTS], 1)


def shapes(parts: Parts, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each is from filling the ellipse that has its moments, and the log of that ellipse's elongation."""
    axes, ndim = parts.semi_axes(sides), len(sides)
    room = np.log(axes).mean(1) - np.log(ball_radius(parts.size.clip(0.1) * sides.prod(), ndim))
    return np.sqrt(2 * room.clip(0)), np.log(axes[:, 0] / axes[:, -1])


def chance_of_objects(graph: Graph, sides: np.ndarray) -> float:
    """That a region consists of compact objects, unlike pores or fibres, by the pieces that its cuts leave."""
    pieces = graph.parts.merged(*graph.groups(graph.contacts.is_joined))
    weights = pieces.mass * np.where(pieces.probability_at_rim > 0.5, 0.2, 1)  # the border spoils any shape
    ragged = np.average(shapes(pieces, sides)[0], weights=weights) if len(weights) else 0
    return round(0.5 - np.tanh((ragged - _COMPACT) / _COMPACT_DOUBT / 2) / 2, 2)


def odds_of_pairs(objects: Parts, typical: Typical, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that are larger than their neighbours and no ellipses, and the log odds that each is really two."""
    excess = typical.excess(objects.size, len(sides))
    large = np.flatnonzero((excess > 0) & (objects.probability > 0.5) & (objects.probability_at_rim < 0.5))
    odds = _PAIR[0] + _PAIR[1] * shapes(objects.taken(large), sides)[0].clip(0, 0.25) + _PAIR[2] * excess[large]
    return large[odds > _UNLIKELY], odds[odds > _UNLIKELY]
