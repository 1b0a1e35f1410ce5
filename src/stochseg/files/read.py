"""`read`: one entry for every file format, and for each image of a file that holds several."""

import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.geometry import origin_of
from stochseg.core.image import Image
from stochseg.files.formats import FORMATS, SUFFIXES, folders, format_in, format_named, ome_zarr
from stochseg.files.formats.axes import Reader, Readers, image_of, viewable
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import AGAIN
from stochseg.files.formats.stacks import stacked


def read(path: str | PathLike[str], *, labels: bool = False, lazy: bool = False) -> Image:
    """Open an image, keeping its values, axes, spacing, unit and orientation. Transparent pixels are masked.

    Parameters
    ----------
    path : str or Path
        PNG, JPEG, BMP, TIFF (also ImageJ and OME), CZI, ND2, LIF, Imaris, MRC, DM3, DM4, TXRM, NIfTI, MGZ, NRRD,
        MetaImage, DICOM, .npy, HDF5, MATLAB 7.3, Zarr or OME-Zarr, or a folder that holds a DICOM series or one file
        for each slice. The content decides the format, not the suffix. One of several images in a file is named as
        `file.h5/raw` or `file.lif/name`.
    labels : bool
        The file is a mask, seeds or labels, with one number a pixel. The stored numbers are then kept as they are,
        whatever palette shows them.
    lazy : bool
        Leave the pixels on disk where the format allows it: `data` then loads only what is sliced from it. Zarr is
        always opened so.
    """
    path = Path(path)
    file, name = located(path)
    with reading(path):
        with _images_in(file) as readers:
            image = _chosen(readers, name, file)(labels, lazy)
        if image.data.dtype.kind not in "biuf" or image.data.ndim < 2 or 0 in image.data.shape:
            raise ValueError(
                f"it holds {image.data.dtype} values of shape {image.data.shape}; save real numbers on two or more axes"
            )
        return _one_channel(image) if labels and image.channel_axis is not None else image


def located(path: Path) -> tuple[Path, str]:
    """The file or folder that is on disk, and the name of an image inside it, which is "" for most paths."""
    if not path.exists():
        nearest = next((each for each in path.parents if each.exists()), None)
        is_named = nearest and not format_named(path)  # a missing file is not the name of a series
        if nearest and (nearest.is_file() or (is_named and nearest.name and is_image(nearest))):
            return nearest, path.relative_to(nearest).as_posix()
    return path, ""


def images_of(path: Path) -> list[Path]:
    """A path for each image that `path` stands for, such as file.h5/raw. It stays as it is if it stands for one.

    So does a file that cannot be read, of which `read` tells the cause.
    """
    file, name = located(path)
    with suppress(ValueError), reading(path), _images_in(file) as readers:
        if len(names := _under(readers, name)) > 1:
            return [file / each for each in names]
    return [path]


def files_of(path: Path) -> list[Path]:
    """The files that hold an image: a header's raw pixels too, all of an OME set, or everything in a folder."""
    file = located(path)[0]
    if file.is_dir():
        return sorted(
            each for each in (file.rglob("*") if ome_zarr.is_zarr(file) else file.iterdir()) if each.is_file()
        )
    with suppress(ValueError), reading(path):
        header, module = _format_of(file)
        return list(dict.fromkeys([file, *(module.files(header) if hasattr(module, "files") else ())]))
    return [file]


def is_image(path: Path) -> bool:
    """Whether a folder's entry is an image of its own, and no sidecar. Zarr and a DICOM series are such folders."""
    if path.is_dir() and not path.name.startswith("."):
        return ome_zarr.is_zarr(path) or folders.holds_dicom(path)
    return folders.is_image_file(path)


def stem(path: Path) -> str:
    """An image's name without its suffixes, such as .nii.gz or .ome.tif. That of file.h5/raw is file_raw."""
    file, name = located(path) if len(path.parts) > 1 else (path, "")
    suffixes = "|".join(map(re.escape, (*SUFFIXES, ".zarr", ".img")))
    bare = re.sub(rf"(?<=.)(\.ome|\.seg)?({suffixes})$", "", file.absolute().name, flags=re.IGNORECASE)
    return "_".join([bare, *name.split("/")]) if name else bare


@contextmanager
def _images_in(path: Path) -> Iterator[Readers]:
    found: AbstractContextManager[Any]
    if path.is_file():
        path, module = _format_of(path)
        found = module.images(path) if hasattr(module, "images") else nullcontext({"": partial(module.read, path)})
    elif not path.is_dir():
        raise ValueError("it does not exist; check its name and folder")
    elif ome_zarr.is_zarr(path):
        found = ome_zarr.images(path)
    elif series := folders.dicom_series(path):
        if len(others := set(folders.images_in(path)) - set(series)) > len(series):  # fewer are previews
            raise ValueError(f"it holds {len(others)} other images beside DICOM; give each kind a folder of its own")
        found = FORMATS["dicom"].module.series_in(series)
    else:
        found = nullcontext({"": partial(_read_slices, path)})
    with found as readers:
        yield readers


def _format_of(path: Path) -> tuple[Path, Any]:
    """The file that has the header, and its format's module."""
    if not path.stat().st_size:
        raise ValueError(f"it is empty; {AGAIN}")
    for end in ("hdr", "hdr.gz", "HDR") if (pair := re.fullmatch(r"(?i)(.+\.)img(\.gz)?", path.name)) else ():
        if pair and (header := path.with_name(pair[1] + end)).is_file():
            return header, FORMATS["nifti"].module
    if found := format_in(path):
        return path, found.module
    with path.open("rb") as file:
        start = file.read(12)
    if start.startswith(b"MATLAB 5"):
        raise ValueError("it is in MATLAB's older format; save it with the option -v7.3")
    if format_named(path):
        raise ValueError(f"it starts with {start!r}, as no {path.suffix} image does; {AGAIN}")
    raise ValueError("it is of an unknown type; save it as OME-TIFF, or convert it to that with Fiji's Bio-Formats")


def _under(readers: Readers, name: str) -> list[str]:
    if name and name in readers:
        return [name]
    return [each for each in readers if each and (not name or each.startswith(f"{name}/"))]


def _chosen(readers: Readers, name: str, file: Path) -> Reader:
    if len(names := [name] if name in readers else _under(readers, name)) == 1:
        return readers[names[0]]
    if not readers:
        raise ValueError("it holds no image; save an array of numbers with two or more axes")
    if not (shown := names or _under(readers, "")):
        raise ValueError(f"{file.name} holds one image, which has no name; leave out /{name}")
    listed = ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)
    cause = f"it holds {len(names)} images: {listed}" if names else f"there is no image of that name, but {listed}"
    raise ValueError(f"{cause}; name one as {file.name}/{shown[0]}")


def _read_slices(folder: Path, labels: bool, lazy: bool) -> Image:
    if not (paths := folders.images_in(folder)):
        raise ValueError("it is a folder with no images in it; name an image, or the folder that holds the slices")
    whole = {each.resolve() for each in files_of(paths[0])}
    if all(each.resolve() in whole or each.suffix == ".ome" for each in paths):  # one image, or an OME set
        return read(paths[0], labels=labels, lazy=lazy)
    paths, strays = folders.slices_among(paths)
    first = read(paths[0], labels=labels, lazy=lazy)
    if len(paths) == 1:
        return first
    axis, space = folders.axis_of(paths), "ZYX"[-len(first.spatial_shape) :]
    if first.time_axis is not None or (len(space) > 2 and (axis == "Z" or (first.geometry and first.geometry.affine))):
        raise ValueError(f"{paths[0].name} has shape {first.data.shape}, so it is no slice; name one file instead")
    for other in strays:
        if read(other, lazy=True).spatial_shape == first.spatial_shape:
            raise ValueError(
                f"{other.name} is as large as a slice, but is not named like {paths[0].name}; rename or move it"
            )
        warnings.warn(f"{other} is left out, since its name and size are not those of the slices", stacklevel=3)
    shape, dtype = first.data.shape, first.data.dtype
    planes = [partial(_slice, path.absolute(), labels, paths[0].name, shape, dtype) for path in paths]
    sides = dict(zip(space, first.spacing or (), strict=False))
    origin = dict(zip(space, origin_of(first.geometry, len(space)), strict=True))
    axes = f"{axis}{space}C"[: len(shape) + 1]
    return image_of(stacked(planes, shape, dtype, lazy), axes, sides, first.unit, origin)


def _slice(path: Path, labels: bool, first: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    data = np.asanyarray(read(path, labels=labels).data)
    if data.shape != shape or data.dtype.name != dtype.name:
        raise ValueError(
            f"{path.name} is {data.shape} {data.dtype.name} but {first} is {shape} {dtype.name}; "
            "keep only the slices of one volume in the folder"
        )
    return data.astype(dtype, copy=False)


def _one_channel(image: Image) -> Image:
    data = viewable(image.data)
    if (data != data[..., :1]).any():
        raise ValueError("it is in colour, so it has no single number for a pixel; save it as grayscale or indexed")
    return replace(image, data=data[..., 0], channel_axis=None)
