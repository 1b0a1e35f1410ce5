"""One order of axes for every format: time, then z, y and x, then channels. Any other axis tells images apart."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from stochseg.core.geometry import LPS, Geometry, short_unit, sides_of, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.limits import check_fits

SPACE = "ZYX"
_CHUNK_BYTES = 2**22
_MOST_IMAGES = 100_000
_NAMES = {
    **dict.fromkeys(("t", "time", "frame"), "T"),
    **dict.fromkeys(("c", "channel", "band", "wavelength", "lambda", "energy", "rgb"), "C"),
    **dict.fromkeys(("z", "depth", "slice", "plane"), "Z"),
    **dict.fromkeys(("y", "row", "height"), "Y"),
    **dict.fromkeys(("x", "column", "col", "width"), "X"),
}

Reader = Callable[[bool, bool], Image]  # takes `labels` and `lazy`
Readers = dict[str, Reader]
Index = tuple[int | slice, ...]


def axis_named(name: object) -> str:
    """One of TZYXC for a name that programs and people give such an axis. Any other name stays, in lower case."""
    word = (name.decode() if isinstance(name, bytes) else str(name)).strip().lower()
    return _NAMES.get(word, _NAMES.get(word.removesuffix("s"), word))


def readers_of(
    name: str, axes: Sequence[str], shape: Sequence[int], read: Callable[[Index, str, bool, bool], Image]
) -> list[tuple[str, Reader]]:
    """A named reader for each stage position, tile and the like, which are the axes that are not among TZYXC.

    `read(index, axes, labels, lazy)` gets the index that picks one image, and the axes that are left.
    """
    others = [place for place, axis in enumerate(axes) if axis not in {*"TZYXC"}]
    kept = "".join(axis for place, axis in enumerate(axes) if place not in others)
    if (count := math.prod(shape[place] for place in others)) > _MOST_IMAGES:
        raise ValueError(f"it claims to hold {count:,} images; export the ones that you need")
    readers: list[tuple[str, Reader]] = []
    for numbers in product(*(range(shape[place]) for place in others)):
        picked = dict(zip(others, numbers, strict=True))
        own = "_".join(f"{axes[place]}{number + 1}" for place, number in picked.items() if shape[place] > 1)
        index = tuple(picked.get(place, slice(None)) for place in range(len(axes)))
        readers.append(("/".join(filter(None, (name, own))), partial(read, index, kept)))
    return readers


def by_name(readers: Iterable[tuple[str, Reader]]) -> Readers:
    """With names that can follow a file's in a path, and a number on each that has been used before."""
    found: Readers = {}
    uses = Counter[str]()
    for given, reader in readers:
        parts = given.replace("\\", "_").replace("\0", "").split("/") if given else []
        name = wish = "/".join(part if part.strip(".") else "_" for part in parts)
        while name in found:
            uses[wish] += 1
            name = f"{wish}_{uses[wish] + 1}"
        found[name] = reader
    return found


def loaded(data: Any, lazy: bool) -> Any:
    """An array that is still on disk, as it is if `lazy`, or else in memory."""
    if lazy:
        return data
    check_fits(data.shape, data.dtype)
    return data.compute(scheduler="synchronous") if hasattr(data, "dask") else np.array(data)


def arranged(data: Any, axes: str, space: str = SPACE) -> tuple[Any, str]:
    """Reorder an array whose `axes` are named from TZYXC. Those of one name merge; T, Z and C of length 1 go."""
    order = f"T{space}C"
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


def part_of(data: Any, index: Index) -> Any:
    return data if all(each == slice(None) for each in index) else viewable(data)[index]


def in_one_unit(sizes: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, float], str | None]:
    """From a (size, unit) for each axis to the sizes that are known, in the unit of x."""
    known = {axis: (abs(float(size)), short_unit(unit)) for axis, (size, unit) in sizes.items() if size}
    unit = known.get("X", (0, None))[1]
    return {axis: size * unit_ratio(own, unit) for axis, (size, own) in known.items() if size < math.inf}, unit


def warn_of_unknown_gap(side: float, unit: str | None) -> None:
    warnings.warn(
        f"the slices do not say how far apart they are, so voxels are taken for cubes of {side:.6g} "
        f"{unit or 'units'}; if they are not, give spacing",
        stacklevel=2,
    )


def image_of(
    data: Any,
    axes: str,
    sides: Mapping[str, float] | None = None,
    unit: str | None = None,
    origin: Mapping[str, float] | None = None,
    space: str = SPACE,
) -> Image:
    """The image of a file that has no orientation. `sides` and `origin` are by the names of the axes."""
    sides, origin = ({axis: float(each) for axis, each in (given or {}).items()} for given in (sides, origin))
    if "Z" in axes and (lacking := {*"YX"} - {*axes}):  # an upright section is a plane too
        axes = axes.replace("Z", other := lacking.pop())
        sides[other], origin[other] = sides.get("Z", 0), origin.get("Z", 0)
    data, axes = arranged(data, axes, space)
    present, sides = [axis for axis in axes if axis in SPACE], {axis: each for axis, each in sides.items() if each > 0}
    if "X" not in sides:
        sides, unit = {}, None
    elif unit and "Z" in axes and "Z" not in sides:
        warn_of_unknown_gap(sides["X"], unit)
    # Even a spacing of 1 says that this is a volume, however narrow.
    spacing = tuple(sides.get(axis, sides.get("X", 1.0)) for axis in present) if sides or "Z" in axes else None
    place = [origin.get(axis, 0.0) for axis in present]
    geometry = Geometry("tiff", header={"origin": place}) if any(place) else None
    return Image(data, spacing, unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)


def oriented_image_of(data: Any, axes: str, affine: np.ndarray, unit: str | None, written: str, **notes: Any) -> Image:
    """`affine` is 4 x 4, from (x, y, z) indices to LPS. `written` is the format of the image's results."""
    notes.setdefault("dimension", 3 if "Z" in axes else 2)
    data, axes = arranged(data, axes)
    order = [2, 1, 0] if "Z" in axes else [1, 0]
    spacing = sides_of(affine[:3, : len(order)])[order].tolist()
    columns = (LPS @ affine)[:, [*order, *range(len(order), 4)]]
    geometry = Geometry(written, columns.tolist(), {"spacing": spacing, **notes})
    return Image(data, tuple(spacing), unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)


def usual_unit(affine: np.ndarray) -> str | None:
    """Scans that state no unit are in mm. Pixels of 1 at the origin are what programs write when they know no size."""
    return None if np.array_equal(np.abs(affine), np.eye(4)) else "mm"
