"""Colours in a space where distances are like those that people see."""

import numpy as np

_LEVELS = 4080  # 16 for each step of 8-bit data, which therefore lose nothing
_LINEAR = np.linspace(0, 1, _LEVELS + 1, dtype=np.float32) ** 2.2
# From linear sRGB to XYZ, each over its value for white.
_TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0178, 0.1095, 0.8727]], np.float32)
_FLARE = 0.01  # stands for CIELAB's linear toe, without which noise in the shadows would be magnified
# Lightness changes within an object, with shade, far more than hue does. On photographs, 1.5 to 5 do about as well.
_CHROMA = 3.0
_TO_LAB = np.array([[0, 116, 0], [500 * _CHROMA, -500 * _CHROMA, 0], [0, 200 * _CHROMA, -200 * _CHROMA]], np.float32)
_STEP = 1 / 16  # far too small to see; rounding to it leaves gray with no chroma at all


def perceptual(pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """CIELAB with its chroma stressed, as float32, from (*spatial, 3) RGB values. Pixels that are not usable get NaN.

    The darkest value counts as black and the brightest as white, so the scale of the values does not matter.
    """
    rows, gaps = pixels.reshape(-1, 3), np.flatnonzero(~usable)
    if len(gaps):
        rows = rows.copy()
        rows[gaps] = rows[usable.argmax()]
    black, white = float(rows.min()), float(rows.max())
    # Rounding a little off the half keeps whole numbers from a tie, which their dtype would decide.
    levels = (np.subtract(rows, black, dtype=float) * (_LEVELS / (white - black)) + 0.499).astype(np.uint16)
    lab = np.rint(np.cbrt(_LINEAR.take(levels) @ _TO_XYZ.T + _FLARE) @ (_TO_LAB.T / _STEP)) * _STEP
    lab[gaps] = np.nan
    return lab.reshape(pixels.shape)
