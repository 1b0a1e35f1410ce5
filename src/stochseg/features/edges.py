"""How little a boundary costs where the image has an edge: the weight of geodesic active contours."""

import numpy as np

from stochseg.features.texture.filters import Learnt

_LEAST_WEIGHT = 0.02  # with none, pixels on an edge would flicker freely


def edge_weights(
    values: np.ndarray, spacing: tuple[float, ...], blur: float, learnt: Learnt | None = None
) -> np.ndarray:
    """g = 1 / (1 + |gradient|² / its mean), of (*spatial, channels) values after a Gaussian blur. NaN marks a gap."""
    known = ~np.isnan(values[..., 0])
    strength = np.zeros(known.shape, np.float32)
    for channel in blurred(values, spacing, blur):
        for axis, side in enumerate(spacing):
            if known.shape[axis] > 1:
                strength += np.fmax(np.gradient(channel, side / min(spacing), axis=axis) ** 2, 0)
    learnt = {} if learnt is None else learnt
    if "edge" not in learnt:
        learnt["edge"] = strength[known].mean() or np.ones((), np.float32)
    return np.maximum(1 / (1 + strength / learnt["edge"]), _LEAST_WEIGHT)


def blurred(values: np.ndarray, spacing: tuple[float, ...], blur: float) -> list[np.ndarray]:
    """Each channel after a Gaussian blur over the pixels that are not NaN. Far from any, it is NaN."""
    from scipy.ndimage import gaussian_filter

    widths, known = blur / (np.array(spacing) / min(spacing)), ~np.isnan(values[..., 0])
    if known.all():
        return [gaussian_filter(channel, widths) for channel in np.moveaxis(values, -1, 0)]
    reach = gaussian_filter(known.astype(np.float32), widths)
    reach[reach < 1e-3] = np.nan
    return [gaussian_filter(np.nan_to_num(channel), widths) / reach for channel in np.moveaxis(values, -1, 0)]
