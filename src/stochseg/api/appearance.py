"""What of an image is segmented, and what is kept to be measured."""

from dataclasses import replace

import numpy as np

from stochseg.fitted.scene import Scene, checked_index
from stochseg.options import Appearance

_SHARED = ("features", "channels", "edge_blur")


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
