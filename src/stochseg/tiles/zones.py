"""A region's size in each slice or block of a tiled image."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.measure.totals import Zones, pixel_counts
from stochseg.tiles.bias import doubt_in
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import Folder
from stochseg.tiles.grid import Box, Index
from stochseg.tiles.tile import stored_draws

_FIXED_POINT = 2**16  # doubts are summed as whole numbers, which add up alike in any order


class Division(NamedTuple):
    parts: list[int]  # along each axis
    bounds: np.ndarray  # (axes, 2): the first and the last place that they cover


def zone_totals(
    folder: Folder, ids: np.ndarray, label: int, division: Division, crew: Crew
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The region's (draws, *parts) sizes, and for each zone the pixels inside the mask and the region's doubt."""
    table = np.zeros((2 + folder.plan["draws"], *division.parts))
    for _, found in crew.each("measuring", partial(_totals, folder, ids, label, division), folder.grid.tiles):
        if found is not None:
            table[(slice(None), *found[0])] += found[1]
    return table[2:], table[0], table[1] / _FIXED_POINT


def _totals(
    folder: Folder, ids: np.ndarray, label: int, division: Division, tile: Index
) -> tuple[Box, np.ndarray] | None:
    if (draws := stored_draws(folder, ids, tile, range(folder.plan["draws"]))) is None:
        return None
    numbers, spans = np.zeros((), np.int32), []
    for cut, parts, (first, last) in zip(folder.grid.box(tile), *division, strict=True):
        places = ((np.arange(cut.start, cut.stop) - first) * parts // (last + 1 - first)).clip(0, parts - 1)
        spans.append(slice(int(places[0]), int(places[-1]) + 1))
        numbers = np.add.outer(numbers * (spans[-1].stop - spans[-1].start), (places - places[0]).astype(np.int32))
    shape = [each.stop - each.start for each in spans]
    zones = Zones(draws.lattice.pad(numbers + 1) * (draws.reference > 0), math.prod(shape))
    doubts = doubt_in(draws.frequencies[label - 1], len(draws))
    room, doubt = (np.bincount(zones.numbers, weights, 1 + zones.total)[1:] for weights in (None, doubts))
    rows = np.vstack([room, np.rint(doubt * _FIXED_POINT), pixel_counts(draws, label, zones)])
    return tuple(spans), rows.reshape(-1, *shape)
