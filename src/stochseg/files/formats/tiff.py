"""TIFF, with its ImageJ and OME forms."""

import math
import re
import struct
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from stochseg.core.geometry import Geometry, origin_of, short_unit, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.axes import image_of, viewable
from stochseg.files.formats.limits import AGAIN, check_fits, check_whole
from stochseg.files.formats.on_disk import OnDisk

_SCREEN_DPI = 72, 96  # which converters also give per centimetre
_GEOMETRY_TAGS = 270, 282, 283  # the description and the resolutions


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with TiffFile(path) as file:
        series = _only_series(file)
        if not lazy:
            check_fits(series.shape, series.dtype)
        _check_planes(series)
        _check_tags(file)
        data, axes = _as_it_looks(_unloaded(series, file) if lazy else series.asarray(), series, file, labels)
        sides, unit = _pixel_size(file, series.keyframe)
        notes = file.imagej_metadata or {}
    # Samples are channels, and unnamed planes slices.
    axes = "".join("C" if axis == "S" else axis if axis in "TYXC" else "Z" for axis in axes)
    if sum(length > 1 for length, axis in zip(data.shape, axes, strict=True) if axis == "Z") > 1:
        raise ValueError(f"it has shape {data.shape} and does not name its axes; save it as ImageJ or OME-TIFF")
    origin = {axis: -notes.get(f"{axis.lower()}origin", 0) * (sides[axis] if sides else 1) for axis in "ZYX"}
    return image_of(data, axes, sides, unit, origin)


def _only_series(file: TiffFile) -> TiffPageSeries:
    """Smaller series are thumbnails. A stack that was written slice by slice has one series for each."""
    if not file.series:
        raise ValueError(f"it holds no image; {AGAIN}")
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError(f"it is cut short after {len(file.pages)} planes; {AGAIN}")
    first = max(file.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    alike = [series for series in file.series if series.keyframe.shape == first.keyframe.shape]
    others = [series for series in file.series if series not in alike and not series.keyframe.is_reduced]
    if any(len(series) > 1 for series in others):
        raise ValueError(f"it holds images of shapes {first.shape} and {others[0].shape}; save each by itself")
    if others:
        warnings.warn(f"{file.filename} also holds smaller images, which are left out", stacklevel=2)
    if len(alike) > 1:
        if file.is_ome or any(len(series) > 1 or series.dtype != first.dtype for series in alike):
            raise ValueError(f"it holds {len(alike)} separate images; save each to a file of its own")
        return TiffPageSeries([each[0] for each in alike], (len(alike), *first.shape), first.dtype, "Z" + first.axes)
    promised = (file.imagej_metadata or {}).get("images", 1)
    if first.size < promised * first.keyframe.size:
        raise ValueError(f"it is cut short, with fewer than its {promised} planes; {AGAIN}")
    return first


def _check_planes(series: TiffPageSeries) -> None:
    """tifffile fills in zeros for a plane or a strip that is missing."""
    if series.dataoffset is not None:
        return check_whole(series.keyframe.parent.filehandle.size, series.dataoffset + series.nbytes)
    for number, page in enumerate(series, 1):
        if page is None:
            raise ValueError(f"plane {number} of {len(series)} is missing; copy all of its files, or export it again")
        strips = list(zip(page.dataoffsets, page.databytecounts, strict=False))
        if len(strips) < math.prod(series.keyframe.chunked) or not all(map(all, strips)):
            raise ValueError(f"a part of plane {number} is missing; {AGAIN}")
        check_whole(page.parent.filehandle.size, max(map(sum, strips)))


def _check_tags(file: TiffFile) -> None:
    """tifffile passes over a tag whose value is cut off. OME's description comes last, and holds axes and spacing."""
    page, layout, handle = file.pages.first, file.tiff, file.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
    codes = [struct.unpack(layout.tagformat1, handle.read(layout.tagsize)[:4])[0] for _ in range(count)]
    if any(codes.count(code) > len(page.tags.getall(code) or ()) for code in _GEOMETRY_TAGS):
        raise ValueError(f"its description or its pixel size is cut off; {AGAIN}")


def _unloaded(series: TiffPageSeries, file: TiffFile) -> Any:
    own = series.keyframe.parent  # another than `file`, if an OME-TIFF is split
    is_converted = series.keyframe.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE) and not file.is_imagej
    if series.dataoffset is not None and not is_converted:
        dtype = series.dtype.newbyteorder(own.byteorder)
        return np.memmap(own.filehandle.path, dtype, "r", series.dataoffset, series.shape)
    path = Path(file.filehandle.path)
    return OnDisk(_load, path, series.shape, series.dtype, _as_zarr(path, path.stat().st_mtime_ns).chunks)


def _load(path: Path, index: Any) -> np.ndarray:
    return _as_zarr(path, path.stat().st_mtime_ns)[index]


@lru_cache(maxsize=4)  # finding the planes of a long stack takes longer than decoding a tile of it
def _as_zarr(path: Path, modified: int) -> Any:
    import zarr

    with TiffFile(path) as file:
        return zarr.open(_only_series(file).aszarr(level=0), mode="r")


def _as_it_looks(data: Any, series: TiffPageSeries, file: TiffFile, labels: bool) -> tuple[Any, str]:
    """ImageJ's palettes and inversions are ways to show measured values, which stay as they are."""
    page, axes = series.keyframe, series.axes
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not (labels or file.is_imagej):
        colours = page.colormap[: 3 if np.ptp(page.colormap, axis=0).any() else 1]
        data, axes = np.stack([_looked_up(table, viewable(data)) for table in colours], -1), axes + "S"
    elif page.photometric == PHOTOMETRIC.MINISWHITE and not file.is_imagej:
        data = viewable(data)
        data = ~data if data.dtype == bool else 2**page.bitspersample - 1 - data if data.dtype.kind == "u" else -data
    # Some OME writers leave out the tag that marks a fourth sample as alpha.
    extras = page.extrasamples or ((2,) if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 else ())
    # tifffile stores any array of four planes as colour with alpha, unless it is told otherwise.
    if any(extras) and not (file.is_shaped and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE):
        first = page.samplesperpixel - len(extras)
        kept = [*range(first), *(first + place for place, is_alpha in enumerate(extras) if not is_alpha)]
        index = slice(first) if len(kept) == first else kept
        data = viewable(data)[(slice(None),) * axes.index("S") + (index,)]
    return data, axes


def _looked_up(table: np.ndarray, indices: Any) -> Any:
    return table.take(indices) if isinstance(indices, np.ndarray) else indices.map_blocks(table.take, dtype=table.dtype)


def _pixel_size(file: TiffFile, page: TiffPage) -> tuple[dict[str, float] | None, str | None]:
    """Sides by axis, and their unit. Dots per inch describe a print, not a specimen, and are passed over."""
    if file.is_ome and (images := tifffile.xml2dict(file.ome_metadata or "")["OME"].get("Image")):
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        given = {
            axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"
        }
    elif file.is_lsm:
        given = {axis: ((file.lsm_metadata or {})[f"VoxelSize{axis}"] * 1e6, "um") for axis in "ZYX"}
    else:
        notes = file.imagej_metadata or {}
        is_screen = round(page.resolution[0] * 2.54) in _SCREEN_DPI
        unit = notes.get("unit", "cm" if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and not is_screen else None)
        width, height = (1 / dots if dots else None for dots in page.resolution)
        # ImageJ leaves out a slice spacing of 1.
        depth = notes.get("spacing", 1.0 if "unit" in notes else None)
        given = {"Z": (depth, notes.get("zunit", unit)), "Y": (height, notes.get("yunit", unit)), "X": (width, unit)}
    given = {axis: (size, short_unit(_unescaped(str(unit or "")))) for axis, (size, unit) in given.items()}
    width, unit = given["X"]
    if not width or (unit is None and given["Z"][0] is None):
        return None, None
    return {axis: abs(size) * unit_ratio(own, unit) if size else width for axis, (size, own) in given.items()}, unit


def _unescaped(text: str) -> str:
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), text)


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    axes = "ZYX"[-len(spacing) :]
    notes: dict[str, Any] = {"unit": re.sub(r"[^ -~]", lambda sign: f"\\u{ord(sign[0]):04X}", unit or "pixel")}
    for axis, side, place in zip(axes.lower(), spacing, origin_of(geometry, len(axes)), strict=True):
        notes |= ({f"{axis}origin": -place / side} if place else {}) | ({"spacing": side} if axis == "z" else {})
    if data.ndim > len(spacing):
        data, axes = np.moveaxis(data, 0, -3), axes.replace("YX", "CYX")
    # ImageJ opens 32-bit integers too, though tifffile's own ImageJ mode will not write them.
    tifffile.imwrite(
        path,
        data,
        bigtiff=data.nbytes > 2**32 - 2**25,
        photometric="minisblack",
        description=tifffile.imagej_description(data.shape, axes=axes, rgb=False, **notes),
        metadata=None,
        resolution=(1 / spacing[-1], 1 / spacing[-2]),
        resolutionunit="none",
        compression="zlib",
        compressionargs={"level": 1},
    )
