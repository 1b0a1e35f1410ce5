"""A region's objects in a tiled image. Each tile finds them in its part of the probability map; seams join them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws
from stochseg.measure.objects.territories import LEAST_SIDE, PRESENT, Territories
from stochseg.measure.totals import Zones, totals
from stochseg.options import Picking
from stochseg.tiles.bias import doubt_in
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import LABELS, PROBABILITY, Folder
from stochseg.tiles.grid import Box, Index, corner_of, dimensions, shape_of, within
from stochseg.tiles.seams import Faces, Seams, overlapping
from stochseg.tiles.tile import stored_draws

# Pixels that a tile sees beyond its sides, by dimension. Objects to be split must be seen to their middle.
_MARGIN, _MARGIN_TO_SPLIT = 8, {2: 64, 3: 24}


class Subject(NamedTuple):
    folder: Folder
    ids: np.ndarray
    label: int
    picking: Picking

    @property
    def voxel(self) -> float:
        return math.prod(self.folder.spacing)

    @property
    def speck(self) -> float:
        return LEAST_SIDE ** dimensions(self.folder.grid.shape) * self.voxel


class View(NamedTuple):
    """The objects around one tile."""

    box: Box
    numbers: np.ndarray  # from 1 up in a core, from -1 down in the rest of a territory, and 0 elsewhere
    total: int
    probability: np.ndarray
    at_border: np.ndarray

    @classmethod
    def of(cls, subject: Subject, tile: Index) -> "View":
        folder, ids, label, picking = subject
        box = folder.grid.box(tile, _MARGIN_TO_SPLIT[dimensions(folder.grid.shape)] if picking.split else _MARGIN)
        labels, lattice = folder.array(LABELS)[box], Lattice(shape_of(box), folder.spacing)
        is_sampled = folder.plan["kind"] == "sample"
        probability = folder.array(PROBABILITY)[(label - 1, *box)] if is_sampled else labels == ids[label - 1]
        draws = Draws(lattice, lattice.pad(labels > 0), ids, 1)
        draws.frequencies = lattice.pad(probability, np.float32)[None]
        # Sizes are judged once objects are whole. Only specks, which any view holds whole, are dropped here.
        least = Picking(split=picking.split, min_size=min(subject.speck, _least_size(subject)))
        found = Territories(Scene(lattice, ids, None, None, 0, 1, (), None), draws, 1, least)
        found.zones.numbers[found.pixels[~found.in_core]] *= -1
        flat = (found.zones.numbers, draws.frequencies[0], lattice.dilated(~draws.reference, 1))
        numbers, weights, at_border = map(lattice.crop, flat)
        return cls(box, numbers, found.zones.total, weights, at_border)


class Parts(NamedTuple):
    """Sums over the part of each object that lies in one tile. Objects go along the last axis."""

    cores: np.ndarray
    cut: np.ndarray  # pixels of the core that lie at the image's border or the mask's
    doubt: np.ndarray
    moments: np.ndarray  # (1 + axes, objects): the probability, and that times each coordinate
    pixels: np.ndarray  # (draws, objects)
    sums: np.ndarray  # (draws, channels, objects)
    gaps: np.ndarray


class JoinedTerritories:
    """Objects go by their first pixel, as in an untiled image."""

    def __init__(self, subject: Subject, crew: Crew) -> None:
        self._subject, grid, picking = subject, subject.folder.grid, subject.picking
        seams, parts, firsts = Seams(grid.counts, partial(_same_objects, picking.split)), {}, {}
        for tile, (parts[tile], firsts[tile], faces) in crew.each("objects", partial(_parts, subject), grid.tiles):
            seams.add(tile, len(firsts[tile]), faces)
        count, wholes = seams.joined()
        first, (cores, cut) = np.full(count, np.inf), np.zeros((2, count))
        for tile in grid.tiles:
            np.minimum.at(first, wholes[tile], firsts[tile])
            np.add.at(cores, wholes[tile], parts[tile].cores)
            np.add.at(cut, wholes[tile], parts[tile].cut)
        sizes, most = cores * subject.voxel, math.inf if picking.max_size is None else picking.max_size
        kept = (cores > 0) & (sizes >= _least_size(subject) * (1 - 1e-9)) & (sizes <= most * (1 + 1e-9))
        chosen = np.flatnonzero(kept & ~((cut > 0) & picking.exclude_border))
        numbers = np.zeros(count, np.int64)
        numbers[chosen[np.argsort(first[chosen])]] = 1 + np.arange(len(chosen))
        self._numbers = {tile: numbers[wholes[tile]] for tile in grid.tiles}
        tables = [np.zeros((1 + len(chosen), *each.T.shape[1:])) for each in parts[grid.tiles[0]]]
        for tile in grid.tiles:
            for table, part in zip(tables, parts.pop(tile), strict=True):
                np.add.at(table, self._numbers[tile], part.T)
        self.totals = Parts(*(table[1:].T for table in tables))
        self.touches_border = self.totals.cut > 0
        self.present = self.totals.pixels >= PRESENT * self.totals.cores

    def labels(self, tile: Index) -> np.ndarray:
        view = View.of(self._subject, tile)
        core = within(self._subject.folder.grid.box(tile), view.box)
        return np.append(0, self._numbers[tile]).astype(np.uint32)[
            abs(view.numbers[core]) * (view.probability[core] > 0.5)
        ]


def _least_size(subject: Subject) -> float:
    return subject.speck if subject.picking.min_size is None else subject.picking.min_size


def _parts(subject: Subject, tile: Index) -> tuple[Parts, np.ndarray, Faces]:
    folder, view = subject.folder, View.of(subject, tile)
    box, count, channels = folder.grid.box(tile), folder.plan["draws"], folder.plan["channels"]
    core = within(box, view.box)
    numbers = view.numbers[core]
    where = np.nonzero(numbers)
    owners, in_core, weights = abs(numbers[where]) - 1, numbers[where] > 0, view.probability[core][where]
    places = [each + start for each, start in zip(where, corner_of(box), strict=True)]
    first = np.full(view.total, np.inf)
    np.minimum.at(first, owners, np.ravel_multi_index(places, folder.grid.shape).astype(float))

    def summed(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(owners, amounts, view.total)

    moments = np.array([summed(weights), *(summed(weights * each) for each in places)])
    pixels, (sums, gaps) = (
        np.zeros((count, view.total), np.float32),
        np.zeros((2, count, channels, view.total), np.float32),
    )
    if view.total and (draws := stored_draws(folder, subject.ids, tile, range(count))) is not None:
        zones, values = (
            Zones(draws.lattice.pad(abs(numbers)), view.total),
            draws.lattice.pad(folder.pixels(box), np.float32),
        )
        for number, each in enumerate(totals(draws, subject.label, zones, values)):
            pixels[number], sums[number], gaps[number] = each.pixels, each.sums.T, each.gaps.T
    cut, doubt = summed(in_core & view.at_border[core][where]), summed(doubt_in(weights, count))
    # A pixel more on every side, so that objects which touch only across an edge or a corner of tiles are joined.
    wider = view.numbers[within(folder.grid.box(tile, 1), view.box)]
    faces = [
        (wider.take([0, 1], axis, mode="clip"), wider.take([-2, -1], axis, mode="wrap")) for axis in range(wider.ndim)
    ]
    return Parts(summed(in_core), cut, doubt, moments, pixels, sums, gaps), first, faces


def _same_objects(split: bool, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Two views of the same pixels may draw a neck a little apart, so objects must share most of the smaller."""
    pairs, shared = overlapping(abs(low), abs(high))
    sizes = np.minimum(np.bincount(abs(low).ravel())[pairs[0]], np.bincount(abs(high).ravel())[pairs[1]])
    pairs = pairs[:, 2 * shared > sizes]
    return pairs if split else np.hstack([pairs, overlapping(low, high)[0]])
