"""An image's axes and channels under a run's options: what of it is segmented, and what is kept to be measured."""

from dataclasses import replace
from typing import Any

import numpy as np

from stochseg.core.image import Image, channels_last, real_array
from stochseg.fitted.scene import Scene, checked_index
from stochseg.options import Appearance, Problem

FOR_EACH_IMAGE = ("mask", "box", "seeds", "prior", "corrections")  # options that suit one image alone
_SHARED = ("features", "channels", "edge_blur")


def as_image(given: Any, name: str = "image") -> Image:
    if isinstance(given, Image):
        return given
    return Image(given if hasattr(given, "shape") and hasattr(given, "dtype") else real_array(given, name))


def layout(image: Image, appearance: Appearance, problem: Problem) -> tuple[Any, int | None]:
    """The spacing and the channel axis, as given or else as the image has them."""
    if image.time_axis is not None:
        raise ValueError(
            f"the image has {image.data.shape[image.time_axis]} time points, which are not slices; "
            "segment them one by one"
        )
    spacing = image.spacing if problem.spacing is None else problem.spacing
    return spacing, image.channel_axis if appearance.channel_axis is None else appearance.channel_axis


def pixel_shape(data: Any, channel_axis: int | None, spacing_given: bool) -> tuple[int, ...]:
    """(*spatial, channels), checked as for any image."""
    stand_in = real_array(np.broadcast_to(np.zeros((), data.dtype), data.shape), "image")
    return channels_last(stand_in, channel_axis, spacing_given).shape


def chosen_channels(pixels: np.ndarray, appearance: Appearance) -> np.ndarray:
    """Those of (*spatial, channels) pixels that are to be segmented."""
    if appearance.channels is None:
        return pixels
    given = np.ravel(appearance.channels).tolist()
    chosen = [checked_index("channel", channel, pixels.shape[-1]) for channel in given]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"channels is {appearance.channels!r}; name at least one channel, and each only once")
    return pixels[..., chosen] if len(chosen) > 1 else pixels[..., chosen[0], None]


def with_image(scene: Scene, pixels: np.ndarray, appearance: Appearance) -> Scene:
    """The scene with its own copy of all channels, in at most 4 bytes a value."""
    with np.errstate(over="ignore"):
        kept = np.array(pixels, pixels.dtype if pixels.itemsize <= 4 else np.float32)
    return replace(scene, pixels=kept, appearance={name: getattr(appearance, name) for name in _SHARED})


def middle_part(image: Image, options: dict[str, Any], sides: tuple[int, int]) -> tuple[Image, dict[str, Any]]:
    """An image and its options, cut to at most these sides in 2D and in 3D. Only that part is read."""
    spacing, channel_axis = layout(image, Appearance.of(options), Problem.of(options))
    shape = pixel_shape(image.data, channel_axis, spacing is not None)[:-1]
    side = sides[min(shape) > 1 and len(shape) == 3]
    box = [slice(max(length - side, 0) // 2, (length + side) // 2) for length in shape]
    layers = {
        name: np.asarray(as_image(value).data[tuple(box)])
        for name, value in options.items()
        if name in FOR_EACH_IMAGE and np.shape(as_image(value).data if hasattr(value, "data") else ()) == shape
    }
    if channel_axis is not None:
        box.insert(channel_axis % len(image.data.shape), slice(None))
    rest = {name: value for name, value in options.items() if name not in FOR_EACH_IMAGE}
    return replace(image, data=np.asarray(image.data[tuple(box)])), rest | layers
