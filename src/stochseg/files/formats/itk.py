"""What NRRD, MetaImage and DICOM share: SimpleITK, and its (z, y, x) arrays in LPS coordinates."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.geometry import LPS, Geometry, sides_of, to_world
from stochseg.core.image import Image
from stochseg.core.installation import lacking
from stochseg.files.formats.axes import arranged

try:
    import SimpleITK
except ModuleNotFoundError as error:
    raise ValueError(f"NRRD, MetaImage and DICOM need {lacking('itk')}") from error

_STDERR = threading.Lock()
_UNDECODED = re.compile("[\udc80-\udcff]")


class Header(NamedTuple):
    shape: tuple[int, ...]  # with the channels last, even if there is one
    dtype: np.dtype
    affine: np.ndarray  # 4 x 4, from (x, y, z) indices to LPS
    tags: dict[str, str]

    @property
    def axes(self) -> str:
        return "TZYXC"[-len(self.shape) :]


def header_of(path: Path, io: str) -> Header:
    with _reader(path, io) as reader:
        reader.ReadImageInformation()
        ndim = reader.GetDimension()
        if not 2 <= ndim <= 4:
            raise ValueError(f"it has {ndim} axes; save it with two or three, and one more for time")
        space, affine = min(ndim, 3), np.eye(4)
        affine[:space, :space] = (np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing())[:space, :space]
        affine[:space, 3] = reader.GetOrigin()[:space]
        dtype = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
        tags = {key: reader.GetMetaData(key).strip(" \0") for key in reader.GetMetaDataKeys()}
        return Header((*reader.GetSize()[::-1], reader.GetNumberOfComponents()), dtype, affine, tags)


def pixels_of(path: Path, io: str) -> np.ndarray:
    with _reader(path, io) as reader:
        return SimpleITK.GetArrayFromImage(reader.Execute())


def placed(data: Any, axes: str, affine: np.ndarray, unit: str | None, written: str, **notes: Any) -> Image:
    """An image from an array and the affine of its `Header`. `written` is the format of its results."""
    notes["dimension"] = 3 if "Z" in axes else 2
    data, axes = arranged(data, axes)
    order = [2, 1, 0] if "Z" in axes else [1, 0]
    spacing = sides_of(affine[:3, : len(order)])[order].tolist()
    columns = (LPS @ affine)[:, [*order, *range(len(order), 4)]]
    geometry = Geometry(written, columns.tolist(), {"spacing": spacing, **notes})
    return Image(data, tuple(spacing), unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], geometry: Geometry, tags: dict[str, str]) -> None:
    ndim, dimension = len(spacing), geometry.header["dimension"]
    has_channels = data.ndim > ndim
    data = np.moveaxis(data, 0, -1) if has_channels else data
    image = SimpleITK.GetImageFromArray(data[None] if dimension > ndim else data, isVector=has_channels)
    affine = to_world(geometry, spacing)[:dimension]
    steps = affine[:, [*reversed(range(ndim)), *range(ndim, dimension)]]
    sides = np.linalg.norm(steps, axis=0)
    image.SetSpacing(sides.tolist())
    image.SetDirection((steps / sides).ravel().tolist())
    image.SetOrigin(affine[:, 3].tolist())
    for key, value in tags.items():
        image.SetMetaData(key, value)
    with _one_line(lambda cause: OSError(f"{path} cannot be written: {cause}")), _in_utf8(path) as name:
        SimpleITK.WriteImage(image, name, useCompression=True, compressionLevel=1)


@contextmanager
def _reader(path: Path, io: str) -> Iterator[Any]:
    with _one_line(RuntimeError), _in_utf8(path) as name:
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO(io)
        reader.SetFileName(name)
        yield reader


@contextmanager
def _in_utf8(path: Path) -> Iterator[str]:
    """SimpleITK aborts the process on a path in another encoding, as old archives have. It gets a link instead."""
    if not _UNDECODED.search(str(path)):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, _UNDECODED.sub("_", path.name))
        if link.name == path.name:  # a detached header must find its pixels beside it
            link.symlink_to(path.absolute().parent)
            yield str(link / path.name)
        else:
            link.symlink_to(path.absolute())
            yield str(link)


@contextmanager
def _one_line(failure: Callable[[str], Exception]) -> Iterator[None]:
    """ITK prints from C++, past `sys.stderr`, and its errors are a trace whose last line is the cause."""
    with _STDERR, Path(os.devnull).open("wb") as sink:
        stderr = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            lines = [line for line in str(error).splitlines() if re.search("[a-z] [a-z]", line)]
            cause = re.sub(
                r".*(\(0x\w+\)|ERROR|\[nrrd\] \w+): ", "", [line for line in lines if "Reason:" not in line][-1]
            )
            raise failure(cause) from error
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
