"""`evolve`: a randomly moving interface."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from stochseg.levelset import Front, NoiseSources
from stochseg.levelset.front import Field
from stochseg.levelset.grid import Grid, Indices, Values, coordinates
from stochseg.levelset.motion import frame_times, move, path_steps, random_steps

# The default step's noise has this standard deviation, in pixels: 19 increments in 20 then need no splitting in 2D.
_STEP_DEVIATION = 0.25
# An Itô increment cannot be split. At this standard deviation, in pixels, 3 in 1000 pass a whole pixel.
_MAX_ITO_DEVIATION = 1 / 3
# Enough to follow a speed that varies smoothly over the run, and to give a callback frames.
_MIN_STEPS = 50
# Even on a tiny front, more steps than this take hours, and are surely a mistake of units.
_MAX_STEPS = 10**9
# The curvature term cubes differences of phi, which must not overflow.
_LARGEST = 1e90


def evolve(
    phi: ArrayLike,
    duration: float,
    *,
    speed: ArrayLike | Callable[[Values, float], ArrayLike] = 0.0,
    curvature: ArrayLike = 0.0,
    noise: float = 1.0,
    source_spacing: float | Sequence[float] | None = None,
    brownian: ArrayLike | None = None,
    dt: float | None = None,
    redistance: bool = True,
    spacing: float | Sequence[float] | None = None,
    calculus: Literal["stratonovich", "ito"] = "stratonovich",
    callback: Callable[[float, Values], object] | None = None,
    frame_interval: float | None = None,
    rng: np.random.Generator | int | Sequence[int] | None = None,
) -> Values:
    """Move the zero level of `phi` along its normal by ``(speed - curvature * κ) dt + noise ∘ dW``.

    κ is the sum of the principal curvatures: 1/r on a disc, 2/r on a ball. Lengths are in the units of `spacing`.
    Nothing enters across the image's border, and a front that has vanished stays so.

    Parameters
    ----------
    phi : 2D or 3D array
        Positive inside the shape; it need not be a distance. A boolean mask puts the front halfway between pixels.
    duration : float
        The time to run for.
    speed : float, array of phi's shape, or function
        Positive values grow the shape. ``speed(points, time)`` gets the physical coordinates of the pixels that
        move, with shape (n, ndim), and returns n speeds or one.
    curvature : float or array of phi's shape
        Raising it smooths and shrinks the shape faster. Not negative.
    noise : float
        The standard deviation of the front's random displacement in one unit of time. 0 turns noise off.
    source_spacing : float or one per axis, optional
        The distance between independent sources of noise; a smaller one gives a rougher front.
        By default one Brownian motion moves the whole front.
    brownian : 1D array, optional
        That one motion's values at evenly spaced times from 0 to `duration`, to use in place of random ones.
        They are multiplied by `noise`.
    dt : float, optional
        The longest time step; any step is split further where stability needs it. By default a step's noise is about
        a quarter of a pixel, with at least 50 steps in all.
    redistance : bool
        True keeps phi a signed distance in a narrow band, so that a step costs in proportion to the front.
        False moves every level of phi, on the whole grid.
    spacing : float or one per axis, optional
        The size of a pixel. The default is 1.
    calculus : "stratonovich" or "ito"
        The Itô equation is ill-posed, and its front depends on the other levels of phi. It is there for comparison.
    callback : function, optional
        ``callback(time, phi)`` gets a copy of phi at the start and after each step. Raising `StopIteration` in it
        ends the run there.
    frame_interval : float, optional
        Call `callback` only when the time reaches a multiple of this, and at the end.
    rng : Generator or seed, optional
        The same seed and steps give the same noise, whatever `phi` is.

    Returns
    -------
    array of float64
        phi at the end. With `redistance` it is a signed distance, clipped at five times the longest pixel side.

    References
    ----------
    Juan, Keriven and Postelnicu, "Stochastic Motion and the Level Set Method in Computer Vision: Stochastic Active
    Contours".

    Examples
    --------
    >>> disc = 20 - np.hypot(*(np.indices((64, 64)) - 32))
    >>> round(float(evolve(disc, 1, brownian=[0, -1, 3])[32, 52]), 1)
    3.0
    """
    start = _initial_phi(phi)
    duration, noise = _number("duration", duration), _number("noise", noise)
    dt = None if dt is None else _number("dt", dt, positive=True)
    interval = None if frame_interval is None else _number("frame_interval", frame_interval, positive=True)
    sides = _lengths("spacing", 1.0 if spacing is None else spacing, start.ndim)
    gaps = None if source_spacing is None else _lengths("source_spacing", source_spacing, start.ndim)
    path = None if brownian is None else noise * _path(brownian, duration, gaps)
    weights = _field("curvature", curvature, start.shape)
    if np.min(weights) < 0:
        raise ValueError(f"curvature is as low as {np.min(weights):g}, which makes motion unstable; use 0 or more")
    given_speed = speed if callable(speed) else _field("speed", speed, start.shape)
    if calculus not in ("stratonovich", "ito"):
        raise ValueError(f"calculus is {calculus!r}, which is unknown; use 'stratonovich' or 'ito'")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback is {callback!r}, which cannot be called; give a function of (time, phi)")

    ito, pixel = calculus == "ito", min(sides)
    count = _step_count(duration, dt, noise / pixel if path is None else 0.0)
    if ito:
        deviation = noise * math.sqrt(duration / count) if path is None else np.sqrt(np.mean(np.diff(path) ** 2))
        _check_ito_increments(deviation / pixel)

    front = Front(start, sides, redistance=bool(redistance))
    if path is None:
        sources = None if gaps is None else NoiseSources(front.grid, gaps)
        steps = random_steps(duration, count, noise, sources, np.random.default_rng(rng))
    else:  # cutting a given increment into straight parts would make it Stratonovich
        steps = path_steps(duration, path, 1 if ito else math.ceil(count / (path.size - 1)))
    times = move(front, steps if duration else (), _speed_at(given_speed, front.grid), weights, ito)
    if callback is None:
        for _ in times:
            if not front.band.size:
                break
    else:
        with suppress(StopIteration):
            for time in frame_times(times, interval, duration):
                callback(time, front.phi.copy())
    front.redistance()
    return front.phi.copy()


def _step_count(duration: float, dt: float | None, noise_in_pixels: float) -> int:
    ratio = noise_in_pixels / _STEP_DEVIATION
    count = max(duration * ratio * ratio, _MIN_STEPS) if dt is None else duration / dt
    if count > _MAX_STEPS:
        raise ValueError(
            f"duration {duration:g} takes {count:.1e} steps, too many to finish; "
            "check the units of noise and spacing, or raise dt"
        )
    return max(math.ceil(round(count, 6)), 1)


def _speed_at(speed: float | np.ndarray | Callable[[Values, float], ArrayLike], grid: Grid) -> Callable[[float], Field]:
    if not callable(speed):
        return lambda time: speed

    def on_pixels(pixels: Indices, time: float) -> Values:
        values = _numbers(f"the result of speed at time {time:g}", speed(coordinates(grid, pixels), time))
        if values.shape not in ((), pixels.shape):
            raise ValueError(
                f"speed returned shape {values.shape} for {pixels.size} points; "
                "return one number, or one for each row of points"
            )
        return np.broadcast_to(values, pixels.shape)

    return lambda time: lambda pixels: on_pixels(pixels, time)


def _numbers(name: str, value: Any) -> Values:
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


def _number(name: str, value: Any, *, positive: bool = False) -> float:
    array = _numbers(name, value)
    if array.ndim:
        raise ValueError(f"{name} has shape {array.shape}, but it is the same everywhere; give one number")
    if array < 0 or (positive and array == 0):
        cause, cure = ("not positive", "a number above 0") if positive else ("negative", "0 or more")
        raise ValueError(f"{name} is {array:g}, which is {cause}; give {cure}")
    return float(array)


def _lengths(name: str, value: Any, ndim: int) -> tuple[float, ...]:
    array = _numbers(name, value)
    if array.shape not in ((), (ndim,)):
        raise ValueError(f"{name} is {value!r} but phi has {ndim} axes; give one number, or one for each axis")
    if array.min() <= 0:
        raise ValueError(f"{name} is {value!r}, but a length must be positive; give numbers above 0")
    return tuple(np.broadcast_to(array, ndim).tolist())


def _field(name: str, value: Any, shape: tuple[int, ...]) -> Values:
    array = _numbers(name, value)
    if array.shape not in ((), shape):
        raise ValueError(f"{name} has shape {array.shape} but phi has {shape}; give one number, or one for each pixel")
    return array


def _initial_phi(phi: ArrayLike) -> np.ndarray:
    array = _numbers("phi", phi)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"phi has shape {array.shape}, which is no image or volume; give a non-empty 2D or 3D array")
    return array > 0 if np.asarray(phi).dtype == bool else array


def _path(brownian: ArrayLike, duration: float, source_spacing: tuple[float, ...] | None) -> Values:
    path = _numbers("brownian", brownian)
    if source_spacing is not None:
        raise ValueError(
            f"brownian is one motion for all of space, but source_spacing {source_spacing} asks for many; drop one"
        )
    if path.ndim != 1 or path.size < 2:
        raise ValueError(f"brownian has shape {path.shape}, which is no path; give two or more values in a 1D array")
    if duration == 0 and np.ptp(path) > 0:
        raise ValueError(f"brownian moves by {np.ptp(path):g} but duration is 0; give the time that the path spans")
    return path


def _check_ito_increments(deviation_in_pixels: float) -> None:
    if deviation_in_pixels > _MAX_ITO_DEVIATION:
        raise ValueError(
            f"a step's noise is about {deviation_in_pixels:.2g} pixels, and the Itô scheme cannot split it; "
            f"lower dt, or sample brownian more finely, to bring it below {_MAX_ITO_DEVIATION:.2g}"
        )
