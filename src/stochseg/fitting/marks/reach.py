"""How far the marks of each region reach: a rough segmentation of cells, by looks and by geodesic distance.

It is made several times, leaning more or less towards the background, so that what is in doubt gets a middling share.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.marks.belief_propagation import beliefs
from stochseg.fitting.marks.graph import Graph, cell_graph

# Chosen on 13 photographs by the overlap of the cells with the truth. Costs are in nats for a typical cell.
_LOOKS = 0.55  # weighs -log of a region's share by looks alone
_LEAST_SHARE = 0.02  # added to that share, so that looks alone never settle a cell
_BANDWIDTH = 0.3  # of the density of looks, in their standard deviations
_MARKS = 5.0  # what marked cells count for in that density, beside 1 for the region as found; less lets it drift
_DISTANCE = 0.8  # weighs remoteness from the marks
_FIRST_DISTANCE = 4.0  # the same for the first guess, in which nothing else counts
_COUPLING, _LEAST_COUPLING = 1.7, 0.03  # for a boundary along a cell's side: where there is no edge, and on the best
_EDGE = 0.8  # the contrast that halves the coupling
_ROUNDS = 3  # of learning looks and segmenting; five do no better
_MARKED_LEANINGS = np.linspace(-0.2, 0.8, 5)  # costs of belonging to an object
_BOXED_LEANINGS = np.linspace(0.15, 1.15, 5)  # higher, as a box's corners hold background that nothing marks
_SPAN = 0.85  # a leaning is too strong for a box if it leaves less than this share of the mildest one's extent
_STRAY = 0.3  # in a box, a piece below this share of the largest is not the object; 1 does as well
_SLIVER = 0.3  # the size below which a cell outside a box is not trusted

Judge = Callable[[np.ndarray], np.ndarray]  # from the (cells, regions) weights of examples, to shares by looks alone


class Reach(NamedTuple):
    graph: Graph
    shares: np.ndarray  # (cells, regions): how often each cell went to each region
    allowed: np.ndarray  # (cells, regions) bool: False where an object would have no mark to hang from


def reach_in_image(energy: BoundEnergy, values: np.ndarray, smooth: np.ndarray, connected: bool) -> Reach:
    """How regions look is learnt along the way, as a kernel density over the cells."""
    graph = cell_graph(energy, values, smooth)
    known = ~np.isnan(graph.looks[:, 0])
    if not known.any():
        raise ValueError("every pixel in and near the box is NaN or inf, so there is no data there; move the box")
    points = graph.looks[known] - graph.looks[known].mean(0)
    points = (points / (_BANDWIDTH * np.sqrt(points.var(0).sum()) or 1)).astype(np.float32)
    # 1 / (1 + distance²)⁴ for each pair, in place. Its heavy tail still ranks a colour that no example has.
    likeness = points @ (-2 * points.T)
    likeness += (squares := (points**2).sum(1) + 0.5)
    likeness += squares[:, None]
    np.square(np.square(np.reciprocal(likeness, out=likeness), out=likeness), out=likeness)

    def judge(examples: np.ndarray) -> np.ndarray:
        densities = np.ones(examples.shape)
        densities[known] = likeness @ examples[known].astype(np.float32) + 1e-20
        return _normalised(densities, 1)

    return _reach(graph, judge, energy.regions, connected)


def reach_in_costs(energy: BoundEnergy, connected: bool) -> Reach:
    """The probabilities that an energy's field stands for take the place of an image, and say how regions look."""
    assert energy.field is not None
    chances = _normalised(np.exp(-energy.lattice.crop(energy.field)), -1)
    graph = cell_graph(energy, chances, chances)
    shares = graph.means(chances)
    return _reach(graph, lambda examples: shares, energy.regions, connected)


def _reach(graph: Graph, judge: Judge, regions: int, connected: bool) -> Reach:
    marked = graph.marks[:, None] == np.arange(1, regions + 1)
    if not connected:
        # Where an object runs off the image, a box leaves a sliver of it outside, which must not teach the background.
        marked[:, 0] &= graph.sizes >= _SLIVER * min(graph.sizes[marked[:, 0]].max(), 1)
    remoteness = _remoteness(graph, marked, connected)
    barred = np.where(marked.any(1, keepdims=True) & ~marked, np.inf, 0)
    couplings = graph.borders * (_LEAST_COUPLING + _COUPLING / (1 + (graph.contrasts / _EDGE) ** 2))
    sizes, is_object = graph.sizes[:, None], np.arange(regions) > 0
    tries = []
    for leaning in _MARKED_LEANINGS if connected else _BOXED_LEANINGS:
        shares = _normalised(np.exp(-_FIRST_DISTANCE * remoteness - barred), 1)
        for _ in range(_ROUNDS):
            examples = _normalised(_normalised(shares * sizes, 0) + _MARKS * _normalised(marked * sizes, 0), 0)
            costs = -_LOOKS * np.log(judge(examples) + _LEAST_SHARE) + _DISTANCE * remoteness + leaning * is_object
            shares = beliefs(sizes * costs + barred, graph.pairs, couplings)
            shares = _without_strays(graph, shares, connected)
        tries.append(shares)
    if not connected:
        spans = [_span(graph, shares) for shares in tries]
        tries = [shares for shares, span in zip(tries, spans, strict=True) if (span >= _SPAN * spans[0]).all()]
    taken = (np.argmax(tries, axis=2)[..., None] == np.arange(regions)).any(0)
    return Reach(graph, np.mean(tries, axis=0), graph.grown(taken) | ~(is_object & connected))


def _remoteness(graph: Graph, marked: np.ndarray, connected: bool) -> np.ndarray:
    """(cells, regions) geodesic distances to the marks, over the mean of the two shortest, and at most 2."""
    distances = np.column_stack([graph.distances(sources) for sources in marked.T[: None if connected else 1]])
    if not connected:  # an object in a box is what lies further from the outside than most of the box does
        usual = np.average(distances[:, 0], weights=graph.sizes * (graph.marks != 1))
        distances = np.column_stack([distances, np.full(len(distances), usual)])
    return np.minimum(distances / (np.sort(distances)[:, :2].mean(1, keepdims=True) + 1e-12), 2)


def _span(graph: Graph, shares: np.ndarray) -> np.ndarray:
    """The object's extent along each axis."""
    places = graph.places[shares.argmax(1) > 0]
    return 1 + np.ptp(places, axis=0) if len(places) else np.zeros(places.shape[1])


def _without_strays(graph: Graph, shares: np.ndarray, connected: bool) -> np.ndarray:
    """The shares, with the pieces of objects that hold no mark given to the background. A box keeps its large ones."""
    labels = shares.argmax(1)
    pieces = graph.pieces(labels)
    is_loose = (labels > 0) & ~np.isin(pieces, pieces[graph.marks > 0])
    if not connected:
        sizes = np.bincount(pieces, graph.sizes * labels)
        is_loose &= sizes[pieces] < _STRAY * sizes.max()
    return np.where(is_loose[:, None], np.arange(shares.shape[1]) == 0, shares)


def _normalised(weights: np.ndarray, axis: int) -> np.ndarray:
    return weights / (weights.sum(axis, keepdims=True) + 1e-30)
