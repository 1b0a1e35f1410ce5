"""Zarr arrays and OME-Zarr 0.4 and 0.5. They are folders, and are never loaded whole."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.geometry import Geometry, short_unit, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.axes import SPACE, image_of


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def read(path: Path) -> Image:
    import zarr

    node = zarr.open(zarr.storage.LocalStore(path.absolute(), read_only=True), mode="r")
    while isinstance(node, zarr.Group):
        if pyramids := node.attrs.get("ome", node.attrs).get("multiscales"):
            return _oriented(_finest(node, pyramids[0]), path.absolute() / node.path)
        names = sorted(set(node.keys()) - {"OME"})  # bioformats2raw keeps its notes there
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} arrays or groups {names[:4]}, not one image; name one inside it")
        node = node[names[0]]
    names = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = "".join({"time": "T", "channel": "C"}.get(name, str(name).upper()) for name in names)
    return image_of(node, axes) if len(axes) == node.ndim and {*"YX"} <= {*axes} <= {*"TZYXC"} else Image(node)


def _oriented(image: Image, path: Path) -> Image:
    """OME-Zarr has no place for an orientation, so a result keeps its image's in a group that holds it."""
    import zarr

    for folder in takewhile(is_zarr, (path, *path.parents)):
        geometry = zarr.open(folder, mode="r").attrs.get("stochseg", {}).get("geometry")
        if geometry and geometry["affine"]:
            return replace(image, geometry=Geometry(**geometry))
    return image


def _finest(group: Any, pyramid: dict[str, Any]) -> Image:
    level = pyramid["datasets"][0]
    # Before version 0.4, axes were bare names, and before 0.3 always these five.
    described = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
    axes = "".join({"time": "T", "channel": "C"}.get(a.get("type", ""), a["name"].upper()) for a in described)
    if not {*"YX"} <= {*axes} <= {*"TZYXC"} or len(axes) != len(described):
        raise ValueError(f"its axes are {[axis['name'] for axis in described]}; name them from t, c, z, y and x")
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for step in (*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    units = [short_unit(axis.get("unit")) for axis in described]
    unit = units[axes.index("X")]
    ratios = [unit_ratio(own, unit) if axis in SPACE else 1 for axis, own in zip(axes, units, strict=True)]
    sides, origin = (dict(zip(axes, values * ratios, strict=True)) for values in (np.abs(scale), shift))
    return image_of(group[level["path"]], axes, sides, unit, origin)
