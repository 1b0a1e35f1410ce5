"""The stochastic motion d phi = |grad phi| ((speed - curvature * κ) dt + noise ∘ dW), step by step."""

import math
from collections.abc import Callable, Iterable, Iterator

from stochseg.levelset.front import Field, Front
from stochseg.levelset.timeline import Step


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
