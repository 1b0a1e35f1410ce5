"""The file formats: a module for each, and one line in `FORMATS`.

A module has `read(path, labels, lazy) -> Image`, and, if results are written in its format,
`write(path, data, spacing, unit, geometry)`. It is imported, with its library, when first needed.
"""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from stochseg.core.geometry import Geometry


class Format(NamedTuple):
    name: str  # that of its module
    suffixes: tuple[str, ...]
    magic: bytes  # a pattern for its first bytes
    written: str | None = None  # the suffix of results

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")


# DICOM comes first, since its preamble may be a TIFF header.
FORMATS = {
    each.name: each
    for each in (
        Format("dicom", (".dcm", ".dicom", ".ima"), rb".{128}DICM|\x08\0[\0\x05\x08]\0(CS|UL|.\0\0\0)"),
        Format("pictures", (".png", ".jpg", ".jpeg", ".bmp"), rb"\x89PNG|\xff\xd8\xff|BM.{12}.\0\0\0"),
        Format("tiff", (".tif", ".tiff", ".btf", ".tf8", ".lsm"), rb"II[*+]\0|MM\0[*+]", ".tif"),
        Format("nifti", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0|\x1f\x8b", ".nii.gz"),
        Format("nrrd", (".nrrd", ".nhdr"), rb"NRRD000", ".nrrd"),
        Format("metaimage", (".mha", ".mhd"), rb"([ -~\t\r]*\n)*NDims\s*=", ".mha"),
        Format("npy", (".npy",), rb"\x93NUMPY"),
        Format("hdf5", (".h5", ".hdf5"), rb"\x89HDF"),
    )
}
SUFFIXES = tuple(suffix for each in FORMATS.values() for suffix in each.suffixes)
WRITTEN_SUFFIXES = tuple(each.written for each in FORMATS.values() if each.written)


def format_in(path: Path) -> Format | None:
    """What a file holds, whatever its name says."""
    with path.open("rb") as file:
        start = file.read(1024)
    return next((each for each in FORMATS.values() if re.match(each.magic, start, re.DOTALL)), None)


def format_named(path: Path) -> Format | None:
    return next((each for each in FORMATS.values() if path.name.lower().endswith(each.suffixes)), None)


def write_image(
    stem: Path, data: np.ndarray, spacing: Sequence[float], unit: str | None, geometry: Geometry | None
) -> Path:
    """Write (*spatial) or (channels, *spatial) data so that it lies on the image that `geometry` came from.

    Returns `stem` with the suffix of that image's format, or of TIFF.
    """
    geometry = geometry or Geometry("tiff")
    chosen = FORMATS[geometry.format]
    path = stem.with_name(f"{stem.name}{chosen.written}")
    chosen.module.write(path, _portable(np.asarray(data)), tuple(map(float, spacing)), unit, geometry)
    return path


def _portable(data: np.ndarray) -> np.ndarray:
    """Viewers do not all take booleans or 64 bits."""
    if data.dtype.kind == "f":
        return data.astype(np.float32, copy=False)
    if data.dtype in (np.uint8, np.uint16, np.int16):
        return data
    low, high = int(data.min()), int(data.max())
    return data.astype(np.min_scalar_type(high if low >= 0 else min(low, -high - 1, -129)), copy=False)
