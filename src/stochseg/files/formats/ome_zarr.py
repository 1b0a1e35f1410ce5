"""Zarr arrays and OME-Zarr 0.4 and 0.5. They are folders, and are never loaded whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.geometry import Geometry, short_unit, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.axes import (
    SPACE,
    Index,
    Reader,
    Readers,
    axis_named,
    by_name,
    image_of,
    part_of,
    readers_of,
)
from stochseg.files.formats.limits import beside


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    """A plate has an image for each field of each well."""
    yield by_name(_readers("", path.absolute()))


def _opened(path: Path) -> Any:
    import zarr

    return zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")


def _pyramids(node: Any) -> list[dict[str, Any]]:
    return node.attrs.get("ome", node.attrs).get("multiscales", [])


def _readers(name: str, path: Path) -> Iterator[tuple[str, Reader]]:
    if hasattr(node := _opened(path), "shape"):
        yield from _array_readers(name, path, node)
    elif pyramids := _pyramids(node):
        yield from _level_readers(name, path, pyramids[0], pyramids[0]["datasets"][0])
    else:
        for key in sorted(set(node.keys()) - {"OME"}):  # bioformats2raw keeps its notes there
            yield from _readers(f"{name}/{key}".lstrip("/"), beside(path / "zarr.json", key))


def _array_readers(name: str, path: Path, array: Any) -> list[tuple[str, Reader]]:
    """A level of a pyramid is described by the group above it."""
    for folder in takewhile(is_zarr, path.parents):
        for pyramid in _pyramids(_opened(folder)):
            for level in pyramid["datasets"]:
                if folder / level["path"] == path:
                    return _level_readers(name, folder, pyramid, level)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = [axis_named(each) for each in names]
    if len(axes) == array.ndim and {*"YX"} <= {*axes}:
        return readers_of(name, axes, array.shape, partial(_read, array, {}, None, {}, None))
    return [(name, lambda labels, lazy: Image(array))] if array.ndim > 1 else []


def _level_readers(name: str, path: Path, pyramid: dict[str, Any], level: dict[str, Any]) -> list[tuple[str, Reader]]:
    array = _opened(beside(path / "zarr.json", level["path"]))
    # Before version 0.4, axes were bare names, and before 0.3 always these five.
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
    axes = [{"time": "T", "channel": "C"}.get(each.get("type", ""), axis_named(each["name"])) for each in described]
    space = [n for n, each in enumerate(described) if each.get("type") == "space" or axes[n] in {*SPACE}]
    if len(space) not in (2, 3) or len(axes) != array.ndim:
        raise ValueError(f"its axes are {[axis['name'] for axis in described]}; give two or three the type space")
    if len({axes[place] for place in space} & {*SPACE}) < len(space):
        for place, axis in zip(space, SPACE[-len(space) :], strict=True):
            axes[place] = axis
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    steps = [*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())]
    for step in steps:
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    units = [short_unit(axis.get("unit")) for axis in described]
    unit = units[space[-1]] if steps else None
    ratios = [unit_ratio(own, unit) for own in units]
    sides, origin = ({axes[n]: (values * ratios)[n] for n in space} for values in (np.abs(scale), shift))
    return readers_of(name, axes, array.shape, partial(_read, array, sides, unit, origin, _geometry(path)))


def _geometry(path: Path) -> Geometry | None:
    """OME-Zarr has no place for an orientation, so a result keeps its image's in a group that holds it."""
    for folder in takewhile(is_zarr, (path, *path.parents)):
        geometry = _opened(folder).attrs.get("stochseg", {}).get("geometry")
        if geometry and geometry["affine"]:
            return Geometry(**geometry)
    return None


def _read(
    array: Any,
    sides: dict[str, float],
    unit: str | None,
    origin: dict[str, float],
    geometry: Geometry | None,
    index: Index,
    axes: str,
    labels: bool,
    lazy: bool,
) -> Image:
    space = "XYZ" if geometry and geometry.format == "nifti" else SPACE
    image = image_of(part_of(array, index), axes, sides, unit, origin, space)
    return replace(image, geometry=geometry or image.geometry)
