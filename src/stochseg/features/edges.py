"""How little a boundary costs where the image has an edge: the weight of geodesic active contours."""

import numpy as np

_LEAST_WEIGHT = 0.02  # with none, pixels on an edge would flicker freely


def edge_weights(values: np.ndarray, spacing: tuple[float, ...], blur: float) -> np.ndarray:
    """g = 1 / (1 + |gradient|² / its mean), of (*spatial, channels) values after a Gaussian blur. NaN marks a gap."""
    from scipy.ndimage import gaussian_filter

    sides = np.array(spacing) / min(spacing)
    known = ~np.isnan(values[..., 0])
    reach = gaussian_filter(known.astype(np.float32), blur / sides)
    reach[reach < 1e-3] = np.nan
    strength = np.zeros(known.shape, np.float32)
    for channel in np.moveaxis(values, -1, 0):
        smooth = gaussian_filter(np.nan_to_num(channel), blur / sides) / reach
        for axis, side in enumerate(sides):
            if known.shape[axis] > 1:
                strength += np.nan_to_num(np.gradient(smooth, side, axis=axis)) ** 2
    return np.maximum(1 / (1 + strength / (strength[known].mean() or 1)), _LEAST_WEIGHT)
