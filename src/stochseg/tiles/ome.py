"""OME-Zarr 0.5 images that are written tile by tile. On every level of the pyramid a tile is one chunk."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike

from stochseg.core.geometry import short_unit
from stochseg.measure.blocks import BlockGrid, Box
from stochseg.plots.colours import colour
from stochseg.tiles.records import RunRecord

VERSION = "0.5"
_SMALLEST_CHUNK, _SMALLEST_LEVEL = 8, 128  # sides, in pixels, at which the pyramid ends
_UNITS = {f"{prefix[:1]}m": f"{prefix}meter" for prefix in ("pico", "nano", "milli", "centi", "")}
_UNITS |= {"A": "angstrom", "um": "micrometer", "inch": "inch"}


def _steps(grid: BlockGrid) -> list[int]:
    """Each level of the pyramid keeps every so many pixels."""
    (shape, side), steps = grid, [1]
    while side % (step := 2 * steps[-1]) == 0 and side >= step * _SMALLEST_CHUNK:
        if 2 * max(shape) <= step * _SMALLEST_LEVEL:
            break
        steps.append(step)
    return steps


def create_image(path: Path, plan: RunRecord, dtype: DTypeLike, channels: int | None, **extra: Any) -> None:
    """An empty pyramid of (channels, *spatial) arrays, or with None of spatial ones. `extra` joins its metadata."""
    shape, side, lead = plan.shape, plan.tile, [] if channels is None else [channels]
    unit, steps = _UNITS.get(short_unit(plan.unit) or ""), _steps(BlockGrid(shape, side))
    names = "xyz"[: len(shape)] if plan.geometry and plan.geometry.format == "nifti" else "zyx"[-len(shape) :]
    axes = [{"name": "c", "type": "channel"}] * len(lead) + [
        {"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name in names
    ]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1.0] * len(lead) + [step * each for each in plan.spacing]},
                {"type": "translation", "translation": [0.0] * len(lead) + list(plan.origin)},
            ],
        }
        for level, step in enumerate(steps)
    ]
    method = {"description": "every second pixel of the level below, from the first"}
    multiscale = {"name": path.stem, "axes": axes, "datasets": datasets, "type": "nearest", "metadata": method}
    group = create_group(path, multiscales=[multiscale], **extra)
    for level, step in enumerate(steps):
        group.create_array(
            str(level),
            shape=[*lead, *(-(-n // step) for n in shape)],
            chunks=[1] * len(lead) + [-(-min(side, n) // step) for n in shape],
            dtype=dtype,
            dimension_names=[axis["name"] for axis in axes],
        )


def create_group(path: Path, **metadata: Any) -> zarr.Group:
    group = zarr.open_group(path, mode="a")
    if metadata:
        group.attrs["ome"] = {"version": VERSION, **metadata}
    return group


def label_metadata(ids: list[int]) -> dict[str, Any]:
    colours = [
        {"label-value": each, "rgba": [*bytes.fromhex(colour(place)[1:]), 255]} for place, each in enumerate(ids)
    ]
    return {"image-label": {"colors": colours, "source": {"image": "../../"}}}


def probability_metadata(ids: list[int]) -> dict[str, Any]:
    shown = {"window": {"min": 0, "max": 1, "start": 0, "end": 1}, "active": True}
    return {
        "omero": {
            "channels": [
                {"label": f"region {each}", "color": colour(place)[1:], **shown} for place, each in enumerate(ids)
            ]
        }
    }


def write_tile(path: Path, grid: BlockGrid, box: Box, data: np.ndarray) -> None:
    """Write a tile's data, with any channels first, to every level."""
    for level, step in enumerate(_steps(grid)):
        target = (slice(each.start // step, -(-each.stop // step)) for each in box)
        kept: Any = (..., *[slice(None, None, step)] * len(box))
        zarr.open_array(path / str(level), mode="r+")[(..., *target)] = data[kept]
