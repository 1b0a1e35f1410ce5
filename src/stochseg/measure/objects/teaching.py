"""Cuts that follow people's outlines."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitting.cuts import Cuts
from stochseg.measure.objects import cutting
from stochseg.measure.objects.basins import basins, landscape
from stochseg.measure.objects.graph import Graph, best_by, sum_by
from stochseg.measure.objects.view import RegionBlock

_PURE = 0.7  # the share of a part's outlined pixels that one object must hold, for the part to be an example
_OUTLINED = 0.3  # the share of it that must be outlined at all
_ROUNDS = 2  # the first joins parts as the outlines do; the second also meets those that wrong joins make


class Outlined(NamedTuple):
    pixels: np.ndarray  # (*spatial, channels): those that are segmented
    spacing: tuple[float, ...]
    objects: np.ndarray  # a number for each object, and 0 for the background
    probability: np.ndarray | None = None  # of the objects' region, as a run finds it; by default the outlines


def learn_cuts(images: Iterable[Outlined], start: Cuts | None = None, trust: float = 0.5) -> Cuts | None:
    """Move the default cuts, or `start`, towards those of the outlines. None if these hold no example."""
    graphs, start, cuts = [_graph(each) for each in images], start or Cuts(), None
    examples: dict[tuple, tuple[np.ndarray, bool]] = {}
    for _ in range(_ROUNDS):
        for number, each in enumerate(graphs):
            examples |= {(number, *key): example for key, example in _examples(*each, cuts).items()}
        if not examples:
            return None
        signs, is_cut = map(np.array, zip(*examples.values(), strict=True))
        cuts = start.taught(signs, is_cut, trust)
    return cuts


def _graph(image: Outlined) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The graph, the pixels' sides, and the (part, object, number of pixels) that they share."""
    shape = image.objects.shape
    lattice, core = Lattice(shape, image.spacing), (slice(None),) * len(shape)
    probability = lattice.pad(image.objects > 0 if image.probability is None else image.probability, np.float32)
    view = RegionBlock(
        lattice, probability, lattice.pad(np.ones(shape, bool)), image.pixels, core, (0,) * len(shape), shape
    )
    view = replace(view, contrast=view.own_contrast())
    land = landscape(view, for_cuts=True)
    numbers, count = basins(view, land.heights)
    graph, groups = cutting.without_slight(view.graph(numbers, count, land).graph, 2 ** len(view.sides))
    pixels = np.flatnonzero(probability > 0.5)
    pairs = groups[numbers[pixels] - 1].astype(np.int64) << 32 | lattice.pad(image.objects, np.int64)[pixels]
    keys, sizes = np.unique(pairs, return_counts=True)
    return graph, view.sides, np.array([keys >> 32, keys & (2**32 - 1), sizes])


def _examples(graph: Graph, sides: np.ndarray, shared: np.ndarray, cuts: Cuts | None) -> dict:
    """The signs of each contact that is met while `cuts`, or else the outlines, join the parts; and if it is a cut."""
    examples = {}

    def judge(signs: np.ndarray, now: Graph, groups: np.ndarray) -> np.ndarray:
        owners, purity = _owners(groups[shared[0]], shared[1], shared[2], len(now.parts.mass))
        first, second = now.contacts[:2]
        is_cut = owners[first] != owners[second]
        # Whether to join a part that is already a mixture is beside the point, but to cut it off is right.
        for each in np.flatnonzero(np.minimum(purity[first], purity[second]) > np.where(is_cut, 0, _PURE)):
            key = now.contacts.origin[each], round(now.parts.mass[first[each]] * now.parts.mass[second[each]])
            examples[key] = signs[each], is_cut[each]
        if cuts is not None:
            return cuts.odds(signs)
        rise = np.minimum(now.parts.height[first], now.parts.height[second]) - now.contacts.height
        return np.where(is_cut, 1, -1 / (1 + rise))

    cutting.with_bonds(graph, sides, judge)
    return examples


def _owners(parts: np.ndarray, objects: np.ndarray, sizes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The object that holds most of each part, and its share of the outlined pixels; 0 if there are few."""
    keys, pairs = np.unique(parts.astype(np.int64) << 32 | objects, return_inverse=True)
    outlined = sizes * (objects > 0)
    amounts = sum_by(pairs, outlined, len(keys))
    best = best_by(keys >> 32, amounts, count)
    most, marked, whole = np.append(amounts, 0)[best], sum_by(parts, outlined, count), sum_by(parts, sizes, count)
    return np.append(keys & (2**32 - 1), 0)[best], most / marked.clip(1) * (marked > _OUTLINED * whole)
