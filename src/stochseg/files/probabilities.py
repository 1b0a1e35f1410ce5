"""Other tools' answers as files hold them: probability maps, as from ilastik or a network, and masks."""

from dataclasses import replace

import numpy as np

from stochseg.core.image import Image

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


def probability_planes(layer: Image) -> np.ndarray | None:
    """(maps, *spatial) probabilities, or None if the layer is a mask or numbers objects."""
    planes = np.asarray(layer.data)
    planes = planes[None] if layer.channel_axis is None else np.moveaxis(planes, layer.channel_axis, 0)
    planes = planes[:1] if (planes == planes[:1]).all() else planes  # gray, saved as colour
    if planes.dtype.kind == "f":
        return planes
    return planes / np.float32(_full_scale(planes)) if is_map(planes) else None


def is_map(planes: np.ndarray) -> bool:
    """Whether whole numbers are probabilities in 8 or 16 bits, and neither objects' numbers nor a palette's colours."""
    if len(planes) > 1:
        return _add_up(np.moveaxis(planes, 0, -1))
    if planes.dtype.kind != "u" or 2 * int(planes.max()) <= (full := np.iinfo(planes.dtype).max):
        return False
    # A map's middling values change from pixel to pixel.
    here, beside = planes[..., 1:], planes[..., :-1]
    is_middling = (here > 0.1 * full) & (here < 0.9 * full)
    return bool(2 * np.count_nonzero(is_middling & (here != beside)) > np.count_nonzero(is_middling))


def chances_of(values: np.ndarray, is_complete: bool) -> np.ndarray:
    """(regions, *spatial) of (*spatial, channels) values. Unless complete, region 1 is what the rest leave."""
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
    chances = chances.clip(0, 1)
    return chances / chances.sum(0).clip(_SLACK)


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
