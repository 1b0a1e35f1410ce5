"""The checks of `evolve`'s arguments. Each returns its argument in the form that a front takes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.levelset.grid import Values

# The curvature term cubes differences of phi, which must not overflow.
_LARGEST = 1e90


def finite(name: str, value: Any) -> Values:
    """`value` as an array of finite floats."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length; give a rectangular array") from None
    if array.dtype.kind not in "biuf":
        found = repr(value) if array.ndim == 0 else f"of type {array.dtype}"
        raise ValueError(f"{name} is {found}, which is not a real number; give integers or floats")
    array = np.asarray(array, np.float64, order="C")
    if array.size and not -_LARGEST < array.min() <= array.max() < _LARGEST:
        index = tuple(np.argwhere(~(np.abs(array) < _LARGEST))[0].tolist())
        raise ValueError(
            f"{name} is {array[index]:g}{f' at index {index}' if index else ''}, which cannot be computed with; "
            f"replace it with a finite number of size below {_LARGEST:g}"
        )
    return array


def number(name: str, value: Any, *, positive: bool = False) -> float:
    array = finite(name, value)
    if array.ndim:
        raise ValueError(f"{name} has shape {array.shape}, but it is the same everywhere; give one number")
    if array < 0 or (positive and array == 0):
        cause, cure = ("not positive", "a number above 0") if positive else ("negative", "0 or more")
        raise ValueError(f"{name} is {array:g}, which is {cause}; give {cure}")
    return float(array)


def lengths(name: str, value: Any, ndim: int) -> tuple[float, ...]:
    array = finite(name, value)
    if array.shape not in ((), (ndim,)):
        raise ValueError(f"{name} is {value!r} but phi has {ndim} axes; give one number, or one for each axis")
    if array.min() <= 0:
        raise ValueError(f"{name} is {value!r}, but a length must be positive; give numbers above 0")
    return tuple(np.broadcast_to(array, ndim).tolist())


def field(name: str, value: Any, shape: tuple[int, ...]) -> Values:
    array = finite(name, value)
    if array.shape not in ((), shape):
        raise ValueError(f"{name} has shape {array.shape} but phi has {shape}; give one number, or one for each pixel")
    return array


def initial_phi(phi: ArrayLike) -> np.ndarray:
    array = finite("phi", phi)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"phi has shape {array.shape}, which is no image or volume; give a non-empty 2D or 3D array")
    return array > 0 if np.asarray(phi).dtype == bool else array


def brownian_path(brownian: ArrayLike, duration: float, source_spacing: tuple[float, ...] | None) -> Values:
    values = finite("brownian", brownian)
    if source_spacing is not None:
        raise ValueError(
            f"brownian is one motion for all of space, but source_spacing {source_spacing} asks for many; drop one"
        )
    if values.ndim != 1 or values.size < 2:
        raise ValueError(f"brownian has shape {values.shape}, which is no path; give two or more values in a 1D array")
    if duration == 0 and np.ptp(values) > 0:
        raise ValueError(f"brownian moves by {np.ptp(values):g} but duration is 0; give the time that the path spans")
    return values
