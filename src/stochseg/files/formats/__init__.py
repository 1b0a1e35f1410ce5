"""The file formats: a module for each, and one line in `FORMATS`.

A module is imported, with its library, when first needed. It has

- `read(path, labels, lazy) -> Image`, or, if a file may hold several images, `images(path)`: a context that gives a
  reader `(labels, lazy) -> Image` for each name. The name "" is for the image that the file stands for by itself;
- `files(path)`, if an image may be spread over several;
- `write(path, data, spacing, unit, geometry)`, if results are written in its format.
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
        Format(
            "tiff",
            (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".svs", ".qptiff", ".companion.ome"),
            rb"II[*+]\0|MM\0[*+]|(\xef\xbb\xbf)?<.*?\bOME ",
            ".tif",
        ),
        Format("nrrd", (".nrrd", ".nhdr"), rb"NRRD000", ".nrrd"),
        Format("metaimage", (".mha", ".mhd"), rb"([ -~\t\r]*\n)*NDims\s*=", ".mha"),
        Format("npy", (".npy",), rb"\x93NUMPY"),
        Format("hdf5", (".h5", ".hdf5", ".hdf", ".nxs", ".ims", ".mat"), rb"(.{512})?\x89HDF"),
        Format("czi", (".czi",), rb"ZISRAWFILE"),
        Format("nd2", (".nd2",), rb"\xda\xce\xbe\x0a"),
        Format("lif", (".lif", ".lof"), rb"\x70\0\0\0.{4}\x2a"),
        Format("txrm", (".txrm", ".txm", ".xrm"), rb"\xd0\xcf\x11\xe0"),
        Format("dm", (".dm3", ".dm4"), rb"\0\0\0(\x03.{4}|\x04.{8})\0\0\0[\0\x01]{3}\0\0\0"),
        Format(
            "mrc",
            (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali"),
            rb".{208}MAP[ \0]|.{64}\x01\0\0\0\x02\0\0\0\x03\0\0\0",
        ),
        Format(
            "nifti",
            (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".mgz", ".mgh"),
            rb"\x5c\x01\0\0|\0\0\x01\x5c|.{4}n[+i]2\0|\x1f\x8b|\0\0\0\x01\0\0",
            ".nii.gz",
        ),
    )
}
SUFFIXES = tuple(suffix for each in FORMATS.values() for suffix in each.suffixes)
# Other programs give these to files that hold no image, so in a folder the content must agree.
SHARED_SUFFIXES = (".hdr", ".map", ".rec", ".st", ".ali", ".mat", ".hdf")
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
