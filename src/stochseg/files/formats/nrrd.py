"""NRRD, also with a detached header and as 3D Slicer's .seg.nrrd."""

import io
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from stochseg.core.geometry import Geometry, short_unit, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats import raw
from stochseg.files.formats.axes import axis_named, oriented_image_of, usual_unit
from stochseg.files.formats.limits import AGAIN, check_fits
from stochseg.files.formats.values import without_transparent

Header = dict[str, Any]

_SPACE_KINDS = "domain", "space"
_PACKED = "gzip", "gz", "bzip2", "bz2"
_TO_LPS = {"ras": (-1, -1, 1), "right-anterior": (-1, -1, 1), "las": (1, -1, 1), "left-anterior": (1, -1, 1)}


def read(path: Path, labels: bool, lazy: bool) -> Image:
    header, sources, start = _header(path)
    axes, is_segmentation = _axes(header), "Segment0_ID" in header
    data = _pixels(header, sources, start, lazy and not is_segmentation)
    kinds = [kind.lower() for kind in header.get("kinds", ())][::-1]
    if is_segmentation and "C" in axes:
        data, axes = _merged(np.moveaxis(data, axes.index("C"), 0), header), axes.replace("C", "")
    elif "rgba-color" in kinds:
        colours, alpha = np.split(np.asarray(data), [3], kinds.index("rgba-color"))
        data = without_transparent(colours, alpha, labels)
    affine, unit = _placement(header, axes_from_x=_axes(header)[::-1])
    notes = {"may_be_cropped": True} if is_segmentation else {}
    if "space directions" not in header:
        notes["is_unoriented"] = True
    return oriented_image_of(data, axes, affine, unit, "nrrd", **notes)


def files(path: Path) -> list[Path]:
    return [path, *_header(path)[1]]


def _header(path: Path) -> tuple[Header, list[Path], int]:
    """The fields, the files that hold the pixels, and the byte at which the header leaves off in them."""
    with path.open("rb") as file:
        lines = [line.decode("utf-8", "surrogateescape") for line in takewhile(bytes.strip, iter(file.readline, b""))]
        start = file.tell()
    end = next((n + 1 for n, line in enumerate(lines) if re.match("data ?file: *LIST", line)), len(lines))
    header = nrrd.read_header(lines[:end])  # as text, since pynrrd would drop the µ of µm
    if missing := [field for field in ("type", "dimension", "sizes", "encoding") if field not in header]:
        raise ValueError(f"its header has no {missing[0]}; {AGAIN}")
    if entry := header.get("data file", header.get("datafile")):
        return header, raw.sources_named(path, entry, lines[end:]), 0
    return header, [path], start


def _pixels(header: Header, sources: list[Path], start: int, lazy: bool) -> Any:
    shape, encoding = [int(length) for length in header["sizes"][::-1]], header["encoding"].lower()
    layout = {field: header[field] for field in ("type", "dimension", "sizes", "encoding", "endian") if field in header}
    # pynrrd would unpack a stream of any length, so it only names the type here, by reading no pixels.
    empty = {"endian": "little"} | layout | {"dimension": 1, "sizes": np.zeros(1, int), "encoding": "raw"}
    dtype = nrrd.read_data(empty, io.BytesIO()).dtype
    skip = header.get("byte skip") or header.get("byteskip", 0)
    with sources[0].open("rb") as file:
        file.seek(start)
        for _ in range(header.get("line skip") or header.get("lineskip", 0)):
            if not file.readline():
                break
        start = file.tell()
        if encoding in ("ascii", "text", "txt") and len(sources) == 1:
            check_fits(shape, dtype)
            return nrrd.read_data(layout | {"encoding": "text"}, file, index_order="C")
    if encoding not in ("raw", *_PACKED) or (skip and encoding in _PACKED):
        raise ValueError(f"its pixels are stored as {encoding[:20]} in a form that is not read; save it as raw or gzip")
    if dtype.itemsize > 1 and "endian" not in header:
        raise ValueError(f"its header does not give the order of its bytes; {AGAIN}")
    return raw.pixels(sources, -1 if skip < 0 else start + skip, shape, dtype, encoding in _PACKED, lazy)


def _axes(header: Header) -> str:
    """A letter for each of the array's axes. An axis is space if it has a direction, or else by its kind or label."""
    ndim = len(header["sizes"])
    kinds = [kind.lower() for kind in header.get("kinds", ["???"] * ndim)]
    names = [axis_named(label) for label in header.get("labels", [""] * ndim)]
    is_sequence = any(re.fullmatch(r"axis \d index type", field) for field in header)
    steps = [np.array(step, float) for step in header.get("space directions", [1.0] * ndim)]
    space, letters = iter("XYZT"), ""
    for kind, name, step in zip(kinds, names, steps, strict=True):
        if kind == "time" or name == "T" or (kind == "list" and is_sequence):
            letters += "T"
        elif name == "C" or kind not in (*_SPACE_KINDS, "???", "none"):
            letters += "C"
        elif np.isfinite(step).all():
            letters += next(space, "T")
        else:  # values of one pixel lie side by side
            letters += "T" if letters else "C"
    if "Y" not in letters:
        raise ValueError(f"it has {letters.count('X')} spatial axes; save it with two or three")
    return letters[::-1]


def _placement(header: Header, axes_from_x: str) -> tuple[np.ndarray, str | None]:
    places, affine = [axes_from_x.index(axis) for axis in "XYZ" if axis in axes_from_x], np.eye(4)
    if "space directions" in header:
        steps = np.array([header["space directions"][place][:3] for place in places], float).T
        affine[: len(steps), : len(places)] = steps
        affine[: len(steps), 3] = np.nan_to_num(header.get("space origin", np.zeros(len(steps)))[:3])
        units = header.get("space units", [])[:3]
    else:
        sides = np.nan_to_num(header.get("spacings", np.ones(len(axes_from_x))), nan=1)[places]
        affine[: len(places), : len(places)] = np.diag(sides)
        units = [header["units"][place] for place in places] if "units" in header else []
    units = [short_unit(each) for each in units]
    unit = units[0] if any(units) else short_unit(header["unit"]) if "unit" in header else usual_unit(affine)
    affine[: len(units)] *= np.reshape([unit_ratio(each, unit) for each in units], (-1, 1))
    space = header.get("space", "").lower()
    affine[:3] *= np.reshape(next((to for name, to in _TO_LPS.items() if space.startswith(name)), (1, 1, 1)), (3, 1))
    if len(places) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return affine, unit


def _merged(layers: np.ndarray, header: Header) -> np.ndarray:
    """Slicer's segments, numbered from 1 as they are listed. Old files give each a layer of its own."""
    if (overlap := np.count_nonzero(np.count_nonzero(layers, axis=0) > 1)) > 0:
        raise ValueError(f"its segments overlap in {overlap} voxels; export them from Slicer as one label map")
    listed = sum(bool(re.fullmatch(r"Segment\d+_Layer", field)) for field in header)
    segments = range(listed or len(layers))
    labels = np.zeros(layers.shape[1:], np.min_scalar_type(len(segments)))
    for number in segments:
        layer = layers[int(header.get(f"Segment{number}_Layer", number))]
        value = header.get(f"Segment{number}_LabelValue")
        labels[layer != 0 if value is None else layer == int(value)] = number + 1
    return labels


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    from imagecodecs import gzip_encode

    data, steps, origin = raw.as_written(data, spacing, geometry)
    ndim, channels = len(steps), data.ndim - len(steps)
    header: Header = {"space": "left-posterior-superior"} if ndim == 3 else {"space dimension": ndim}
    header["kinds"] = ["vector"] * channels + ["domain"] * ndim
    header["space directions"] = np.vstack([np.full((channels, ndim), np.nan), steps.T])
    header |= {"space origin": origin, "encoding": "raw"}
    if unit := short_unit(unit):
        header["space units"] = [re.sub(r"[^\w/ ]", "_", unit, flags=re.ASCII)] * ndim
    else:
        header["unit"] = "pixel"
    # pynrrd packs slowly, so it gets only one pixel. Its comments hold the time, so equal results would differ.
    nrrd.write(buffer := io.BytesIO(), data[(slice(1),) * data.ndim], header, index_order="C")
    text = re.sub(r"(?m)^#.*\n", "", buffer.getvalue()[: -data.itemsize].decode())
    text = re.sub(r"(?m)^sizes: .*", "sizes: " + " ".join(map(str, data.shape[::-1])), text)
    pixels: Any = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    path.write_bytes(text.replace("encoding: raw", "encoding: gzip").encode() + gzip_encode(pixels, level=1))
