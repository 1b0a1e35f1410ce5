"""The amount of a stain in a colour image of transmitted light."""

import numpy as np

_DARKEST = 1 / 255  # of the brightest value; less light than this is noise


def hematoxylin(pixels: np.ndarray) -> np.ndarray:
    """From (*spatial, 3) red, green and blue to (*spatial, 1), by scikit-image's separation of H&E and DAB.

    `rgb2hed` would take a white of 1 or of the dtype's highest value, and cut off what is brighter. Without that, the
    white level only adds a constant, so 12-bit and floating-point images need no scaling.
    """
    from skimage.color import hed_from_rgb

    if pixels.shape[-1] != 3:
        raise ValueError(
            f'features="hematoxylin" needs red, green and blue, but the image has {pixels.shape[-1]} channel(s); '
            "set channel_axis, or choose those three with channels"
        )
    light = pixels.astype(np.float32)
    least = 1 if pixels.dtype.kind in "iu" else _DARKEST * light.max(initial=1e-30, where=np.isfinite(light))
    with np.errstate(invalid="ignore"):
        return np.log(light.clip(least, out=light), out=light) @ -hed_from_rgb[:, :1].astype(np.float32)
