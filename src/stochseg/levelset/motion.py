"""The stochastic motion d phi = |grad phi| ((speed - curvature * κ) dt + noise ∘ dW), step by step."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stochseg.levelset.front import Field, Front
from stochseg.levelset.grid import Values
from stochseg.levelset.sources import NoiseSources


class Step(NamedTuple):
    """A span of time, and how far noise moves the front in it."""

    start: float
    end: float
    noise: Field


def random_steps(
    duration: float, count: int, noise: float, sources: NoiseSources | None, rng: np.random.Generator
) -> Iterator[Step]:
    """`count` equal steps with Brownian increments, from a grid of `sources` or from one for all of space."""
    deviation = noise * math.sqrt(duration / count)
    for number in range(count):
        increment = deviation * rng.standard_normal() if sources is None else sources.draw(rng, deviation)
        yield Step(duration * (number / count), duration * ((number + 1) / count), increment)


def path_steps(duration: float, path: Values, parts: int) -> Iterator[Step]:
    """Steps along a `path` given at even times, which is straight between them; each interval takes `parts` steps."""
    count = (path.size - 1) * parts
    for number in range(count):
        increment = (path[number // parts + 1] - path[number // parts]) / parts
        yield Step(duration * (number / count), duration * ((number + 1) / count), float(increment))


def move(
    front: Front, steps: Iterable[Step], speed_at: Callable[[float], Field], curvature: Field, ito: bool
) -> Iterator[float]:
    """Advance `front` through `steps`, yielding the time after each."""
    for start, end, noise in steps:
        speed = speed_at(0.5 * (start + end))
        if ito:
            # Apart, because splitting the increment to keep the other terms stable would make it Stratonovich.
            front.advance(end - start, speed=speed, curvature=curvature)
            front.advance(0.0, noise=noise, ito=True)
        else:
            front.advance(end - start, speed=speed, curvature=curvature, noise=noise)
        yield end


def frame_times(times: Iterator[float], interval: float | None, duration: float) -> Iterator[float]:
    """The start, the first of `times` to reach each multiple of `interval`, and the end."""
    yield 0.0
    shown = 0
    for time in times:
        due = shown + 1 if interval is None else math.floor(round(time / interval, 6))
        if due > shown or time == duration:
            shown = due
            yield time
