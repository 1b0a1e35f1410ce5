"""The outline trades with a fresh path each stretch on which the two differ, if Metropolis's rule lets it.

The path does not depend on the labels, and a trade leaves the places where the two meet as they are. So each trade is
its own reverse, and only what the guide overlooks, such as a speck nearby, can make it fail.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from stochseg.energy.flips import Index, State, Terms, apply_flip, count_codes, flip_cost, seed_at
from stochseg.energy.streams import Stream, advance, new_key, open_stream, uniform
from stochseg.jit import float32, inlined, int64, kernel
from stochseg.mcmc.moves.move import Move, WarmUp
from stochseg.mcmc.moves.strips.guide import MOST_SLOPE, STEP, Guide, guide_for, slope_class
from stochseg.mcmc.moves.strips.layout import FIRST, LEVEL, PIXEL, STOP, WINDOW, Layout, lay_out
from stochseg.mcmc.moves.strips.paths import draw_paths

_SWEEPS_PER_PASS = 6
_STOCK = 12  # paths that are drawn at once


class Strips(Move):
    first_thin = 2
    axes: tuple[tuple[Layout, Guide], ...] = ()

    def adapt(self, warm_up: WarmUp) -> None:
        self.axes, self.left = warm_up.once(_lay_out), 0
        self.stock = [np.empty((_STOCK, len(layout.columns)), np.uint8) for layout, _ in self.axes]

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        for _ in range(-(-sweeps // _SWEEPS_PER_PASS) if self.axes else 0):
            self.workers.check()
            self.left = (self.left - 1) % _STOCK
            for (layout, guide), paths in zip(self.axes, self.stock, strict=True):
                if self.left == _STOCK - 1:
                    draw_paths(layout, guide, new_key(rng), paths)
                trade_stretches(self.energy.terms, state, layout, guide, paths[self.left], new_key(rng))


def _lay_out(warm_up: WarmUp) -> tuple[tuple[Layout, Guide], ...]:
    energy = warm_up.energy
    strides, served = energy.lattice.strides.tolist(), np.zeros(energy.lattice.size, bool)
    versions = warm_up.labels[::-1]  # the last chain started smoothest
    costs, agreed = energy.state(versions[0]).costs, warm_up.agreed
    layouts = [(lay_out(versions, across, along, served), along) for across, along in (strides, strides[::-1])]
    return tuple((layout, guide_for(energy, layout, along, costs, agreed)) for layout, along in layouts)


@kernel
def trade_stretches(terms: Terms, state: State, layout: Layout, guide: Guide, path: np.ndarray, key: Stream) -> None:
    """Offer each stretch of each strip the heights of `path`, which gets the outline's in return."""
    outline = np.empty(len(path) + 1, np.uint8)
    for strip in range(len(layout.labels)):
        start, stop, stream = layout.starts[strip], layout.starts[strip + 1], open_stream(key, strip)
        low, high = layout.labels[strip, 0], layout.labels[strip, 1]
        for c in range(start, stop):
            outline[Index(c)] = _outline_near(terms, state, layout.columns[Index(c)], layout.across, low, high, int64(path[Index(c)]))
        first = start
        while first < stop:
            end = first
            while end < stop and (outline[Index(end)] != path[Index(end)] or (first < end < stop - 1 and outline[Index(end + 1)] != path[Index(end + 1)])):
                end += 1
            if end > first:
                rise = -_guide_cost(guide, layout.columns, path, start, first, end, stop)
                rise += _trade(terms, state, layout, low, high, outline, path, first, end)
                rise += _guide_cost(guide, layout.columns, path, start, first, end, stop)
                stream = advance(stream)
                luck = uniform(stream)
                if not (luck < 1 - rise or luck < math.exp(-rise)):
                    _trade(terms, state, layout, low, high, outline, path, first, end)
            first = end + 1


@inlined
def _outline_near(terms: Terms, state: State, column: np.ndarray, across: int, low: int, high: int, height: int) -> int:
    """The outline that can be brought to `height` without touching another. If there is none, `height` itself."""
    is_low = is_high = is_fixed = 0  # a bit for each pixel, and one for the pixel before them
    for i in range(WINDOW):
        x = min(Index(column[PIXEL] + i * across), Index(len(state.labels) - 1))
        is_low |= int64(state.labels[x] == low) << (i + 1)
        is_high |= int64(state.labels[x] == high) << (i + 1)
        is_fixed |= int64(seed_at(terms.seeds, x) != 0) << (i + 1)
    # Beyond the border, a label is taken to go on.
    inside = (2 << column[STOP]) - (2 << column[FIRST])
    is_low = is_low & inside | int64(column[FIRST] > 0) << column[FIRST]
    is_high = is_high & inside | int64(column[STOP] < WINDOW) << (column[STOP] + 1)
    can_rise, can_fall = is_low & (is_low << 1) & ~is_fixed, is_high & (is_high >> 1) & ~is_fixed
    above = height + int64(trailing_zeros(~can_rise >> (height + 1)))
    below = 63 - int64(leading_zeros(~can_fall & ((2 << height) - 1)))
    found = above + below - height  # no pixel has both labels, so one of the two is `height`
    return found if is_low >> found & is_high >> (found + 1) & 1 else height


@inlined
def _trade(
    terms: Terms, state: State, layout: Layout, low: int, high: int, outline: np.ndarray, path: np.ndarray, first: int, end: int
) -> float:
    """Swap the two sets of heights, flip the pixels between them, and return the rise in energy."""
    rise = float32(0)
    for column in range(first, end):
        c = Index(column)
        old, new = outline[c], path[c]
        outline[c], path[c], label = new, old, np.uint8(high if new < old else low)
        for i in range(min(old, new), max(old, new)):
            x = Index(layout.columns[c, PIXEL] + i * layout.across)
            rise += flip_cost(terms, state, x, label)[0]
            apply_flip(terms, state, x, label)
    return rise


@inlined
def _guide_cost(guide: Guide, columns: np.ndarray, path: np.ndarray, start: int, first: int, end: int, stop: int) -> float:
    """All that depends on the heights from `first` to `end`, in the strip from `start` to `stop`."""
    steps, cost, into = 0, float32(0), slope_class(_slope(columns, path, first - 1, start, stop))
    for c in range(first, end):
        steps += guide.heights[Index(c), path[Index(c)]]
    for c in range(first, end + 2):
        slope = _slope(columns, path, c, start, stop)
        cost += guide.slopes[Index(MOST_SLOPE + slope)] + guide.bends[Index(into), Index(slope_class(slope))] * (start < c <= stop)
        into = slope_class(slope)
    return cost + float32(steps) * float32(STEP)


@inlined
def _slope(columns: np.ndarray, path: np.ndarray, c: int, start: int, stop: int) -> int:
    """Into column `c`. It is flat at both ends of the strip, and beyond them."""
    here, back = Index(min(max(c, start), stop - 1)), Index(min(max(c - 1, start), stop - 1))
    return int64(path[here]) + columns[here, LEVEL] - int64(path[back]) - columns[back, LEVEL]
