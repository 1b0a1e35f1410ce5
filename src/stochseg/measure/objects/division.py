"""A region's division into parts. It rests on the probability map, and so is the same for all draws."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.fitting.cuts import Cuts
from stochseg.measure.blocks import Blocks, Position, corner_of, shape_of, within
from stochseg.measure.objects import cutting, growth
from stochseg.measure.objects.basins import basins, landscape
from stochseg.measure.objects.graph import Graph
from stochseg.measure.objects.view import BlockGraph, Landscape, RegionBlock, RegionContrast, joined, relative_sides

_MARGIN = {2: 64, 3: 24}  # pixels that a block sees beyond its sides, by dimension; enough for an object's radius
CERTAIN = 7.0  # log odds beyond which no draw is expected to differ
_CUT_DOUBT = 0.6  # the standard deviation of a cut's place, in pixels


class Numbered(NamedTuple):
    """Objects that are given, as markers or as parents."""

    labels: Any  # an array in memory, or one that is read as it is sliced
    numbers: np.ndarray  # rising


class BlockBasins(NamedTuple):
    """Those of a block, in its shape."""

    numbers: np.ndarray  # from 1 up, and 0 for none
    held: tuple[np.ndarray, ...]  # the indices of the pixels that count as the region's in every draw


@dataclass(frozen=True, eq=False)
class BlockTask:
    """How to divide one block. It is small, so that it can be sent to another process."""

    position: Position
    label: int
    channels: list[int]
    is_cut: bool
    contrast: RegionContrast | None
    markers: Any  # over the block and its margin, or None
    kept: BlockBasins | None = None  # an image of one block is divided only once

    def basins(self, blocks: Blocks) -> BlockBasins:
        if self.kept is not None:
            return self.kept
        view = self.view(blocks)
        numbers, _, land = self.divided(view)
        return _cropped(view, numbers, land)

    def view(self, blocks: Blocks) -> RegionBlock:
        looks_far = self.is_cut or self.markers is not None
        margin = margin_of(blocks) if looks_far else 1
        reach = margin if len(blocks.grid.positions) > 1 else math.inf
        return view_of(blocks, self.position, self.label, self.channels * looks_far, margin, reach, self.contrast)

    def divided(self, view: RegionBlock) -> tuple[np.ndarray, np.ndarray, Landscape]:
        """The flat numbers of the core's basins from 1 up, and each basin's marker."""
        if self.markers is None:
            land = landscape(view, for_cuts=self.is_cut)
            numbers, count = basins(view, land.heights)
            return numbers, np.zeros(count, np.int64), land
        nearest, land = growth.grown(view, view.lattice.pad(np.asarray(self.markers), np.int64))
        pixels, numbers = np.flatnonzero((nearest > 0) & view.in_core), np.zeros(view.lattice.size, np.int32)
        markers, numbers[pixels] = np.unique(nearest[pixels], return_inverse=True)
        numbers[pixels] += 1
        return numbers, markers, land


class Division(NamedTuple):
    """Draws differ in which of the contacts join their parts."""

    graph: Graph
    chance: float  # that objects are cut at all
    typical: cutting.Typical  # known only for a region of compact objects
    doubts: np.ndarray  # the standard deviation of where each contact lies, in pixels
    blocks: dict[Position, tuple[BlockTask, np.ndarray]]  # with the part that each of its basins belongs to


def divided(scene: Scene, blocks: Blocks, label: int, split: bool | None, least_pixels: float) -> Division:
    """By the watershed. A `split` of None cuts only a region of compact objects."""
    tasks, graph, starts, _ = basin_graph(scene, blocks, label, split is not False, None)
    graph, groups = cutting.without_slight(graph, least_pixels)
    chance, sides, taught = 1.0, relative_sides(scene.lattice), scene.fitted.cuts
    if split is not False:
        graph = cutting.with_bonds(graph, sides, lambda signs, *_: (taught or Cuts()).odds(signs))
    if split is None and taught is None:
        chance = cutting.chance_of_objects(graph, sides)
    typical = cutting.Clumps.of(graph, sides).typical if split is not False and chance > 0.5 else cutting.Typical()
    graph, merged = graph.contracted(
        ((graph.contacts.bond > CERTAIN) | (chance == 0)) & (graph.contacts.probability == 1)
    )
    doubts = np.full(len(graph.contacts.size), _CUT_DOUBT)
    return Division(graph, chance, typical, doubts, _by_block(tasks, starts, merged[groups]))


def divided_around(scene: Scene, blocks: Blocks, label: int, markers: Numbered) -> Division:
    """With one part for each marker, in their order."""
    tasks, graph, starts, owners = basin_graph(scene, blocks, label, False, markers.labels)
    groups = np.searchsorted(markers.numbers, owners)
    contacts = graph.contacts.merged(groups)
    graph = Graph(graph.parts.merged(groups, len(markers.numbers)), contacts._replace(bond=-contacts.bond))
    doubts = growth.border_doubts(graph, relative_sides(scene.lattice))
    return Division(graph, 1, cutting.Typical(), doubts, _by_block(tasks, starts, groups))


def prior_markers(scene: Scene, blocks: Blocks, label: int) -> Numbered:
    """The objects that a prior has numbered, and one more for each piece of the region that holds none of them."""
    from scipy import ndimage

    probable = blocks.probability(label, (slice(None),) * len(blocks.grid.shape)) > 0.5
    given, pieces = (
        probable * np.asarray(scene.numbers, np.int64),
        ndimage.label(probable, np.ones((3,) * probable.ndim))[0],
    )
    labels = np.where(np.isin(pieces, pieces[given > 0]) | ~probable, given, given.max() + pieces)
    return Numbered(labels, np.unique(labels[labels > 0]))


def _by_block(tasks: list[BlockTask], starts: np.ndarray, parts: np.ndarray) -> dict:
    return {task.position: (task, own) for task, own in zip(tasks, np.split(parts, starts[1:-1]), strict=True)}


def margin_of(blocks: Blocks) -> int:
    return _MARGIN[len(Lattice(blocks.grid.shape, blocks.spacing).axes)]


def view_of(
    blocks: Blocks,
    position: Position,
    label: int,
    channels: list[int],
    margin: int,
    reach: float = math.inf,
    contrast: RegionContrast | None = None,
) -> RegionBlock:
    box = blocks.grid.box(position, margin)
    lattice, core = Lattice(shape_of(box), blocks.spacing), within(blocks.grid.box(position), box)
    probability, inside = lattice.pad(blocks.probability(label, box), np.float32), lattice.pad(blocks.inside(box))
    pixels = blocks.pixels(box)[..., channels] if channels else None
    return RegionBlock(lattice, probability, inside, pixels, core, corner_of(box), blocks.grid.shape, reach, contrast)


def basin_graph(
    scene: Scene, blocks: Blocks, label: int, is_cut: bool, markers: Any
) -> tuple[list[BlockTask], Graph, np.ndarray, np.ndarray]:
    """The tasks, the graph of all basins, where each block's begin in it, and each basin's marker."""
    channels, contrast = list(scene.fitted.channels or range(scene.channels)), None
    if is_cut or markers is not None:
        found = blocks.map(partial(_contrast, blocks, label, channels), blocks.positions)
        contrast = RegionContrast(*(np.sum(each, 0) for each in zip(*found, strict=True)))
    boxes = {position: blocks.grid.box(position, margin_of(blocks)) for position in blocks.positions}
    tasks = [
        BlockTask(position, label, channels, is_cut, contrast, None if markers is None else markers[box])
        for position, box in boxes.items()
    ]
    graphs, owners, kept = zip(*blocks.map(partial(_block_graph, blocks), tasks), strict=True)
    tasks = [replace(task, kept=each) for task, each in zip(tasks, kept, strict=True)]
    return tasks, *joined(list(graphs)), np.concatenate(owners)


def _contrast(blocks: Blocks, label: int, channels: list[int], position: Position) -> RegionContrast:
    return view_of(blocks, position, label, channels, 1).own_contrast()


def _block_graph(blocks: Blocks, task: BlockTask) -> tuple[BlockGraph, np.ndarray, BlockBasins | None]:
    view = task.view(blocks)
    numbers, markers, land = task.divided(view)
    kept = _cropped(view, numbers, land) if len(blocks.positions) == 1 else None
    return view.graph(numbers, len(markers), land), markers, kept


def _cropped(view: RegionBlock, numbers: np.ndarray, land: Landscape) -> BlockBasins:
    is_held = np.zeros(view.lattice.size, bool)
    is_held[land.held] = True
    return BlockBasins(view.lattice.crop(numbers)[view.core], np.nonzero(view.lattice.crop(is_held)[view.core]))
