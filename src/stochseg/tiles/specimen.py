"""The mask of a specimen in air, found on block means of the whole image and written tile by tile."""

from functools import partial

import numpy as np

from stochseg.features.specimen import specimen_blocks, specimen_depth
from stochseg.fitting.light import enlarged
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import Folder
from stochseg.tiles.grid import CellSums, Index, cell_sums, coarse_map, corner_of, shape_of


def mask_specimen(folder: Folder, crew: Crew) -> None:
    shape, tiles = folder.grid.shape, folder.grid.tiles
    cell = specimen_blocks(shape)
    totals = coarse_map(crew.map("finding the specimen", partial(_sums, folder, cell), tiles), shape, cell)[..., 0, :]
    means = totals[..., 1:] / np.where(totals[..., :1] > 0, totals[..., :1], np.nan)
    if np.isnan(means).all():
        return
    spread = np.nanstd(means.reshape(-1, means.shape[-1]), 0)
    depth = specimen_depth((means / np.where(spread, spread, 1)).mean(-1), cell, folder.spacing)
    crew.local.map("finding the specimen", partial(_trim, folder, depth, cell), tiles)


def _sums(folder: Folder, cell: tuple[int, ...], tile: Index) -> CellSums:
    block = folder.read(box := folder.grid.box(tile))
    return cell_sums(block.pixels, block.inside & np.isfinite(block.pixels).all(-1), 1, box, cell)


def _trim(folder: Folder, depth: np.ndarray, cell: tuple[int, ...], tile: Index) -> None:
    box = folder.grid.box(tile)
    found = enlarged(depth, np.array(cell), shape_of(box), corner_of(box)) > 0
    folder.write("mask", tile, folder.array("mask")[box] & found)
