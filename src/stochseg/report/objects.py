"""The tables of objects on a page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stochseg.report.annotations import number_offsets
from stochseg.report.numbers import NO_VALUE, Number, quantity_name, scene_unit

_MOST_ROWS = 200
_SHOWN = {"volume": None, "diameter": 1, "roundness": 0, "intensity_0": 0}  # each with its power of length


class ObjectTable(NamedTuple):
    region: int
    total: int
    columns: list[tuple[str, str]]  # names and units
    rows: list[tuple[int, float, list[Number]]]  # each object's number, its probability, and its measurements


def object_tables(objects: Mapping[int, Any], is_flat: bool) -> list[ObjectTable]:
    offsets = number_offsets(objects)
    return [_table(found, offsets[region], is_flat) for region, found in objects.items() if len(found)]


def _table(found: Any, offset: int, is_flat: bool) -> ObjectTable:
    scene, ndim = found.scene, len(found.scene.lattice.shape)
    powers = {name: ndim if power is None else power for name, power in _SHOWN.items() if name in found.columns}
    headings = [
        (quantity_name(name, is_flat, scene.channels > 1), scene_unit(scene, power) if power else "")
        for name, power in powers.items()
    ]
    rows = [
        (int(number) + offset, float(found["probability"][row]), [_cell(found, name, row) for name in powers])
        for row, number in enumerate(found["object"][:_MOST_ROWS])
    ]
    return ObjectTable(found.region, len(found), headings, rows)


def _cell(found: Any, name: str, row: int) -> Number:
    mean, low, high = (found[name + ending][row] for ending in ("", "_low", "_high"))
    return Number(NO_VALUE) if np.isnan(mean) else Number.between(mean, low, high, 1, False, True)
