"""From the pixels of a reduced image that touch a boundary, to lines one pixel wide at full size."""

import numpy as np

# Blurs in reduced pixels, chosen by the F-measure on BSDS500 photographs.
_HEIGHT_BLUR = 0.25
_DIRECTION_BLUR = 0.75


def ridges(frequency: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """`frequency` enlarged by `factor` to `shape`, and set to 0 off the crests of its ridges."""
    from scipy.ndimage import affine_transform, gaussian_filter, map_coordinates
    from skimage.morphology import thin

    height = affine_transform(frequency, [1 / factor] * 2, (1 / factor - 1) / 2, shape, order=1, mode="nearest")
    height = gaussian_filter(height, _HEIGHT_BLUR * factor)
    where = np.nonzero(height)
    smooth = gaussian_filter(height, _DIRECTION_BLUR * factor)
    down, right = np.gradient(smooth)
    (yy, xy), xx = np.gradient(down), np.gradient(right, axis=1)
    # The direction in which the height bends down most is the one across the ridge.
    angle = np.arctan2(-2 * xy[where], (xx - yy)[where]) / 2
    across = np.array([np.cos(angle), np.sin(angle)])
    beside = [map_coordinates(height, where + side * across, order=1, mode="nearest") for side in (-1, 1)]
    crest = np.zeros(shape, bool)
    crest[where] = height[where] >= np.maximum(*beside)
    return (height * thin(crest)).clip(0, 1)


def midlines(touching: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """The same for one outline, as 0 and 1."""
    from skimage.morphology import thin

    band = touching.repeat(factor, 0).repeat(factor, 1)
    return thin(band[: shape[0], : shape[1]]).astype(np.float32)
