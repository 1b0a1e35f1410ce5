"""From the borders of superpixels in a reduced picture, to lines one pixel wide at full size."""

import numpy as np

# In reduced pixels. Draws put one boundary on borders a pixel or two apart, and the blur adds up their shares.
_BLUR = 1.5
_LEAST_BENDING = 0.2 / _BLUR**2  # a fifth of a line's; without it, whiskers grow on the flanks of ridges
_FAINTEST = 0.02  # below which a ridge is only the blur's skirt, or a single draw


def ridges(painted: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """The crests of `BorderGraph.painted`, enlarged by `factor` to `shape`. A lone straight line keeps its value."""
    from scipy.ndimage import gaussian_filter, map_coordinates
    from skimage.morphology import thin

    peak = gaussian_filter(np.pad([0.5, 0.5], 10), _BLUR).max()  # of a sure line between two rows of pixels
    height = gaussian_filter(painted / peak, _BLUR, output=np.float32)
    down, right = np.gradient(height)
    (yy, xy), xx = np.gradient(down), np.gradient(right, axis=1)
    where = np.nonzero((height > _FAINTEST).repeat(factor, 0).repeat(factor, 1)[: shape[0], : shape[1]])
    places = (np.array(where) + 0.5) / factor - 0.5

    def at(values: np.ndarray, shift: np.ndarray | int = 0) -> np.ndarray:
        return map_coordinates(values, places + shift, order=1, mode="nearest")

    # The direction in which the height bends down most is the one across the ridge.
    angle = np.arctan2(-2 * at(xy), at(xx - yy)) / 2
    across, own = np.array([np.cos(angle), np.sin(angle)]) / factor, at(height)
    bending = at(np.hypot(xx - yy, 2 * xy) - xx - yy) / 2
    is_crest = (own >= np.maximum(at(height, across), at(height, -across))) & (bending > _LEAST_BENDING * own)
    crests = np.zeros(shape, np.float32)
    crests[where] = own * is_crest
    return (crests * thin(crests > 0)).clip(0, 1)
