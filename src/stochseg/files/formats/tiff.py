"""TIFF, with its ImageJ and OME forms and those of microscopes."""

import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from stochseg.core.geometry import METRES, Geometry, origin_of, short_unit, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats import tiff_metadata
from stochseg.files.formats.axes import Index, Readers, by_name, image_of, loaded, part_of, readers_of, viewable
from stochseg.files.formats.limits import AGAIN, check_fits, check_whole
from stochseg.files.formats.on_disk import OnDisk
from stochseg.files.formats.values import calibrated, calibrated_type, without_transparent

_GEOMETRY_TAGS = 270, 282, 283  # the description and the resolutions
_PREVIEWS = "thumbnail", "label", "macro", "overview", "map", "label image", "macro image"
# Samples, wavelengths and lifetimes are channels, and unnamed planes slices.
_AXES = {**{axis: axis for axis in "TZYXC"}, **dict.fromkeys("SEH", "C"), **dict.fromkeys("IQ", "Z")}
_OTHER_AXES = {"R": "position", "M": "tile", "A": "angle", "P": "phase", "J": "column", "K": "row"}
# For each value of the Orientation tag: the stored axes that run backwards, and whether rows are columns.
_TURNS = {2: ("X", 0), 3: ("YX", 0), 4: ("Y", 0), 5: ("", 1), 6: ("Y", 1), 7: ("YX", 1), 8: ("X", 1)}
_POLYNOMIALS = range(4)  # ImageJ's numbers for a straight line, and for degrees 2 to 4

files = tiff_metadata.files_of_set


class TiffSeries(NamedTuple):
    pages: TiffPageSeries
    ome: Element | None


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    with tiff_metadata.opened(path) as file:
        found, readers = _series(file), []
        for number, series in enumerate(found):
            name = (series.pages.name or f"image{number + 1}") if len(found) > 1 else ""
            read = partial(_read, path.absolute(), file, number, series)
            readers.append(readers_of(name, _axes(file, series.pages), series.pages.shape, read))
        named = by_name(reader for own in readers for reader in own)
        areas = [_area(series.pages) for series in found]
        largest = readers[areas.index(max(areas))]
        overviews = [area < max(areas) and len(series.pages) == 1 for area, series in zip(areas, found, strict=True)]
        if len(largest) == 1 and 0 < sum(overviews) == len(found) - 1:
            named[""] = partial(_read_largest, path.name, *largest[0])
        yield named


def _read_largest(file: str, name: str, read: Any, labels: bool, lazy: bool) -> Image:
    warnings.warn(f"{file} also holds smaller images; only the largest, {file}/{name}, is read", stacklevel=2)
    return read(labels, lazy)


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _series(file: TiffFile) -> list[TiffSeries]:
    """The file's images, without previews. A stack that was written slice by slice has one series for each."""
    found = [TiffSeries(*each) for each in zip(file.series, tiff_metadata.ome_pixels(file), strict=True)]
    if not found:
        raise ValueError(f"it holds no image; {AGAIN}")
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise ValueError(f"it is cut short after {len(file.pages)} planes; {AGAIN}")
    first, ome = max(found, key=lambda series: _area(series.pages))
    if first.size < (promised := (file.imagej_metadata or {}).get("images", 1)) * first.keyframe.size and ome is None:
        raise ValueError(f"it is cut short, with fewer than its {promised} planes; {AGAIN}")
    if first.kind == "generic" and ome is not None and len(first) > 1:
        raise ValueError(f"its planes are not those that its OME description lists; {AGAIN}")

    def is_preview(series: TiffPageSeries) -> bool:
        is_marked = series.keyframe.is_reduced or series.name.lower() in _PREVIEWS
        return is_marked and _area(series) < _area(first)

    found = [series for series in found if not is_preview(series.pages)]
    planes = [series.pages for series in found if _area(series.pages) == _area(first)]
    are_slices = all((len(each), each.shape, each.dtype) == (1, first.keyframe.shape, first.dtype) for each in planes)
    if len(planes) > 1 and are_slices and not file.is_ome:
        stack = TiffPageSeries([each[0] for each in planes], (len(planes), *first.shape), first.dtype, "Z" + first.axes)
        return [TiffSeries(stack, None), *(series for series in found if _area(series.pages) < _area(first))]
    return found


def _axes(file: TiffFile, series: TiffPageSeries) -> list[str]:
    others = _OTHER_AXES | ({"P": "position"} if file.is_lsm else {})
    axes = [_AXES.get(axis) or others.get(axis, "part") for axis in series.axes]
    if series.kind == "ome":  # which names its slices
        axes = ["part" if own == "Q" else axis for own, axis in zip(series.axes, axes, strict=True)]
    if sum(length > 1 for length, axis in zip(series.shape, axes, strict=True) if axis == "Z") > 1:
        raise ValueError(f"it has shape {series.shape} and does not name its axes; save it as ImageJ or OME-TIFF")
    return axes


def _read(
    path: Path, file: TiffFile, number: int, found: TiffSeries, index: Index, axes: str, labels: bool, lazy: bool
) -> Image:
    series, page, is_whole = found.pages, found.pages.keyframe, len(axes) == len(index)
    if is_whole and not lazy:
        check_fits(series.shape, series.dtype)
    _check_planes(series)
    _check_tags(file)
    notes = tiff_metadata.imagej_notes(file)
    # Under ImageJ and OME, a palette or an inversion is a way to show measured values.
    is_shown = not (labels or file.is_imagej or file.is_ome or file.is_lsm or file.is_stk or file.is_fluoview)
    is_converted = "cf" in notes or (is_shown and page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE))
    if is_whole and not lazy:
        data = series.asarray()
    else:
        data = loaded(part_of(_unloaded(path, number, series, not (is_converted or page.extrasamples)), index), lazy)
    stored = "".join(axis for axis, each in zip(series.axes, index, strict=True) if isinstance(each, slice))
    if "S" in stored:
        data = _without_alpha(data, stored.index("S"), series, file, labels)
    if is_shown:
        data = _as_it_looks(data, series, file)
        axes += "C" * (len(data.shape) - len(axes))
    if "cf" in notes:
        data = _imagej_calibrated(data, notes, path.name)
    bar, (sides, unit) = tiff_metadata.data_bar(file, page), tiff_metadata.pixel_size(file, page, found.ome)
    backwards, is_swapped = _TURNS.get(page.tags.valueof("Orientation"), ("", 0))
    if bar or backwards:
        data = viewable(data)[tuple(slice(-bar if bar and axis == "Y" else None) for axis in axes)]
        data = data[tuple(slice(None, None, -1 if axis in backwards else None) for axis in axes)]
    if is_swapped:
        swap = str.maketrans("XY", "YX")
        axes, sides = axes.translate(swap), {axis.translate(swap): side for axis, side in sides.items()}
    origin = {axis: -notes.get(f"{axis.lower()}origin", 0) * sides.get(axis, 1) for axis in "ZYX"}
    image = image_of(data, axes, sides, unit, origin)
    return replace(image, geometry=Geometry("tiff", header={"data_bar": bar})) if bar else image


def _check_planes(series: TiffPageSeries) -> None:
    """tifffile fills in zeros for a plane or a strip that is missing. Only empty ones may be left out on purpose."""
    if series.dataoffset is not None:
        return check_whole(series.keyframe.parent.filehandle.size, series.dataoffset + series.nbytes)
    for number, page in enumerate(series, 1):
        if page is None:
            raise ValueError(f"plane {number} of {len(series)} is missing; copy all of its files, or export it again")
        strips = list(zip(page.dataoffsets, page.databytecounts, strict=False))
        is_sound = all(all(strip) or not any(strip) for strip in strips)
        is_written = series.keyframe.is_tiled or any(map(any, strips))
        if len(strips) < math.prod(series.keyframe.chunked) or not (is_sound and is_written):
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


def _unloaded(path: Path, number: int, series: TiffPageSeries, may_map: bool) -> Any:
    own = series.keyframe.parent  # another file, if an OME-TIFF is split
    if series.dataoffset is not None and may_map:
        dtype = series.dtype.newbyteorder(own.byteorder)
        return np.memmap(own.filehandle.path, dtype, "r", series.dataoffset, series.shape)
    chunks = _as_zarr(number, path, path.stat().st_mtime_ns).chunks
    return OnDisk(partial(_load, number), path, series.shape, series.dtype, chunks)


def _load(number: int, path: Path, index: Any) -> np.ndarray:
    return _as_zarr(number, path, path.stat().st_mtime_ns)[index]


@lru_cache(maxsize=4)  # finding the planes of a long stack takes longer than decoding a tile of it
def _as_zarr(number: int, path: Path, modified: int) -> Any:
    import zarr

    with tiff_metadata.opened(path) as file:
        return zarr.open(_series(file)[number].pages.aszarr(level=0), mode="r")


def _without_alpha(data: Any, axis: int, series: TiffPageSeries, file: TiffFile, labels: bool) -> Any:
    page = series.keyframe
    # Some OME writers leave out the tag that marks a fourth sample as alpha.
    extras = page.extrasamples or ((2,) if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 else ())
    alphas = [place for place, is_alpha in enumerate(extras, page.samplesperpixel - len(extras)) if is_alpha]
    if not alphas:
        return data
    data, before = viewable(data), (slice(None),) * axis
    alpha = data[(*before, slice(alphas[0], alphas[0] + 1))]
    # tifffile marks the last of any four channels as alpha. A true alpha is fully opaque somewhere.
    opaque = 1 if data.dtype.kind == "f" else 2**page.bitspersample - 1
    if file.is_shaped and (page.planarconfig == tifffile.PLANARCONFIG.SEPARATE or np.asarray(alpha.max()) != opaque):
        return data
    kept = [place for place in range(page.samplesperpixel) if place not in alphas]
    return without_transparent(data[(*before, slice(len(kept)) if kept[-1] < len(kept) else kept)], alpha, labels)


def _as_it_looks(data: Any, series: TiffPageSeries, file: TiffFile) -> Any:
    page = series.keyframe
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap[: 3 if np.ptp(page.colormap, axis=0).any() else 1]
        return np.stack([_looked_up(table, viewable(data)) for table in colours], -1)
    # tifffile stores any boolean array as white-is-zero.
    if page.photometric == PHOTOMETRIC.MINISWHITE and not (file.is_shaped and data.dtype == bool):
        data = viewable(data)
        return ~data if data.dtype == bool else 2**page.bitspersample - 1 - data if data.dtype.kind == "u" else -data
    return data


def _looked_up(table: np.ndarray, indices: Any) -> Any:
    return table.take(indices) if isinstance(indices, np.ndarray) else indices.map_blocks(table.take, dtype=table.dtype)


def _imagej_calibrated(data: Any, notes: dict[str, Any], name: str) -> Any:
    """ImageJ keeps signed 16-bit values so too: with 32768 added, and a line that takes it off."""
    if notes["cf"] not in _POLYNOMIALS:
        warnings.warn(
            f"{name} has a curved calibration, which is not applied; to apply it, convert it to 32-bit in ImageJ",
            stacklevel=2,
        )
        return data
    terms, stored = [float(notes.get(f"c{power}", 0)) for power in range(int(notes["cf"]) + 2)], np.dtype(data.dtype)
    if len(terms) == 2:
        return calibrated(data, terms[1], terms[0], calibrated_type(stored, 8 * stored.itemsize, terms[1], terms[0]))
    return np.polynomial.polynomial.polyval(viewable(data).astype(float), terms, tensor=False).astype(np.float32)


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    axes, origin = "ZYX"[-len(spacing) :], np.array(origin_of(geometry, len(spacing)))
    if not 1e-6 < spacing[-1] < 1e6:  # a resolution is a ratio of two 32-bit numbers
        fitting = min(
            METRES.keys() - {"inch"}, key=lambda other: abs(math.log(spacing[-1] * unit_ratio(short_unit(unit), other)))
        )
        factor = unit_ratio(short_unit(unit), fitting)
        factor, unit = (factor, fitting) if 1e-6 < factor * spacing[-1] < 1e6 else (1 / spacing[-1], None)
        spacing, origin = tuple(side * factor for side in spacing), origin * factor
    notes: dict[str, Any] = {"unit": re.sub(r"[^ -~]", lambda sign: f"\\u{ord(sign[0]):04X}", unit or "pixel")}
    for axis, side, place in zip(axes.lower(), spacing, origin.tolist(), strict=True):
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
