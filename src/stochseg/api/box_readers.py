"""Boxes of the arrays that a tiled run is given: NumPy, memory-mapped, Zarr, Dask, or any that can be sliced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stochseg.api.layout import as_image
from stochseg.api.setup import mask_axes
from stochseg.core.image import label_array, on_pixels, real_array
from stochseg.energy.given import HIGHEST_COST
from stochseg.fitting.marks.prior import checked_prior
from stochseg.measure.blocks import Box, shape_of
from stochseg.options import MOST_REGIONS

BoxReader = Callable[[Box], np.ndarray]


def image_reader(data: Any, channel_axis: int | None, client: Any) -> tuple[BoxReader, str, tuple[int, ...]]:
    """A reader of (*spatial, channels) boxes, the dtype to keep them in, and the sides of the image's chunks."""
    axis, dtype = None if channel_axis is None else channel_axis % len(data.shape), np.dtype(data.dtype)

    def read(box: Box) -> np.ndarray:
        if axis is None:
            return real_array(_part(data, box, client), "image")[..., None]
        return np.moveaxis(real_array(_part(data, (*box[:axis], slice(None), *box[axis:]), client), "image"), axis, -1)

    chunks = getattr(data, "chunks", None) or [1] * len(data.shape)
    sides = tuple(int(np.max(each)) for number, each in enumerate(chunks) if number != axis)
    is_wide = np.ma.isMaskedArray(data) or dtype.itemsize > 8
    return read, "float64" if is_wide else "uint8" if dtype.kind == "b" else dtype.name, sides


def layer_reader(name: str, given: Any, shape: tuple[int, ...], client: Any) -> tuple[BoxReader, str]:
    """For a mask, marks, a start or edge weights, with the dtype to keep them in."""
    data = as_image(given, name).data
    axes = mask_axes(tuple(data.shape), shape) if name == "mask" else slice(None)
    if shape[axes] != tuple(data.shape):
        raise ValueError(f"{name} has shape {data.shape} but the image has {shape}; give one value for each pixel")

    def read(box: Box) -> np.ndarray:
        part = _part(data, box[axes], client)
        if name == "edges":
            return on_pixels(part, name, part.shape)
        if name != "mask":
            if (marks := label_array(part, name, part.shape)).max() >= 2**32:
                raise ValueError(f"{name} holds {marks.max()}, which is too high for a region id; use smaller ones")
            return marks
        inside = on_pixels(part, name, part.shape) != 0
        return np.broadcast_to(inside[..., None] if axes.stop else inside, shape_of(box))

    return read, {"mask": "bool", "edges": "float32"}.get(name, "uint32")


def prior_reader(given: Any, shape: tuple[int, ...], client: Any) -> tuple[BoxReader, str, int]:
    """A reader of (*spatial, maps) boxes, their dtype, and the number of maps. Several become probabilities."""
    source = as_image(given, "prior")
    found, is_last = tuple(source.data.shape), source.channel_axis in (-1, len(shape))
    axis = None if found == shape else 0 if found[1:] == shape and not is_last else -1
    maps = 1 if axis is None else found[axis]
    if maps > MOST_REGIONS or (axis == -1 and found[:-1] != shape):
        raise ValueError(
            f"prior has shape {found} but the image has {shape}; give one value for each pixel, "
            "or one such array for each region along a first axis"
        )
    read, dtype, _ = image_reader(source.data, axis, client)

    def chances(box: Box) -> Any:
        values = np.moveaxis(read(box), -1, 0)
        return checked_prior(values, values.shape[1:], None).chances  # type: ignore[union-attr]

    return (read, dtype, 1) if maps == 1 else (chances, "float32", maps)


def costs_reader(read: BoxReader) -> BoxReader:
    """A forbidden label gets a finite cost, since an infinite pixel counts as missing."""

    def finite(box: Box) -> np.ndarray:
        costs = read(box)
        return np.minimum(costs, costs.min(-1, keepdims=True) + HIGHEST_COST) if costs.dtype.kind == "f" else costs

    return finite


def _part(data: Any, box: Box, client: Any) -> np.ndarray:
    part = data[box]
    # The caller is itself one of several tasks, so a Dask array gets no threads of its own.
    return part.compute(scheduler=client or "synchronous") if hasattr(part, "dask") else np.asanyarray(part)
