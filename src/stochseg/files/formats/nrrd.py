"""NRRD, also with a detached header and as 3D Slicer's .seg.nrrd."""

import bz2
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np

from stochseg.core.geometry import Geometry, short_unit
from stochseg.core.image import Image
from stochseg.files.formats import itk
from stochseg.files.formats.limits import bytes_of, check_fits, check_whole

_IO = "NrrdImageIO"


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with path.open("rb") as file:
        text = b"".join(iter(lambda: file.readline().replace(b"\r", b"").lstrip(b"\n"), b""))
        start = file.tell()
    fields = dict(re.findall(r"^([a-z ]+): (.*)", text.decode("utf-8", "surrogateescape"), re.MULTILINE))
    name = fields.get("data file", fields.get("datafile"))
    source, start = (path.parent / name.strip(), 0) if name else (path, start)
    kinds = fields.get("kinds", "").lower().split()
    if (is_bzip2 := fields.get("encoding") in ("bz2", "bzip2")) or "time" in kinds:
        return _read_rewritten(text, source, start, is_bzip2)
    header = itk.header_of(path, _IO)
    is_plain = fields["encoding"] == "raw" and source.is_file() and not any("skip" in field for field in fields)
    if lazy and is_plain and (header.shape[-1] == 1 or kinds[:1] not in (["domain"], ["space"])):
        check_whole(source.stat().st_size, start + bytes_of(header.shape, header.dtype))
        dtype = header.dtype.newbyteorder(">" if fields.get("endian") == "big" else "<")
        data: np.ndarray = np.memmap(source, dtype, "r", start, header.shape)
    else:
        check_fits(header.shape, header.dtype, "save it without compression and open it with lazy=True")
        data = itk.pixels_of(path, _IO).reshape(header.shape)
    axes, is_segmentation = header.axes, "Segment0_ID" in header.tags
    if is_segmentation and data.shape[-1] > 1:
        data = _flattened(data)
    elif "rgba-color" in kinds:
        data = data[..., :3]
    elif any(re.fullmatch(r"axis \d index type", tag) for tag in header.tags):
        axes = axes.replace("C", "T")  # ITK takes a sequence of Slicer's for channels
    units = re.findall(r'"([^"]+)"', fields.get("space units", fields.get("units", "")))
    unit = short_unit(units[0] if units else header.tags.get("unit", "mm"))
    return itk.placed(data, axes, header.affine, unit, "nrrd", **({"may_be_cropped": True} if is_segmentation else {}))


def _read_rewritten(header: bytes, source: Path, start: int, is_bzip2: bool) -> Image:
    """ITK knows neither bzip2 nor an axis of time, so it gets a copy with plain pixels and a sequence."""
    header = re.sub(rb"(?m)^data ?file: .*\n", b"", re.sub(rb"(?m)^encoding: bz.*", b"encoding: raw", header))
    header = re.sub(rb"(?mi)^(kinds: .*)time(.*)", rb"\1list\2\naxis 0 index type:=numeric", header)
    with tempfile.TemporaryDirectory() as folder, source.open("rb") as pixels:
        copy = Path(folder, "copy.nrrd")
        pixels.seek(start)
        with copy.open("wb") as file:
            file.write(header + b"\n")
            shutil.copyfileobj(bz2.BZ2File(pixels) if is_bzip2 else pixels, file)
        return read(copy, labels=False, lazy=False)


def _flattened(layers: np.ndarray) -> np.ndarray:
    """Slicer numbers the segments of each layer from 1. Here they are numbered on through the layers."""
    if (overlap := np.count_nonzero(np.count_nonzero(layers, axis=-1) > 1)) > 0:
        raise ValueError(f"its segments overlap in {overlap} voxels; export them from Slicer as one label map")
    counts = layers.reshape(-1, layers.shape[-1]).max(0)
    before = (counts.cumsum() - counts).astype(np.min_scalar_type(counts.sum()))
    return np.where(layers, layers + before, 0).max(-1, keepdims=True)


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    itk.write(path, data, spacing, geometry, {} if unit == "mm" else {"unit": unit or "pixel"})
