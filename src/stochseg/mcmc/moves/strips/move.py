"""The outline trades with a fresh path each stretch on which the two differ, if Metropolis's rule lets it.

The path does not depend on the labels, and a trade leaves the places where the two meet as they are. So each trade is
its own reverse, and only what the guide overlooks, such as a speck nearby, can make it fail.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.core.threads import ALONE
from stochseg.energy.flips import Index, State, Terms, apply_flip
from stochseg.energy.rounds import in_rounds
from stochseg.energy.streams import Stream, advance, new_key, open_stream, uniform
from stochseg.mcmc.moves.move import Move, WarmUp
from stochseg.mcmc.moves.strips.guide import FLAT, MOST_SLOPE, STEP, PathCosts, guide_for, slope_class
from stochseg.mcmc.moves.strips.layout import PIXEL, StripLayout, lay_out, rounds_of
from stochseg.mcmc.moves.strips.paths import draw_paths
from stochseg.mcmc.moves.strips.window import outline_near

_SWEEPS_PER_PASS = 3
_STOCK = 14  # paths that are drawn at once
_COLUMNS_PER_CALL = 2**18  # bounds the time for which Ctrl-C waits
_COLUMNS_FOR_THREADS = 2**14  # with fewer, waking threads takes longer than the work


class Course(NamedTuple):
    """What all chains' passes go by."""

    layout: StripLayout
    guide: PathCosts
    strips: np.ndarray
    rounds: list[int]


class Strips(Move):
    first_thin = 1

    def adapt(self, warm_up: WarmUp) -> None:
        self.course, self.used = warm_up.once(_course), _STOCK
        self.stock = np.zeros((_STOCK, len(self.course.layout.columns)), np.uint8)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        layout, guide, strips, rounds = self.course
        most = 1 + len(strips) * _COLUMNS_PER_CALL // (1 + len(layout.columns))
        workers = self.workers if len(layout.columns) >= _COLUMNS_FOR_THREADS else ALONE
        for _ in range(-(-sweeps // _SWEEPS_PER_PASS)):
            self.workers.check()
            if self.used == _STOCK:
                draw, self.used = partial(draw_paths, layout, guide, new_key(rng), self.stock), 0
                workers.share(draw, np.array_split(strips, workers.threads_per_task))
            trade = partial(trade_stretches, self.energy.terms, layout, guide, self.stock[self.used], new_key(rng))
            in_rounds(trade, state, strips, rounds, most, workers)
            self.used += 1


def _course(warm_up: WarmUp) -> Course:
    energy, versions = warm_up.energy, warm_up.labels[::-1]  # the last chain started smoothest
    layout = lay_out(versions if warm_up.has_run else versions[:1], energy.lattice.strides)
    guide = guide_for(energy, layout, energy.fitted_costs(energy.counts(versions[0])), warm_up.agreed)
    return Course(layout, guide, *rounds_of(layout, energy.lattice.size))


@kernel
def trade_stretches(
    terms: Terms, layout: StripLayout, guide: PathCosts, path: np.ndarray, key: Stream, state: State, strips: np.ndarray
) -> None:
    """Offer each stretch of these strips the heights of `path`, which gets the outline's in return."""
    outline = np.empty(len(path), np.uint8)
    for strip in strips:
        start, stop, stream = layout.starts[strip], layout.starts[strip + 1], open_stream(key, strip)
        axis, low, high = layout.axes[strip], layout.labels[strip, 0], layout.labels[strip, 1]
        across = layout.strides[axis]
        for c in range(Index(start), Index(stop)):
            outline[c] = outline_near(terms, state, layout.columns[c], across, low, high, int64(path[c]))
        first = start
        while first < stop:
            if outline[Index(first)] == path[Index(first)]:
                first += 1
                continue
            # A bend spans three columns, so only two in which the heights meet part one stretch from the next.
            end, beyond = first + 1, first + 1
            while beyond < min(end + 2, stop):
                end = beyond + 1 if outline[Index(beyond)] != path[Index(beyond)] else end
                beyond += 1
            rise = _guide_rise(guide, axis, path, outline, start, first, end, stop)
            rise += _trade(terms, state, layout.columns, across, low, high, outline, path, first, end)
            stream = advance(stream)
            luck = uniform(stream)
            if not (luck < 1 - rise or luck < math.exp(-rise)):
                _trade(terms, state, layout.columns, across, low, high, outline, path, first, end)
            first = beyond


@inlined
def _trade(
    terms: Terms,
    state: State,
    columns: np.ndarray,
    across: int,
    low: int,
    high: int,
    outline: np.ndarray,
    path: np.ndarray,
    first: int,
    end: int,
) -> float:
    """Swap the two sets of heights, flip the pixels between them, and return the rise in energy."""
    rise = float32(0)
    for c in range(Index(first), Index(end)):
        old, new = outline[c], path[c]
        outline[c], path[c], label = new, old, np.uint8(high if new < old else low)
        for i in range(min(old, new), max(old, new)):
            rise += apply_flip(terms, state, Index(columns[c, PIXEL] + i * across), label)
    return rise


@inlined
def _guide_rise(
    guide: PathCosts, axis: int, path: np.ndarray, other: np.ndarray, start: int, first: int, end: int, stop: int
) -> float:
    """In the guide's cost, if `path` took other heights from `first` to `end`, in the strip from `start` to `stop`."""
    slopes, bends, steps, rise = guide.slopes[axis], guide.bends[axis], 0, float32(0)
    into = other_into = FLAT
    height = other_height = int64(path[Index(max(first - 2, start))])
    for c in range(max(first - 2, start), min(end + 2, stop)):
        now = int64(path[Index(c)])
        other_now = int64(other[Index(c)]) if first <= c < end else now
        # The first slope counts as flat. That is so at the strip's start, and elsewhere its costs cancel.
        lift = int64(guide.rises[Index(c)])
        slope, other_slope = (
            (now - height + lift, other_now - other_height + lift) if c > max(first - 2, start) else (0, 0)
        )
        out, other_out = slope_class(slope), slope_class(other_slope)
        rise += slopes[Index(MOST_SLOPE + other_slope)] - slopes[Index(MOST_SLOPE + slope)]
        rise += bends[Index(other_into), Index(other_out)] - bends[Index(into), Index(out)]
        steps += int64(guide.heights[Index(c), Index(other_now)]) - int64(guide.heights[Index(c), Index(now)])
        into, other_into, height, other_height = out, other_out, now, other_now
    return rise + bends[Index(other_into), FLAT] - bends[Index(into), FLAT] + float32(steps) * float32(STEP)
