"""MetaImage: .mha, and .mhd with its pixels in other files. SimpleITK reads the header, and writes results."""

import math
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.core.image import Image
from stochseg.core.installation import lacking
from stochseg.files.formats import raw
from stochseg.files.formats.axes import oriented_image_of, usual_unit
from stochseg.files.formats.limits import AGAIN, check_fits

try:
    import SimpleITK
except ModuleNotFoundError as error:
    raise ValueError(f"MetaImage needs {lacking('itk')}") from error

_STDERR = threading.Lock()
_SHAPE_AND_PLACE = (
    *("NDims", "DimSize", "ElementType", "ElementNumberOfChannels", "ElementSpacing", "ElementSize"),
    *("Offset", "Position", "Origin", "TransformMatrix", "Orientation", "Rotation"),
)


def read(path: Path, labels: bool, lazy: bool) -> Image:
    fields, sources, start = _fields(path)
    shape, dtype, affine = _described(fields)
    start = int(fields.get("HeaderSize", 0)) or start
    if "BinaryData" in fields and not _is_set(fields, "BinaryData"):
        data = _text_pixels(sources, max(start, 0), shape, dtype)
    else:
        is_big = _is_set(fields, "BinaryDataByteOrderMSB") or _is_set(fields, "ElementByteOrderMSB")
        dtype = dtype.newbyteorder(">" if is_big else "<")
        data = raw.pixels(sources, start, shape, dtype, _is_set(fields, "CompressedData"), lazy)
    unit = usual_unit(affine) if fields.keys() & {"ElementSpacing", "ElementSize"} else None
    return oriented_image_of(data, "TZYXC"[-len(shape) :], affine, unit, "metaimage")


def files(path: Path) -> list[Path]:
    return [path, *_fields(path)[1]]


def _fields(path: Path) -> tuple[dict[str, str], list[Path], int]:
    """The header, the files that hold the pixels, and where they start in them."""
    fields = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            if not (line := file.readline()):
                raise ValueError(f"its header is cut short; {AGAIN}")
            key, _, value = line.decode("utf-8", "surrogateescape").partition("=")
            fields[key.strip()] = value.strip()
        if (name := fields["ElementDataFile"]).upper() == "LOCAL":
            return fields, [path], file.tell()
        return fields, raw.sources_named(path, name, os.fsdecode(file.read()).splitlines()), 0


def _text_pixels(sources: list[Path], start: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    check_fits(shape, float, "save it with BinaryData = True")
    numbers = np.concatenate([np.fromstring(source.read_bytes()[start:], sep=" ") for source in sources])
    if numbers.size != math.prod(shape):
        raise ValueError(f"it holds {numbers.size:,} values, and its header calls for {math.prod(shape):,}; {AGAIN}")
    return numbers.astype(dtype).reshape(shape)


def _is_set(fields: dict[str, str], key: str) -> bool:
    return fields.get(key, "").startswith(("T", "t", "1"))


def _described(fields: dict[str, str]) -> tuple[tuple[int, ...], np.dtype, np.ndarray]:
    """The shape with the channels last, the type, and the affine from (x, y, z) indices to LPS.

    ITK gets a copy with only the fields for these: a long line can overrun its buffers, and it would follow any path.
    """
    kept = {key: fields[key] for key in _SHAPE_AND_PLACE if key in fields}
    if kept.get("NDims") not in ("2", "3", "4"):
        raise ValueError("it does not have 2 to 4 axes; save it with two or three, and one more for time")
    if odd := [
        key for key, value in kept.items() if not re.fullmatch(r"([-+.\w]{1,40}(\s+|$)){1,16}", value, re.ASCII)
    ]:
        raise ValueError(f"its header's {odd[0]} makes no sense; mend it, or {AGAIN}")
    with _scratch_file() as copy:
        copy.write_text("".join(f"{key} = {value}\n" for key, value in (kept | {"ElementDataFile": "LOCAL"}).items()))
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO("MetaImageIO")
        reader.SetFileName(str(copy))
        try:
            reader.ReadImageInformation()
        except RuntimeError as error:
            raise ValueError(f"its header gives no size or type of pixel that is known; {AGAIN}") from error
    ndim, affine = reader.GetDimension(), np.eye(4)
    space = min(ndim, 3)
    affine[:space, :space] = (np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing())[:space, :space]
    affine[:space, 3] = reader.GetOrigin()[:space]
    dtype = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
    return (*reader.GetSize()[::-1], reader.GetNumberOfComponents()), dtype, affine


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    data, steps, origin = raw.as_written(data, spacing, geometry)
    image = SimpleITK.GetImageFromArray(data, isVector=data.ndim > len(steps))
    sides = np.linalg.norm(steps, axis=0)
    image.SetSpacing(sides.tolist())
    image.SetDirection((steps / sides).ravel().tolist())
    image.SetOrigin(origin.tolist())
    with _scratch_file() as copy:
        SimpleITK.WriteImage(image, str(copy), useCompression=True, compressionLevel=1)
        path.write_bytes(copy.read_bytes())


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """A file for ITK, which aborts the process on a name that is not UTF-8, and prints from C++ past `sys.stderr`."""
    with _STDERR, tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("wb") as sink:
        stderr = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield Path(folder, "image.mha")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
