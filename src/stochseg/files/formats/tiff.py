"""TIFF, with its ImageJ and OME forms."""

import math
from pathlib import Path

import numpy as np
import tifffile

from stochseg.files.formats.limits import check_fits
from stochseg.image import Image

_METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_SPELLINGS = {"micron": "um", "microns": "um", "µm": "um", "μm": "um", "\\u00B5m": "um", "pixel": None, "pixels": None}


def read_tiff(path: Path, labels: bool) -> Image:
    with tifffile.TiffFile(path) as file:
        series = _only_series(file)
        check_fits(series.nbytes)
        page, axes, data = series.keyframe, series.axes, series.asarray()
        if (
            page.photometric == tifffile.PHOTOMETRIC.PALETTE
            and page.colormap is not None
            and not (labels or file.is_imagej)
        ):
            data, axes = np.moveaxis(page.colormap[:, data.astype(int)], 0, -1), axes + "S"
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not file.is_imagej:
            data = (
                ~data if data.dtype == bool else 2**page.bitspersample - 1 - data if data.dtype.kind == "u" else -data
            )
        if any(page.extrasamples):
            colours = page.samplesperpixel - len(page.extrasamples)
            kept = [*range(colours), *(colours + i for i, alpha in enumerate(page.extrasamples) if not alpha)]
            data = data.take(kept, axes.index("S"))
        data, axes = _arranged(data, axes)
        sides, unit = _pixel_size(file, page)
    spacing = tuple(sides[axis] for axis in axes if axis in "ZYX") if sides else None
    if spacing is None and "Z" in axes:
        spacing = (1.0, 1.0, 1.0)  # says that this is a volume, however narrow
    return Image(data, spacing, unit, -1 if "C" in axes else None, 0 if "T" in axes else None)


def _only_series(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """Smaller series are thumbnails. A stack that was written slice by slice has one series for each."""
    if not file.series:
        raise ValueError("it holds no image; copy or export it again")
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise ValueError(f"it is cut short after {len(file.pages)} planes; copy or export it again")
    first = file.series[0]
    alike = [series for series in file.series if (series.shape, series.dtype) == (first.shape, first.dtype)]
    if len(alike) > 1:
        if file.is_ome or len(first) > 1:
            raise ValueError(f"it holds {len(alike)} separate images; save each to a file of its own")
        return tifffile.TiffPageSeries(
            [series[0] for series in alike], (len(alike), *first.shape), first.dtype, "Z" + first.axes
        )
    promised = (file.imagej_metadata or {}).get("images", 1)
    if first.size < promised * first.keyframe.size:
        raise ValueError(f"it is cut short, with fewer than its {promised} planes; copy or export it again")
    return first


def _arranged(data: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Order the axes as TZYXC, without those of length 1. Samples are channels, and unnamed planes slices."""
    named = ["C" if axis == "S" else axis if axis in "TYXC" else "Z" for axis in axes]
    lengths = {axis: [n for n, name in zip(data.shape, named, strict=True) if name == axis] for axis in "TZYXC"}
    if sum(n > 1 for n in lengths["Z"]) > 1:
        raise ValueError(f"it has shape {data.shape} and does not name its axes; save it as ImageJ or OME-TIFF")
    kept = "".join(axis for axis in "TZYXC" if axis in "YX" or math.prod(lengths[axis]) > 1)
    order = sorted(range(data.ndim), key=lambda axis: "TZYXC".index(named[axis]))
    return data.transpose(order).reshape([math.prod(lengths[axis]) for axis in kept]), kept


def _pixel_size(file: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[dict[str, float] | None, str | None]:
    """Sides by axis, and their unit. Dots per inch describe a print, not a specimen, and are passed over."""
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        given = {
            axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"
        }
    else:
        notes = file.imagej_metadata or {}
        unit = notes.get("unit", "cm" if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None)
        width, height = (1 / dots if dots else None for dots in page.resolution)
        # ImageJ leaves out a slice spacing of 1.
        depth = notes.get("spacing", 1.0 if "unit" in notes else None)
        given = {"Z": (depth, notes.get("zunit", unit)), "Y": (height, notes.get("yunit", unit)), "X": (width, unit)}
    given = {axis: (size, _SPELLINGS.get(unit, unit)) for axis, (size, unit) in given.items()}
    width, unit = given["X"]
    if not width or (unit is None and given["Z"][0] is None):
        return None, None
    return {
        axis: float(
            abs(size) * (_METRES[own] / _METRES[unit] if {own, unit} <= _METRES.keys() else 1) if size else width
        )
        for axis, (size, own) in given.items()
    }, unit


def write_tiff(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None) -> None:
    """Write (*spatial) or (channels, *spatial) data so that ImageJ shows its geometry."""
    axes = "ZYX"[-len(spacing) :]
    if data.ndim > len(spacing):
        data, axes = np.moveaxis(data, 0, -3), axes.replace("YX", "CYX")
    notes = {"axes": axes, "unit": unit or "pixel"} | ({"spacing": spacing[0]} if "Z" in axes else {})
    data = data if data.dtype in (np.uint8, np.uint16) else data.astype(np.float32, copy=False)
    resolution = 1 / spacing[-1], 1 / spacing[-2]
    tifffile.imwrite(path, data, imagej=True, resolution=resolution, metadata=notes, compression="zlib")
