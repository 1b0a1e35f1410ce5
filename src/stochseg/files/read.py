"""`read`: one entry for every file format."""

import re
import warnings
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from stochseg.core.geometry import origin_of
from stochseg.core.image import Image
from stochseg.files.formats import FORMATS, SUFFIXES, folders, format_in, format_named, ome_zarr
from stochseg.files.formats.axes import image_of, viewable
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import AGAIN
from stochseg.files.formats.stacks import stacked
from stochseg.files.overlay import laid_on


def read(path: str | PathLike[str], *, labels: bool = False, lazy: bool = False) -> Image:
    """Open an image, keeping its bit depth, axes, spacing, unit and orientation. Transparency is dropped.

    Parameters
    ----------
    path : str or Path
        PNG, JPEG, BMP, TIFF (also ImageJ and OME), NIfTI, NRRD, MetaImage, DICOM, .npy, HDF5, Zarr or OME-Zarr, or a
        folder that holds a DICOM series or one file for each slice. The content decides the format, not the suffix.
    labels : bool
        The file is a mask, seeds or labels, with one number a pixel. A palette's indices are then kept as they are.
    lazy : bool
        Leave the pixels on disk where the format allows it: `data` then loads only what is sliced from it. Zarr is
        always opened so.
    """
    path = Path(path)
    with reading(path):
        if not path.exists():
            raise ValueError("it does not exist; check its name and folder")
        image = _read_folder(path, labels, lazy) if path.is_dir() else _read_file(path, labels, lazy)
        if image.data.dtype.kind not in "biuf" or image.data.ndim < 2 or 0 in image.data.shape:
            raise ValueError(
                f"it holds {image.data.dtype} values of shape {image.data.shape}; save real numbers on two or more axes"
            )
        return _one_channel(image) if labels and image.channel_axis is not None else image


def read_onto(path: str | PathLike[str], image: Image, role: str, time: tuple[int, int] | None = None) -> np.ndarray:
    """Read the mask, seeds or init (the `role`) of `image`, in its order of axes. Another geometry is refused.

    For a time point, `time` is its number and how many there are. A file with as many gives its own.
    """
    layers = (layer := read(path, labels=True, lazy=time is not None)).frames()
    if time and len(layers) == time[1]:
        layer = layers[time[0]]
    return laid_on(layer, image, f"the {role} {path}", is_mask=role == "mask", file=Path(path))


def is_image(path: Path) -> bool:
    """Whether a folder's entry is an image of its own, and no sidecar. Zarr and a DICOM series are such folders."""
    if path.is_dir() and not path.name.startswith("."):
        return ome_zarr.is_zarr(path) or folders.holds_dicom(path)
    return folders.is_image_file(path)


def stem(path: Path) -> str:
    """An image's name without its suffixes, such as .nii.gz or .ome.tif."""
    suffixes = "|".join(map(re.escape, (*SUFFIXES, ".zarr")))
    return re.sub(rf"(?<=.)(\.ome|\.seg)?({suffixes})$", "", path.absolute().name, flags=re.IGNORECASE)


def _read_file(path: Path, labels: bool, lazy: bool) -> Image:
    if not path.stat().st_size:
        raise ValueError(f"it is empty; {AGAIN}")
    if found := format_in(path):
        return found.module.read(path, labels, lazy)
    if format_named(path):
        with path.open("rb") as file:
            raise ValueError(f"it starts with {file.read(12)!r}, as no {path.suffix} image does; {AGAIN}")
    raise ValueError(f"it is of an unknown type; save it as one of {', '.join(SUFFIXES)}")


def _read_folder(folder: Path, labels: bool, lazy: bool) -> Image:
    if ome_zarr.is_zarr(folder):
        return ome_zarr.read(folder)
    paths = folders.images_in(folder)
    if series := folders.dicom_series(folder):
        if len(others := set(paths) - set(series)) > len(series):  # fewer are previews
            raise ValueError(f"it holds {len(others)} other images beside DICOM; give each kind a folder of its own")
        return FORMATS["dicom"].module.read_series(series, lazy)
    if not paths:
        raise ValueError("it is a folder with no images in it; name an image, or the folder that holds the slices")
    paths, strays = folders.slices_among(paths)
    first = read(paths[0], labels=labels, lazy=lazy)
    if len(paths) == 1:
        return first
    if len(first.spatial_shape) > 2 or first.time_axis is not None:
        raise ValueError(f"{paths[0].name} has shape {first.data.shape}, so it is no slice; name one file instead")
    for other in strays:
        if read(other, lazy=True).spatial_shape == first.spatial_shape:
            raise ValueError(
                f"{other.name} is as large as a slice, but is not named like {paths[0].name}; rename or move it"
            )
        warnings.warn(f"{other} is left out, since its name and size are not those of the slices", stacklevel=3)
    data = stacked(partial(_slice, labels), paths, first.data.shape, first.data.dtype, lazy)
    sides = first.spacing and {"Z": first.spacing[1], "Y": first.spacing[0], "X": first.spacing[1]}
    if sides:
        warnings.warn(
            f"the slices in {folder} do not say how far apart they are, so voxels are taken for cubes of "
            f"{sides['Z']:.6g} {first.unit or 'units'}; if they are not, give spacing",
            stacklevel=3,
        )
    origin = dict(zip("YX", origin_of(first.geometry, 2), strict=True))
    return image_of(data, "ZYXC"[: data.ndim], sides or None, first.unit, origin)


def _slice(labels: bool, path: Path) -> np.ndarray:
    return np.asarray(read(path, labels=labels).data)


def _one_channel(image: Image) -> Image:
    data = viewable(image.data)
    if (data != data[..., :1]).any():
        raise ValueError("it is in colour, so it has no single number for a pixel; save it as grayscale or indexed")
    return replace(image, data=data[..., 0], channel_axis=None)
