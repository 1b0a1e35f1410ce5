"""Pixel values freed of their dtype, scale, offset and memory order, with missing and hot pixels set to NaN."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

_SAMPLE = 16_384  # pixels behind a quantile
_SLAB = 2**16  # values converted at a time, so that no float64 copy of a volume is made
_TAIL = 0.001  # the share of pixels at each end that may be hot
_FENCE = 2.0  # how far beyond the bulk a hot pixel lies, in widths of the bulk
_GLOW = 1 / 8  # a real spot has neighbours with at least this share of its height


class Scale(NamedTuple):
    """The median of each channel, and the width of its bulk."""

    middle: np.ndarray
    width: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, inside: np.ndarray) -> "Scale":
        low, middle, high = np.quantile(_sample(pixels, inside), [_TAIL, 0.5, 1 - _TAIL], axis=0)
        width = high - low
        for channel in np.flatnonzero(width == 0).tolist():  # all but a few pixels are alike
            values = pixels[..., channel][inside]
            width[channel] = np.ptp(values[np.isfinite(values)].astype(float)) or 1
        return cls(middle, width)

    def applied(self, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
        result = np.empty(pixels.shape, np.float32)
        for rows, values, usable in _slabs(pixels, inside):
            with np.errstate(over="ignore"):
                result[rows] = ((values - self.middle) / self.width).clip(-1e15, 1e15)
            result[rows][~usable] = np.nan
        for channel in range(pixels.shape[-1]):
            result[_hot_pixels(result[..., channel])] = np.nan
        return result


def standardised(
    pixels: np.ndarray, inside: np.ndarray, scale: Scale | None = None, may_be_constant: bool = False
) -> np.ndarray:
    """Map (*spatial, channels) values to float32, each channel with median 0 and a bulk of width 1.

    A constant image is refused, or if it may be, given as one channel.
    """
    scale = scale or Scale.of(pixels, inside)
    result = scale.applied(pixels, inside)
    flat = result.reshape(-1, pixels.shape[-1])
    if not (np.fmin.reduce(flat) < np.fmax.reduce(flat)).any():
        if may_be_constant:
            return result[..., :1].copy()
        raise ValueError(
            f"every usable pixel has the value {scale.middle.squeeze()}, so there is nothing to tell regions apart by; "
            "check that this is the right image, channel and mask"
        )
    return result


def _slabs(pixels: np.ndarray, inside: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    step = max(1, _SLAB // pixels[0].size)
    for start in range(0, len(pixels), step):
        rows = slice(start, start + step)
        yield rows, pixels[rows], inside[rows] & np.isfinite(pixels[rows]).all(-1)


def _sample(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    step = int(np.count_nonzero(inside)) // _SAMPLE | 1
    parts = [
        values.reshape(usable.size, -1)[np.flatnonzero(usable)[::step]] for _, values, usable in _slabs(pixels, inside)
    ]
    sample = np.concatenate(parts).astype(float)
    if not len(sample):
        raise ValueError(
            "every pixel is NaN, inf or outside the mask, so there is no data; check the image and the mask"
        )
    return sample


def _hot_pixels(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Far outliers that stand alone or in pairs."""
    where = np.array(np.unravel_index(np.flatnonzero(abs(values) > 1 + _FENCE), values.shape))
    glowing = np.zeros(where.shape[1], int)
    for step in product((-1, 0, 1), repeat=values.ndim) if where.size else ():
        near = where + np.array(step)[:, None]
        exists = ((near >= 0) & (near < np.array(values.shape)[:, None])).all(0)
        glowing += exists & (values[tuple(near * exists)] / values[tuple(where)] > _GLOW)
    return tuple(where[:, glowing <= 2])
