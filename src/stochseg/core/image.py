"""An image with what is known about its axes, and the checks that every input passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from stochseg.core.geometry import Geometry

MOST_CHANNELS = 256
MOST_ELONGATION = 1000  # of a voxel's longest side over its shortest
MOST_SIDE = 1e30  # and its inverse the least


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels and their geometry, as `read` returns them.

    Attributes
    ----------
    data : ndarray
        Time comes first and channels last, where there are any. From Zarr, or with `lazy=True`, it is an array that
        loads only what is sliced from it. If some pixels are transparent, it is a masked array.
    spacing : tuple of float or None
        The size of a pixel along each spatial axis.
    unit : str or None
        The unit of `spacing`.
    channel_axis, time_axis : int or None
        Where those axes lie in `data`.
    geometry : Geometry or None
        The origin and the orientation, where the file has them.
    """

    data: np.ndarray
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    channel_axis: int | None = None
    time_axis: int | None = None
    geometry: Geometry | None = None

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(np.asarray(self.data), dtype, copy=copy)

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """The shape of `data` without time and channels, which is that of the labels."""
        others = {axis % self.data.ndim for axis in (self.time_axis, self.channel_axis) if axis is not None}
        return tuple(length for axis, length in enumerate(self.data.shape) if axis not in others)

    def frames(self) -> list["Image"]:
        """An image for each time point, or this one alone if there are none. No pixels are copied."""
        if self.time_axis is None:
            return [self]
        time, channels = self.time_axis % self.data.ndim, self.channel_axis
        if channels is not None and time < channels % self.data.ndim:
            channels = channels % self.data.ndim - self.data.ndim
        elif channels is not None:
            channels %= self.data.ndim
        return [
            replace(self, data=self.data[(slice(None),) * time + (frame,)], time_axis=None, channel_axis=channels)
            for frame in range(self.data.shape[time])
        ]


def real_array(value: ArrayLike, name: str) -> np.ndarray:
    """`value` as a non-empty array of real numbers. Masked entries become NaN."""
    array = value.astype(float).filled(np.nan) if np.ma.is_masked(value) else np.asarray(value)  # type: ignore[union-attr]
    if array.dtype.kind not in "biuf":
        cure = "open a file with stochseg.read(path)" if array.ndim == 0 else "convert it, such as by np.abs or astype"
        raise ValueError(f"{name} holds {array.dtype} values, not real numbers; {cure}")
    if array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}, so no pixels; check the slices that cropped it")
    return array


def channels_last(array: np.ndarray, channel_axis: int | None, spacing_given: bool) -> np.ndarray:
    """View an image as (*spatial, channels)."""
    if channel_axis is None:
        if array.ndim == 3 and array.shape[-1] in (3, 4) and not spacing_given:
            raise ValueError(
                f"an image of shape {array.shape} may be a colour picture or a thin volume; "
                "set channel_axis=-1 for colour, or spacing for a volume"
            )
        pixels = array[..., None]
    elif -array.ndim <= channel_axis < array.ndim:
        pixels = np.moveaxis(array, channel_axis, -1)
    else:
        raise ValueError(f"channel_axis is {channel_axis} but the image has shape {array.shape}; name one of its axes")
    if pixels.ndim - 1 not in (2, 3):
        raise ValueError(
            f"an image of shape {array.shape} with channel_axis={channel_axis} has {pixels.ndim - 1} spatial axes, "
            "not 2 or 3; set channel_axis only if one axis holds channels, and pass time points one by one"
        )
    if pixels.shape[-1] > MOST_CHANNELS:
        raise ValueError(
            f"axis {channel_axis} holds {pixels.shape[-1]} channels, over the limit of {MOST_CHANNELS}; "
            "check channel_axis, or merge channels first"
        )
    return pixels


def checked_spacing(spacing: float | Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    """One positive, finite size for each spatial axis."""
    sides = real_array(1.0 if spacing is None else spacing, "spacing").astype(float)
    if sides.size == 1:
        sides = np.full(ndim, sides.item())
    if sides.shape != (ndim,):
        raise ValueError(
            f"spacing has {sides.size} values but the image has {ndim} spatial axes; "
            "give one for each, and for colour, set channel_axis"
        )
    if not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"spacing is {spacing}, but a pixel's sides are positive and finite; give their real sizes")
    if not 1 / MOST_SIDE < sides.min() <= sides.max() < MOST_SIDE:
        raise ValueError(
            f"spacing is {spacing}, too extreme to compute volumes with; give it in a unit that suits a pixel"
        )
    if sides.max() > MOST_ELONGATION * sides.min():
        raise ValueError(f"spacing is {spacing}, whose sides differ over {MOST_ELONGATION}-fold; give all in one unit")
    return tuple(sides.tolist())


def checked_blur(blur: float | Sequence[float] | None, ndim: int) -> tuple[float, ...] | None:
    """One width for each spatial axis, or None."""
    if blur is None:
        return None
    widths = real_array(blur, "blur").astype(float).ravel()
    if len(widths) not in (1, ndim) or not (np.isfinite(widths) & (widths >= 0)).all():
        raise ValueError(f"blur is {blur}, but it is a width; give one of 0 or more, or one for each of {ndim} axes")
    return tuple(np.broadcast_to(widths, ndim).tolist())


def on_pixels(value: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """An array with one finite number for each pixel, such as a mask."""
    array = real_array(value, name)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape} but the image has {shape}; give one value for each pixel")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or inf, which say nothing about a pixel; replace them, such as by 0")
    return array


def label_array(value: ArrayLike, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """An array with a whole number, 0 or more, for each pixel."""
    array = on_pixels(value, name, shape)
    if array.min() < 0 or (array.dtype.kind == "f" and (array % 1).any()):
        odd = array[(array < 0) | (array % 1 != 0)][0]
        raise ValueError(f"{name} holds {odd}, which is no region id; use whole numbers, with 0 for none")
    return array if array.dtype.kind in "iu" else array.astype(np.min_scalar_type(int(array.max())))
