"""From stored numbers to values: a calibration, and transparency."""

from typing import Any

import numpy as np

from stochseg.files.formats.axes import viewable


def calibrated_type(stored: np.dtype, bits: int, slope: float, intercept: float) -> np.dtype:
    """The smallest type that holds `slope * x + intercept` for every stored value of so many bits."""
    if (slope, intercept) == (1, 0):
        return stored
    if stored.kind in "iu" and slope % 1 == 0 and intercept % 1 == 0:
        low = -(2 ** (bits - 1)) if stored.kind == "i" else 0
        ends = [slope * end + intercept for end in (low, low + 2**bits - 1)]
        for kind in (np.int16, np.int32):
            if np.iinfo(kind).min <= min(ends) and max(ends) <= np.iinfo(kind).max:
                return np.dtype(kind)
    return np.result_type(stored, np.float32)


def calibrated(data: Any, slope: float, intercept: float, dtype: np.dtype) -> Any:
    if (slope, intercept) == (1, 0):
        return viewable(data).astype(dtype, copy=False)
    if dtype.kind == "f":
        return viewable(data).astype(dtype) * dtype.type(slope) + dtype.type(intercept)
    # Whole numbers may wrap around on the way, and still end up right.
    factor, term = np.array([slope, intercept], np.int64).astype(dtype)
    return viewable(data).astype(dtype) * factor + term


def without_transparent(colours: Any, alpha: Any, labels: bool) -> Any:
    """Fully transparent pixels are masked, as missing data. In labels they are 0, whatever colour lies under them."""
    is_clear = alpha == 0
    if not isinstance(colours, np.ndarray):
        import dask.array

        is_clear = np.broadcast_to(is_clear, colours.shape)
        return colours * ~is_clear if labels else dask.array.ma.masked_array(colours, is_clear)
    if is_clear.all() or not is_clear.any():  # some programs write an alpha of zeros and mean nothing by it
        return colours
    is_clear = np.broadcast_to(is_clear, colours.shape)
    if not labels:
        return np.ma.masked_array(colours, is_clear.copy())
    marks = colours * ~is_clear
    return marks if marks.any() else ~is_clear  # black strokes on a clear layer
