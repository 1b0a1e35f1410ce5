"""A probability map, as ilastik or a network exports it, turned into costs."""

from dataclasses import replace

import numpy as np

from stochseg.core.image import Image

_LEAST = 1e-6  # a network's 0 is rounding, not certainty
_SLACK = 0.05  # by which a pixel's probabilities may miss their sum


def with_channels(image: Image) -> Image:
    """Files often do not name the axis of the regions. It is the one along which all pixels have the same sum."""
    if image.channel_axis is not None or image.data.ndim < 3:
        return image
    data = np.asarray(image.data)
    if image.spacing is None and image.time_axis is None and 1 in data.shape and data.squeeze().ndim > 1:
        return with_channels(replace(image, data=data.squeeze(), geometry=None))  # a network's batch of one
    for axis in np.argsort(data.shape, kind="stable").tolist():
        if data.shape[axis] > 1 and _add_up(moved := np.moveaxis(data, axis, -1)) and np.ptp(data) > 0:
            image = replace(image, data=moved, channel_axis=-1)
            if axis == image.time_axis:
                return replace(image, time_axis=None)
            spacing = image.spacing and tuple(np.delete(image.spacing, axis - (image.time_axis is not None)).tolist())
            return replace(image, spacing=spacing, geometry=None)
    return image


def costs_of(values: np.ndarray, is_complete: bool) -> np.ndarray:
    """(regions, *spatial) costs of (*spatial, channels) values. Unless complete, region 1 is what the rest leave."""
    if is_complete and (values == values[..., :1]).all():
        values = values[..., :1]  # gray, saved as colour
    full = _full_scale(values)
    chances = np.moveaxis(values, -1, 0).astype(np.float32) / full
    if len(chances) == 1 or not is_complete:
        chances = np.concatenate([1 - chances.sum(0, keepdims=True), chances])
    elif not _add_up(values):
        raise ValueError(
            f"its {len(chances)} channels do not add up to 1, so they are not the probabilities of all regions; "
            "choose those of the objects with --channel, or drop --probabilities"
        )
    return -np.log(chances.clip(_LEAST if full == 1 else 0.5 / full, 1))


def _full_scale(values: np.ndarray) -> int:
    """The value that stands for certainty."""
    known = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    least, most = float(known.min(initial=0)), float(known.max(initial=0))
    if least >= -_SLACK and most <= 1 + _SLACK and (values.dtype.kind in "fb" or most == 1):
        return 1
    if values.dtype.kind == "u" and (values.itemsize == 1 or (values.itemsize == 2 and not 0 < most <= 255)):
        return int(np.iinfo(values.dtype).max)
    raise ValueError(
        f"it holds {values.dtype} values from {least:g} to {most:g}, which are no probabilities; "
        "export them from 0 to 1, or over the whole range of 8 or 16 bits"
    )


def _add_up(values: np.ndarray) -> bool:
    sums = values.sum(-1, dtype=np.float32)
    sums = sums[np.isfinite(sums)]
    full = 1 if values.dtype.kind != "u" or values.max() <= 1 else np.iinfo(values.dtype).max
    return bool(len(sums)) and bool(np.quantile(abs(sums / full - 1), 0.99) <= _SLACK)
