"""Where foci are likely: small peaks that stand out from the noise, and from the glow around them.

A region model would split a glowing nucleus from the dark background, and find some focus in any image. This rule is
the same for all images, and a run takes its answer as a prior.
"""

import numpy as np

_WIDTHS, _OF_CELL = (5, 9), 0.4  # the widest focus by default: in pixels, and as a share of a cell's diameter
# A peak's least height. Chosen on simulated nuclei that glow, and on real ones, so that those without foci show none.
_OVER_NOISE = 7  # standard deviations of the smoothed noise
_OVER_USUAL = 4  # times the median height in the cells, which texture raises
_OVER_GLOW = 0.15  # and beyond those, this share of the glow under it
_DOUBT = 0.1  # the standard deviation of that height, as a share of it
_TINY = 1e-30


def usual_diameter(cells: np.ndarray, pixel: float) -> float:
    """That of the widest focus, from the cells' diameters and the shortest side of a pixel."""
    return float(
        np.clip(_OF_CELL * np.nanmedian(cells) if np.isfinite(cells).any() else 0, *np.multiply(_WIDTHS, pixel))
    )


def focus_chances(
    values: np.ndarray, spacing: tuple[float, ...], cells: np.ndarray, diameter: float, least_height: float | None
) -> np.ndarray:
    """For each pixel of one channel, the probability that it lies in a focus, which ends at half its height."""
    from scipy import ndimage
    from scipy.special import ndtr

    reach = np.minimum(diameter / 2 / np.array(spacing), values.shape).astype(int)
    if reach.max() < 1:
        raise ValueError(f"focus_diameter is {diameter}, which is under two pixels; give it in the spacing's units")
    known, widths = np.isfinite(values), min(spacing) / np.array(spacing)
    if not (cells := cells & known).any():
        return np.zeros(values.shape, np.float32)
    values = np.where(known, values, np.median(values[cells])).astype(np.float32)
    offsets = np.ix_(*(np.arange(-steps, steps + 1) * side for steps, side in zip(reach, spacing, strict=True)))
    smooth = ndimage.gaussian_filter(values, widths)
    glow = ndimage.grey_opening(smooth, footprint=sum(each**2 for each in offsets) <= (diameter / 2) ** 2)
    height = smooth - glow

    # What the smoothing takes away is mostly noise, of which a known share stays.
    impulse = np.pad(np.ones((1,) * values.ndim), 4)
    kernel = ndimage.gaussian_filter(impulse, widths)
    staying = float(np.linalg.norm(kernel) / np.linalg.norm(impulse - kernel) * np.sqrt(np.pi / 2))
    noise = staying * ndimage.uniform_filter(abs(values - smooth), 9).clip(_TINY)
    least = np.maximum(_OVER_NOISE * noise, _OVER_USUAL * np.median(height[cells]))
    least += _OVER_GLOW * (glow - np.quantile(glow, 0.05)).clip(0)
    least = least_height or least
    peak = ndimage.maximum_filter(height, 2 * (reach // 2) + 1)
    is_high = ndtr((np.minimum(peak, 2 * least) / least - 1) / _DOUBT)
    return known * is_high * ndtr((height - peak / 2) / (noise + _DOUBT * peak))
