"""One order of axes for every format: time first, channels last, and space as the file has it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.core.image import Image

SPACE = "ZYX"
_CHUNK_BYTES = 2**22


def arranged(data: Any, axes: str) -> tuple[Any, str]:
    """Reorder an array whose `axes` are named from TZYXC. Those of one name merge; T, Z and C of length 1 go."""
    order = ["T", *dict.fromkeys(axis for axis in axes if axis in SPACE), "C"]
    lengths = {name: math.prod(n for n, axis in zip(data.shape, axes, strict=True) if axis == name) for name in order}
    kept = "".join(name for name in order if name in "YX" or lengths[name] != 1)
    if kept != axes or "T" in kept:
        data = viewable(data).transpose(sorted(range(len(axes)), key=lambda place: order.index(axes[place])))
        data = data.reshape([lengths[name] for name in kept])
    return data, kept


def viewable(data: Any) -> Any:
    """An array that can be transposed, or have a time point picked, without being loaded."""
    if hasattr(data, "transpose"):
        return data
    import dask.array

    chunks: Any = "auto"
    if stored := getattr(data, "chunks", None):  # a task for each strip of a TIFF would be far too many
        chunks = dask.array.core.normalize_chunks(chunks, data.shape, _CHUNK_BYTES, data.dtype, stored)
    meta = np.empty((0,) * len(data.shape), data.dtype)
    return dask.array.from_array(data, chunks, name=False, fancy=False, meta=meta)


def image_of(
    data: Any,
    axes: str,
    sides: Mapping[str, float] | None = None,
    unit: str | None = None,
    origin: Mapping[str, float] | None = None,
) -> Image:
    """The image of a file that has no orientation. `sides` and `origin` are by the names of the axes."""
    data, axes = arranged(data, axes)
    space = [axis for axis in axes if axis in SPACE]
    # Even a spacing of 1 says that this is a volume, however narrow.
    spacing = tuple(float((sides or {}).get(axis, 1)) for axis in space) if sides or len(space) == 3 else None
    place = [float((origin or {}).get(axis, 0)) for axis in space]
    geometry = Geometry("tiff", header={"origin": place}) if any(place) else None
    return Image(data, spacing, unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)
