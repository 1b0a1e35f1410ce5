"""`evolve`: a randomly moving interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api import motion_checks as checks
from stochseg.levelset import Front
from stochseg.levelset.front import Field
from stochseg.levelset.grid import Grid, Indices, Values, coordinates
from stochseg.levelset.motion import frame_times, move
from stochseg.levelset.timeline import path_steps, random_steps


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
    start = checks.initial_phi(phi)
    duration, noise = checks.number("duration", duration), checks.number("noise", noise)
    dt = None if dt is None else checks.number("dt", dt, positive=True)
    interval = None if frame_interval is None else checks.number("frame_interval", frame_interval, positive=True)
    sides = checks.lengths("spacing", 1.0 if spacing is None else spacing, start.ndim)
    gaps = None if source_spacing is None else checks.lengths("source_spacing", source_spacing, start.ndim)
    path = None if brownian is None else noise * checks.brownian_path(brownian, duration, gaps)
    weights = checks.field("curvature", curvature, start.shape)
    if np.min(weights) < 0:
        raise ValueError(f"curvature is as low as {np.min(weights):g}, which makes motion unstable; use 0 or more")
    given_speed = speed if callable(speed) else checks.field("speed", speed, start.shape)
    if calculus not in ("stratonovich", "ito"):
        raise ValueError(f"calculus is {calculus!r}, which is unknown; use 'stratonovich' or 'ito'")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback is {callback!r}, which cannot be called; give a function of (time, phi)")

    ito, front = calculus == "ito", Front(start, sides, redistance=bool(redistance))
    if path is None:
        steps = random_steps(front.grid, duration, dt, noise, gaps, ito, np.random.default_rng(rng))
    else:
        steps = path_steps(front.grid, duration, dt, path, ito)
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


def _speed_at(speed: float | np.ndarray | Callable[[Values, float], ArrayLike], grid: Grid) -> Callable[[float], Field]:
    if not callable(speed):
        return lambda time: speed

    def on_pixels(pixels: Indices, time: float) -> Values:
        values = checks.finite(f"the result of speed at time {time:g}", speed(coordinates(grid, pixels), time))
        if values.shape not in ((), pixels.shape):
            raise ValueError(
                f"speed returned shape {values.shape} for {pixels.size} points; "
                "return one number, or one for each row of points"
            )
        return np.broadcast_to(values, pixels.shape)

    return lambda time: lambda pixels: on_pixels(pixels, time)
