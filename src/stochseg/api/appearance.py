"""What of an image is segmented, what is kept to be measured, and how images that will be compared share a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from stochseg.fitted.scene import Scene, Settings, checked_index
from stochseg.options import Appearance

_SHARED = ("features", "channels", "edge_blur")


def with_shared_model(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those that are left open taken from `like`."""
    if (like := options.get("like")) is None:
        return options
    if not isinstance(like, Settings) or like.model is None:
        raise ValueError(
            f"like is {'made from costs' if isinstance(like, Settings) else f'a {type(like).__name__}'}, which holds "
            "no model; give the result of sample or segment on an image, or its Energy"
        )
    shared = like.scene.appearance | {"model": like.model, "smoothness": like.smoothness, "regions": len(like.ids)}
    # Only some models can hold a blur, so it goes with the model.
    if options.get("model") in (None, like.model):
        shared["blur"] = like.blur if any(like.blur) else 0
    return shared | {name: value for name, value in options.items() if value is not None}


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
