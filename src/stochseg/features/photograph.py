"""A photograph as `boundaries` sees it: reduced in size, in units in which lightness runs from 0 to 100.

The constants were chosen by the F-measure on 25 of the BSDS500 validation photographs.
"""

import math

import numpy as np

from stochseg.features.palette import Palette
from stochseg.features.quantise import vector_codes
from stochseg.features.standardise import standardised
from stochseg.features.texture.filters import Filters

LIGHTNESS_RANGE = 100
_WORKING_PIXELS = 40_000  # a Berkeley photograph at half its size
_CHROMA = 2  # the weight of CIELAB's a and b, since shadows change lightness more than colour
_GRAIN = 15  # the weight of the logarithm of the fine contrast
_GRAIN_WINDOW = 1.5  # in reduced pixels
_FAINT_GRAIN = 0.5  # a fine contrast that counts as none
_CODES = 200  # few, since every candidate for a merge is fitted to all of them
_TOLERANCE = 6  # blurs each colour, so that a smooth sky does not break into bands
_UNIT = 20  # about a photograph's standard deviation, which is the unit that region models expect


def reduction(shape: tuple[int, ...]) -> int:
    """How many pixels, along each axis, become one."""
    return max(1, min(round(math.sqrt(math.prod(shape) / _WORKING_PIXELS)), min(shape) // 2))


def reduced(values: np.ndarray, factor: int) -> np.ndarray:
    """Block means of (rows, columns, channels) values. A block that holds only NaN is NaN."""
    padded = np.pad(values, [(0, -length % factor) for length in values.shape[:2]] + [(0, 0)], constant_values=np.nan)
    blocks = padded.reshape(len(padded) // factor, factor, -1, factor, values.shape[-1])
    sizes = np.isfinite(blocks).sum((1, 3))
    return (np.nansum(blocks, (1, 3)) / np.where(sizes, sizes, np.nan)).astype(np.float32)


def colour_and_grain(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The reduced colours, and in a last channel the fine contrast that reducing them hides."""
    colours = _colours(pixels)
    lightness = colours[..., :1] if pixels.shape[-1] == 3 else colours.mean(-1, keepdims=True)
    detail = abs(lightness - Filters(lightness, (1, 1)).average(lightness[..., 0], factor / 2)[..., None])
    detail = reduced(detail, factor)
    grain = _GRAIN * np.log(Filters(detail, (1, 1)).average(detail[..., 0], _GRAIN_WINDOW) + _FAINT_GRAIN)
    return np.dstack([reduced(colours, factor), np.where(np.isnan(detail[..., 0]), np.nan, grain)])


def tolerant_palette(values: np.ndarray) -> tuple[Palette, np.ndarray]:
    """A small palette and each pixel's code. It is not whitened, so that differences too faint to see stay small."""
    rows = values.reshape(-1, values.shape[-1])
    rows = (rows - np.nanmean(rows, 0)) / np.float32(_UNIT)
    codes, count = vector_codes(rows, _CODES)
    sizes = np.bincount(codes, minlength=count)[:count].astype(float)
    means = np.column_stack([np.bincount(codes, column, count)[:count] for column in rows.T]) / sizes.clip(1)[:, None]
    scatter = np.tile(np.eye(rows.shape[1]) * (_TOLERANCE / _UNIT) ** 2, (count, 1, 1))
    return Palette(means, scatter, sizes, means[:, 0]), codes.reshape(values.shape[:-1])


def _colours(pixels: np.ndarray) -> np.ndarray:
    """Three channels are RGB, from the darkest value to the brightest. Any others are each scaled like lightness."""
    from skimage.color import rgb2lab

    values = standardised(pixels, np.ones(pixels.shape[:-1], bool))
    if pixels.shape[-1] != 3:
        return LIGHTNESS_RANGE * values
    known = ~np.isnan(values[..., 0])
    rgb = pixels[known].astype(float)
    values[known] = rgb2lab(((rgb - rgb.min()) / np.ptp(rgb)).astype(np.float32)) * [1, _CHROMA, _CHROMA]
    return values
