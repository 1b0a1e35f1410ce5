"""A rough outline from a box or from marks: superpixels are segmented by their looks, edges and position.

This is done several times, with more or less bias towards the background, so that a piece which is in doubt gets a
middling probability. Position counts the more, the more the object looks like its background.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.marks.belief_propagation import beliefs
from stochseg.fitting.marks.graph import SuperpixelGraph, superpixel_graph
from stochseg.fitting.marks.guide import STRAY, SUREST, Guide, highest, softmax
from stochseg.models import Mixture

# The constants were searched for together, by the overlap with people's outlines: on photographs, lung nodules,
# hippocampi, a few mitochondria, and phantoms. Costs are in nats for a typical superpixel.
_LOOKS = 0.95  # weighs -log of a region's probability by looks alone
_LEAST_CHANCE = 0.02  # added to that probability, so that looks alone never settle a superpixel
_BANDWIDTH = 0.33  # of the density of looks, in their standard deviations
# What marked superpixels count for in that density, beside 1 for the region as found. Less lets it drift.
_MARKS, _OUTSIDE = 6.0, 3.0
_COUPLING, _LEAST_COUPLING = 1.85, 0.06  # for a boundary along a superpixel's side: with no edge, and on the best
_BY_DIMENSION = {2: 1.0, 3: 0.45}  # scales the coupling, since a superpixel has more sides in 3D
_EDGE = 0.9  # the contrast that halves the coupling
_ROUNDS = 3  # of learning looks and segmenting; five do no better
_BIAS, _MOST_STEPS = 0.225, 12  # the cost of belonging to an object changes in such steps, five of which are taken
_FILL = 0.6  # the least share of its box's length that an object spans, where looks say nothing
_SLIVER = 0.3  # the size below which a superpixel outside a box is not trusted
_ENOUGH = 8  # superpixels that are marked as background, from which position can count in full
_CORE = 0.2  # the part of a box's radius that is taken for its centre
_FIRM_EDGE = 4.0  # a contrast beyond which an outline is no better supported
_FAIR_SHARE = 0.5  # of the weight, which all segmentations share equally, so that none is ruled out
_BLUR, _LEAST_BLUR = 0.6, 0.7  # in superpixels and in pixels, so that their outlines do not show in the map
_COLOURS = Mixture(5)  # for single pixels; as many components as GrabCut has
_FINE = 3.0  # the width in pixels down to which superpixels hide detail; finer, colours only mistake blurred edges
_DISCOUNT = 0.55  # of the other evidence, where colours count in full
_NEARNESS = 12.0  # the log odds by a pixel's relative distance from the marks, where looks say nothing
_TRUST, _COHERENCE = 0.38, 0.9  # see Guide
_LEAST_SCALE = 4.0  # in pixels; otherwise the guide's scale is the width of a superpixel

# From the (nodes, regions) weights of examples, to each node's probabilities by looks alone.
Classify = Callable[[np.ndarray], np.ndarray]


class _Layout(NamedTuple):
    """(nodes, regions) costs that follow from where the marks are. Their weights were found in the same search."""

    first: np.ndarray  # for a first guess
    edges: np.ndarray  # by the edges that part a node from each region's marks
    position: np.ndarray  # by distance alone; these count in full where looks say nothing
    edge_power: float  # a segmentation is weighed by the contrast along its outline to this power,
    extent_power: float = 0  # and by its extent to this one


def rough_guide(energy: BoundEnergy, values: np.ndarray, blur: float, connected: bool) -> Guide:
    """From (*spatial, channels) values. How regions look is learnt along the way, as a kernel density."""
    graph = superpixel_graph(energy, values, blur)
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

    def classify(examples: np.ndarray) -> np.ndarray:
        densities = np.ones(examples.shape)
        densities[known] = likeness @ examples[known].astype(np.float32) + 1e-20
        return _normalised(densities, 1)

    guide = _guide(energy, graph, classify, connected)
    coarseness = 1 - _FINE * min(energy.lattice.sides) / graph.width
    return _with_colours(energy, guide, graph.view, coarseness) if coarseness > 0 else guide


def rough_guide_from_costs(energy: BoundEnergy, connected: bool) -> Guide:
    """The probabilities that an energy's field stands for take the place of an image, and say how regions look."""
    assert energy.field is not None
    graph = superpixel_graph(energy, _normalised(np.exp(-energy.lattice.crop(energy.field)), -1), 0)
    return _guide(energy, graph, lambda examples: graph.looks[:, :-1], connected)


def _guide(energy: BoundEnergy, graph: SuperpixelGraph, classify: Classify, connected: bool) -> Guide:
    marked, sizes = graph.marks[:, None] == np.arange(1, energy.regions + 1), graph.sizes[:, None]
    if not connected:
        # Where an object runs off the image, a box leaves a sliver of it outside, which must not teach the background.
        marked[:, 0] &= graph.sizes >= _SLIVER * min(graph.sizes[marked[:, 0]].max(), 1)
    layout = _marks_layout(graph, marked) if connected else _box_layout(graph, marked[:, 0])
    barred = np.where(marked.any(1, keepdims=True) & ~marked, np.inf, 0)
    guess, examples = _normalised(np.exp(-layout.first - barred), 1), _examples(graph, marked)

    # From 0 if looks tell the objects from the marked background, to 1 if they are no help.
    chances = classify(examples if connected else examples + [0, 1] * _normalised(guess * sizes, 0))
    overlap = 4 * chances[:, 0] * (1 - chances[:, 0]) @ _normalised(graph.sizes * guess[:, 1:].sum(1), 0)
    overlap *= min(marked[:, 0].sum() / _ENOUGH, 1)  # a mark or two say little of where the background lies
    position = overlap**2 * layout.position
    if connected:
        guess = _normalised(np.exp(-layout.first - 2 * position - barred), 1)

    couplings = graph.borders * (_LEAST_COUPLING + _COUPLING / (1 + (graph.contrasts / _EDGE) ** 2))
    couplings *= _BY_DIMENSION[graph.places.shape[1]]
    examples *= _MARKS if connected else _OUTSIDE

    @cache
    def segmented(step: int) -> np.ndarray:
        shares, costs = guess, layout.edges + position + step * _BIAS * (np.arange(energy.regions) > 0)
        for _ in range(_ROUNDS):
            chances = classify(_normalised(_normalised(shares * sizes, 0) + examples, 0))
            shares = beliefs(
                sizes * (costs - _LOOKS * np.log(chances + _LEAST_CHANCE)) + barred, graph.pairs, couplings
            )
            shares = _without_strays(graph, shares, connected)
        return shares

    # Unless its looks prevent it, the boundary's cost shrinks an object to nothing, though its box says it is there.
    middle, least = 0, _FILL * overlap**2 * _extent(graph, graph.marks != 1)
    while not connected and middle > -_MOST_STEPS and _extent(graph, segmented(middle).argmax(1) > 0) <= least:
        middle -= 1
    tries = [segmented(middle + step) for step in range(-2, 3)]
    weights = _normalised(np.array([_support(graph, shares.argmax(1), layout) for shares in tries]), 0)
    shares = np.average(tries, 0, (1 - _FAIR_SHARE) * weights + _FAIR_SHARE / len(tries))
    scores = _on_pixels(energy, graph, shares)
    if connected:
        _add_nearness(energy, scores, _NEARNESS * overlap**2)
    return Guide(scores, _TRUST, _COHERENCE, max(graph.width / min(energy.lattice.sides), _LEAST_SCALE), not connected)


def _examples(graph: SuperpixelGraph, marked: np.ndarray) -> np.ndarray:
    """(nodes, regions) weights. Marks that add up to less than a superpixel are made up to one by their neighbours."""
    weights, beside = marked * graph.sizes[:, None], np.zeros(marked.shape)
    likeness = 1 / (1 + np.tile(graph.contrasts, 2)[:, None] ** 4)
    np.add.at(beside, graph.pairs.ravel(), weights[graph.pairs[::-1].ravel()] * likeness)
    return _normalised(weights + _normalised(beside, 0) * (1 - weights.sum(0)).clip(0), 0)


def _marks_layout(graph: SuperpixelGraph, marked: np.ndarray) -> _Layout:
    edges = _relative([graph.distances(sources) for sources in marked.T])
    position = _relative([_gaps(graph.places, graph.places[sources]) for sources in marked.T])
    is_object = np.arange(marked.shape[1]) > 0
    return _Layout(first=5.5 * edges, edges=0.75 * edges + 0.3 * is_object, position=4.9 * position, edge_power=4)


def _box_layout(graph: SuperpixelGraph, outside: np.ndarray) -> _Layout:
    """Edges part the object from the outside more than they do most of the box, and not from its centre."""
    within = graph.marks != 1
    low, high = graph.places[within].min(0) - 0.5, graph.places[within].max(0) + 0.5
    is_bounded = ((graph.places[~within] < low) | (graph.places[~within] > high)).any(0)
    radii = np.linalg.norm((2 * graph.places - low - high) / (high - low) * is_bounded, axis=1)
    centre = graph.marks == 2 if (graph.marks == 2).any() else within & (radii <= max(_CORE, radii[within].min()))
    depths = graph.distances(outside)
    deep = _relative([depths, np.full(len(depths), np.average(depths, weights=graph.sizes * within))])
    central = _relative([depths, graph.distances(centre)])
    return _Layout(
        first=2.4 * deep + 2 * central,
        edges=1.25 * deep + 0.15 * central + [0, 0.85],  # a box's corners hold background that nothing marks
        position=np.outer(radii - 0.42, [0, 0.8]),
        edge_power=10,
        extent_power=9,
    )


def _relative(distances: list[np.ndarray]) -> np.ndarray:
    """(points, regions): each region's distance over the mean of the two shortest, and at most 2."""
    table = np.column_stack(distances)
    return np.minimum(table / (np.sort(table)[:, :2].mean(1, keepdims=True) + 1e-12), 2)


def _gaps(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each point to the nearest of the others."""
    from scipy.spatial import KDTree

    return KDTree(others).query(points)[0]


def _without_strays(graph: SuperpixelGraph, shares: np.ndarray, connected: bool) -> np.ndarray:
    """The shares, with the pieces of objects that hold no mark given to the background. A box keeps its large ones."""
    labels = shares.argmax(1)
    pieces = graph.pieces(labels)
    is_loose = (labels > 0) & ~np.isin(pieces, pieces[graph.marks > 0])
    if not connected:
        sizes = np.bincount(pieces, graph.sizes * labels)
        is_loose &= sizes[pieces] < STRAY * sizes.max()
    return np.where(is_loose[:, None], np.arange(shares.shape[1]) == 0, shares)


def _support(graph: SuperpixelGraph, labels: np.ndarray, layout: _Layout) -> float:
    """The weight of one segmentation: high if its outline follows edges, and if it fills its box."""
    is_cut = labels[graph.pairs[0]] != labels[graph.pairs[1]]
    if not is_cut.any():
        return 0.0
    contrast = np.average(graph.contrasts[is_cut].clip(0.01, _FIRM_EDGE), weights=graph.borders[is_cut])
    return contrast**layout.edge_power * _extent(graph, labels > 0) ** layout.extent_power


def _extent(graph: SuperpixelGraph, chosen: np.ndarray) -> float:
    """The geometric mean of the sides of the box around some nodes."""
    return np.exp(np.log1p(np.ptp(graph.places[chosen], axis=0)).mean()) if chosen.any() else 0.0


def _on_pixels(energy: BoundEnergy, graph: SuperpixelGraph, shares: np.ndarray) -> np.ndarray:
    """(*spatial, regions) log probabilities."""
    from scipy.ndimage import gaussian_filter

    lattice = energy.lattice
    widths = max(_BLUR * (graph.width - _FINE / 2 * min(lattice.sides)), _LEAST_BLUR * min(lattice.sides)) / np.array(
        lattice.spacing
    )
    table = np.pad(shares.astype(np.float32), ((0, 1), (0, 0)))
    scores = np.zeros((*lattice.shape, energy.regions), np.float32)
    scores[..., 1:] = -SUREST
    scores[graph.view] = np.log(
        gaussian_filter(table.take(graph.nodes, axis=0), (*widths, 0), truncate=3) + np.exp(-SUREST)
    )
    return scores


def _with_colours(energy: BoundEnergy, guide: Guide, view: tuple[slice, ...], coarseness: float) -> Guide:
    """Let each pixel's own colour speak too, for what is thinner than a superpixel. The rest then counts for less."""
    assert energy.palette is not None
    codes, scores, count = energy.lattice.crop(energy.codes)[view], guide.scores[view], len(energy.palette)
    weights = np.moveaxis(softmax(scores) ** 2, -1, 0)
    counts = np.column_stack([np.bincount(codes.ravel(), each.ravel(), count + 1)[:count] for each in weights])
    costs = _COLOURS.costs(energy.palette, _COLOURS.fit(energy.palette, counts))
    table = np.pad(np.log(softmax(-costs) + _LEAST_CHANCE), ((0, 1), (0, 0))).astype(np.float32)
    scores += coarseness * (table.take(codes, axis=0) - _DISCOUNT * scores)
    return guide._replace(trust=guide.trust * (1 - _DISCOUNT * coarseness) ** 2)


def _add_nearness(energy: BoundEnergy, scores: np.ndarray, weight: float) -> None:
    """Where superpixels leave a doubt, favour the region of the nearest mark. This is finer than they are."""
    assert energy.seeds is not None
    marks, spacing = energy.lattice.crop(energy.seeds), energy.lattice.spacing
    where = np.nonzero(highest(softmax(scores))[..., 0] < 1 - np.exp(-min(2 * weight, SUREST - 1)))
    points = np.transpose(where) * spacing
    gaps = [_gaps(points, np.argwhere(marks == 1 + region) * spacing) for region in range(energy.regions)]
    scores[where] -= weight * _relative(gaps)


def _normalised(weights: np.ndarray, axis: int) -> np.ndarray:
    return weights / (weights.sum(axis, keepdims=True) + 1e-30)
