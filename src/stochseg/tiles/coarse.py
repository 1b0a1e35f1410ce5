"""Coarse maps of a whole image, summed tile by tile, and the mask of a specimen that is found on one."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.features.specimen import specimen_blocks, specimen_depth
from stochseg.fitting.light import enlarged
from stochseg.measure.blocks import Box, Position, corner_of, shape_of
from stochseg.tiles.folder import TileFolder
from stochseg.tiles.stages import Stages


class CellSums(NamedTuple):
    """What one box adds to a coarse map."""

    cells: Box
    totals: np.ndarray  # (*cells, regions, 1 + channels): each region's number of pixels, and its sums


def cell_sums(values: np.ndarray, labels: np.ndarray, regions: int, box: Box, cell: Iterable[int]) -> CellSums:
    """Of (*spatial, channels) values under labels from 1 up. NaN and label 0 take no part."""
    known = ~np.isnan(values[..., 0])
    places = [np.arange(each.start, each.stop) // side for each, side in zip(box, cell, strict=True)]
    found = []
    for label in range(1, regions + 1):
        members = (known & (labels == label))[..., None]
        totals = np.concatenate([members, np.where(members, values, 0)], -1, dtype=np.float32)
        for axis, place in enumerate(places):
            totals = np.add.reduceat(totals, np.unique(place, return_index=True)[1], axis)
        found.append(totals)
    return CellSums(tuple(slice(int(place[0]), int(place[-1]) + 1) for place in places), np.stack(found, -2))


def coarse_map(parts: list[CellSums], shape: tuple[int, ...], cell: Iterable[int]) -> np.ndarray:
    """The parts, added in the order given."""
    totals = np.zeros((*(-(-n // side) for n, side in zip(shape, cell, strict=True)), *parts[0].totals.shape[-2:]))
    for part in parts:
        totals[part.cells] += part.totals
    return totals


def mask_specimen(folder: TileFolder, stages: Stages) -> None:
    shape, tiles = folder.grid.shape, folder.grid.positions
    cell = specimen_blocks(shape)
    totals = coarse_map(stages.run("finding the specimen", partial(_sums, folder, cell), tiles), shape, cell)[..., 0, :]
    means = totals[..., 1:] / np.where(totals[..., :1] > 0, totals[..., :1], np.nan)
    if np.isnan(means).all():
        return
    spread = np.nanstd(means.reshape(-1, means.shape[-1]), 0)
    depth = specimen_depth((means / np.where(spread, spread, 1)).mean(-1), cell, folder.plan.spacing)
    stages.local.run("finding the specimen", partial(_trim, folder, depth, cell), tiles)


def _sums(folder: TileFolder, cell: tuple[int, ...], tile: Position) -> CellSums:
    crop = folder.read(box := folder.grid.box(tile))
    return cell_sums(crop.pixels, crop.inside & np.isfinite(crop.pixels).all(-1), 1, box, cell)


def _trim(folder: TileFolder, depth: np.ndarray, cell: tuple[int, ...], tile: Position) -> None:
    box = folder.grid.box(tile)
    found = enlarged(depth, np.array(cell), shape_of(box), corner_of(box)) > 0
    folder.write("mask", tile, folder.array("mask")[box] & found)
