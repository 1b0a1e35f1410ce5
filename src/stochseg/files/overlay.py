"""Reads a mask, marks or a prior, and lays it on its image exactly or not at all."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from stochseg.core.geometry import origin_of, unit_ratio
from stochseg.core.image import Image
from stochseg.files.probabilities import probability_planes, with_channels
from stochseg.files.read import read

_MOST_OFFSET = 0.1  # of any voxel, in voxels: more than headers round by, and less than any half-voxel slip
_SIDE_TOLERANCE = 2e-3  # pixel sizes are often typed with three digits


def read_onto(path: Path, image: Image, role: str, time: tuple[int, int] | None = None) -> np.ndarray:
    """Read the mask, seeds, init or prior (the `role`) of `image`, in its order of axes. Another geometry is refused.

    For a time point, `time` is its number and how many there are. A file with as many gives its own. A prior may be
    probabilities with a channel for each region, which then come first.
    """
    lay = partial(_laid_on, image=image, name=f"the {role} {path}", is_mask=role == "mask", file=path)
    if role == "prior":
        layer = _at_time(with_channels(read(path)), time)
        if (planes := probability_planes(layer)) is not None:
            maps = [lay(replace(layer, data=plane, channel_axis=None)) for plane in planes]
            return np.stack(maps) if len(maps) > 1 else maps[0]
    return lay(_at_time(read(path, labels=True, lazy=time is not None), time))


def _at_time(layer: Image, time: tuple[int, int] | None) -> Image:
    return frames[time[0]] if time and len(frames := layer.frames()) == time[1] else layer


def _laid_on(layer: Image, image: Image, name: str, is_mask: bool, file: Path) -> np.ndarray:
    """`layer`'s values on the pixels of `image`. A 2D mask is repeated for every slice."""
    if layer.time_axis is not None:
        raise ValueError(f"{name} has {len(layer.frames())} time points; give one for all, or as many as the image has")
    data, shape = np.asarray(layer.data), image.spatial_shape
    if image.geometry and data.shape[0] == shape[0] + image.geometry.header.get("data_bar", 0):
        data = data[: shape[0]]  # it was drawn on an SEM's picture with the bar of text
    if _is_oriented(layer) and _is_oriented(image) and data.ndim == len(shape):
        fits = _reoriented(data, layer, image)
    else:
        # NIfTI's arrays start with x and all others' end with it. A script may or may not have transposed between them.
        is_crossed = _is_nifti(layer) != _is_nifti(image)
        orders = (1, -1) if is_crossed and file.suffix.lower() != ".npy" else (1,)
        fits = [fit for order in orders for fit in _by_shape(data, order, layer, image, is_mask)]
    if not fits:
        raise ValueError(
            f"{name} has another geometry than the image: it is {_described(layer)}, and the image is "
            f"{_described(image)}; draw it on this image, or resample it"
        )
    if not np.array_equal(fits[0], fits[-1]):
        raise ValueError(
            f"{name} fits the image with its axes as (x, y, z) and as (z, y, x), and only one of the two is NIfTI; "
            "save it in the image's format, or as .npy in the order of ss.read(image).data"
        )
    return fits[0]


def _is_nifti(image: Image) -> bool:
    return image.geometry is not None and image.geometry.format == "nifti"


def _is_oriented(image: Image) -> bool:
    if image.geometry is None or image.geometry.affine is None or image.geometry.header.get("is_unoriented"):
        return False
    return not _is_nifti(image) or bool({"sform", "qform"} & image.geometry.header.keys())


def _affine(image: Image) -> np.ndarray:
    return np.array(image.geometry and image.geometry.affine)


def _reoriented(data: np.ndarray, layer: Image, image: Image) -> list[np.ndarray]:
    """The layer, if swapping and flipping its axes puts each of its voxels on one of the image."""
    shape, wanted = (np.array((*each.spatial_shape, 1)[:3]) for each in (layer, image))
    indices = (np.linalg.pinv(_affine(image)) @ _affine(layer))[:3]
    whole = indices.round()
    if data.ndim == 2:
        whole[:, 2] = 0, 0, 1
    corners = np.array([(*corner, 1) for corner in product(*((0, length - 1) for length in shape))]).T
    turn = whole[:, :3]
    if np.abs((indices - whole) @ corners).max() > _MOST_OFFSET or not np.array_equal(turn @ turn.T, np.eye(3)):
        return []
    low, high = (whole @ corners).min(1).astype(int), (whole @ corners).max(1).astype(int) + 1
    margins = np.stack([low, wanted - high], 1)
    # Slicer may crop a segmentation to its marked voxels.
    if margins.min() < 0 or (margins.any() and not (layer.geometry and layer.geometry.header.get("may_be_cropped"))):
        return []
    turned = np.flip(data.reshape(shape).transpose(np.abs(turn).argmax(1)), tuple(np.flatnonzero(turn.sum(1) < 0)))
    return [np.pad(turned, margins).reshape(image.spatial_shape)]


def _by_shape(data: np.ndarray, order: int, layer: Image, image: Image, is_mask: bool) -> list[np.ndarray]:
    """The layer with its axes in this `order`, if the shapes agree, and the pixel sizes and origins that both give."""
    data, shape = data.T if order < 0 else data, image.spatial_shape
    axes = slice(None)
    if is_mask and (data.ndim, len(shape)) == (2, 3):
        axes = slice(2) if _is_nifti(image) else slice(1, None)
    if data.shape != shape[axes]:
        return []
    # Programs give a spacing of 1 to an image that has none, and some keep a size's number but not its unit.
    if layer.spacing and image.spacing and {*layer.spacing} != {1} and {*image.spacing} != {1}:
        own, other = np.array(layer.spacing[::order]), np.array(image.spacing[axes])
        if not any(np.allclose(own * to, other, _SIDE_TOLERANCE, 0) for to in (1, unit_ratio(layer.unit, image.unit))):
            return []
    own, other = np.array(origin_of(layer.geometry, data.ndim)), np.array(origin_of(image.geometry, len(shape))[axes])
    offset = (own * unit_ratio(layer.unit, image.unit) - other) / (image.spacing or (1,) * len(shape))[axes]
    if own.any() and other.any() and np.abs(offset).max() > _MOST_OFFSET:
        return []
    if data.ndim < len(shape):
        data = np.broadcast_to(np.expand_dims(data, 2 if _is_nifti(image) else 0), shape)
    return [data]


def _described(image: Image) -> str:
    def listed(values: object, between: str = ", ") -> str:
        return between.join(f"{value + 0.0:.6g}" for value in np.ravel(np.array(values, float)))

    words = f"{' x '.join(map(str, image.spatial_shape))} pixels"
    if image.spacing:
        words += f" of {listed(image.spacing, ' x ')} {image.unit or 'units'}"
    if _is_oriented(image):
        affine = _affine(image)[:3]
        steps = affine[:, : len(image.spatial_shape)].T
        directions = ", ".join(f"({listed((step / np.linalg.norm(step)).round(4))})" for step in steps)
        return f"{words} from ({listed(affine[:, 3])}) along {directions} in RAS"
    origin = origin_of(image.geometry, 0)
    return f"{words} from ({listed(origin)})" if origin else words
