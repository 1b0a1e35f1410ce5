"""A duration cut into steps, each with its increment of noise."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stochseg.levelset.front import Field
from stochseg.levelset.grid import Grid, Values
from stochseg.levelset.sources import NoiseSources

# The default step's noise has this standard deviation, in pixels: 19 increments in 20 then need no splitting in 2D.
_STEP_DEVIATION = 0.25
# An Itô increment cannot be split. At this standard deviation, in pixels, 3 in 1000 pass a whole pixel.
_MAX_ITO_DEVIATION = 1 / 3
# Enough to follow a speed that varies smoothly over the run, and to give a callback frames.
_MIN_STEPS = 50
# Even on a tiny front, more steps than this take hours, and are surely a mistake of units.
_MAX_STEPS = 10**9


class Step(NamedTuple):
    """A span of time, and how far noise moves the front in it."""

    start: float
    end: float
    noise: Field


def random_steps(
    grid: Grid,
    duration: float,
    dt: float | None,
    noise: float,
    source_spacing: Sequence[float] | None,
    ito: bool,
    rng: np.random.Generator,
) -> Iterator[Step]:
    """Equal steps with Brownian increments, from a grid of sources or from one for all of space."""
    count = _step_count(duration, dt, noise / min(grid.spacing))
    deviation = noise * math.sqrt(duration / count)
    if ito:
        _check_ito_increments(deviation / min(grid.spacing))
    if source_spacing is None:
        return _timed(duration, count, (deviation * rng.standard_normal() for _ in range(count)))
    sources = NoiseSources(grid, source_spacing)
    return _timed(duration, count, (sources.draw(rng, deviation) for _ in range(count)))


def path_steps(grid: Grid, duration: float, dt: float | None, path: Values, ito: bool) -> Iterator[Step]:
    """Steps along a `path` given at even times, which is straight between them."""
    increments, count = np.diff(path), _step_count(duration, dt, 0.0)
    if ito:
        _check_ito_increments(np.sqrt(np.mean(increments**2)) / min(grid.spacing))
    # Cutting a given increment into straight parts would make it Stratonovich.
    parts = 1 if ito else math.ceil(count / increments.size)
    return _timed(duration, increments.size * parts, (float(each / parts) for each in increments for _ in range(parts)))


def _timed(duration: float, count: int, increments: Iterable[Field]) -> Iterator[Step]:
    for number, increment in enumerate(increments):
        yield Step(duration * (number / count), duration * ((number + 1) / count), increment)


def _step_count(duration: float, dt: float | None, noise_in_pixels: float) -> int:
    ratio = noise_in_pixels / _STEP_DEVIATION
    count = max(duration * ratio * ratio, _MIN_STEPS) if dt is None else duration / dt
    if count > _MAX_STEPS:
        raise ValueError(
            f"duration {duration:g} takes {count:.1e} steps, too many to finish; "
            "check the units of noise and spacing, or raise dt"
        )
    return max(math.ceil(round(count, 6)), 1)


def _check_ito_increments(deviation_in_pixels: float) -> None:
    if deviation_in_pixels > _MAX_ITO_DEVIATION:
        raise ValueError(
            f"a step's noise is about {deviation_in_pixels:.2g} pixels, and the Itô scheme cannot split it; "
            f"lower dt, or sample brownian more finely, to bring it below {_MAX_ITO_DEVIATION:.2g}"
        )
