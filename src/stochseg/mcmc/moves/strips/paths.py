"""Exact draws from a guide, by filtering forwards and sampling backwards. One filtering serves many paths.

A state is a height and the class of the slope that led to it. Before a strip and after it, the slope is flat.
"""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.energy.flips import Index
from stochseg.energy.streams import Stream, advance, open_stream, uniform
from stochseg.mcmc.moves.strips.guide import CLASSES, FLAT, HEIGHTS, MOST_SLOPE, STEP, PathCosts, slope_class
from stochseg.mcmc.moves.strips.layout import STEEPEST, StripLayout

_MARGIN = STEEPEST + 1  # of zeros on each side of a row, so that a shifted row needs no test
_ODDS = np.exp(-STEP * np.arange(256)).astype(np.float32)


class Trellis(NamedTuple):
    """The odds of all paths up to each column of one strip."""

    slopes: np.ndarray  # (CLASSES, 2 * MOST_SLOPE + 1): the odds of a slope, and 0 off its class
    bends: np.ndarray
    weights: np.ndarray  # (HEIGHTS,) scratch space
    arriving: np.ndarray  # (columns, CLASSES, HEIGHTS), by the slope into the column
    leaving: np.ndarray  # the same with margins, by the slope out of it, without that slope's own odds
    steep: np.ndarray  # (columns, 2, HEIGHTS): `leaving`, summed over the falls and the rises that lead to a height


@kernel
def draw_paths(layout: StripLayout, guide: PathCosts, key: Stream, paths: np.ndarray, strips: np.ndarray) -> None:
    """Fill these strips' part of (paths, columns) uint8 with heights."""
    longest = 0
    for strip in strips:
        longest = max(longest, layout.starts[strip + 1] - layout.starts[strip])
    slopes, bends = np.zeros((2, CLASSES, 2 * MOST_SLOPE + 1), np.float32), np.empty((2, CLASSES, CLASSES), np.float32)
    for axis in range(2):
        for i in range(2 * MOST_SLOPE + 1):
            slopes[axis, slope_class(i - MOST_SLOPE), i] = np.exp(-guide.slopes[axis, i])
        for into in range(CLASSES):
            for out in range(CLASSES):
                bends[axis, into, out] = np.exp(-guide.bends[axis, into, out])
    arriving, steep = np.empty((longest, CLASSES, HEIGHTS), np.float32), np.empty((longest, 2, HEIGHTS), np.float32)
    leaving, weights = np.zeros((longest, CLASSES, HEIGHTS + 2 * _MARGIN), np.float32), np.empty(HEIGHTS, np.float32)
    classes, waiting = np.empty(len(paths), np.uint8), np.empty(len(paths), np.uint8)
    for strip in strips:
        start, stop, axis = layout.starts[strip], layout.starts[strip + 1], layout.axes[strip]
        trellis = Trellis(slopes[axis], bends[axis], weights, arriving, leaving, steep)
        _filter(trellis, guide.heights[start:stop], guide.rises[start:stop])
        _walk_back(trellis, guide.rises[start:stop], paths, start, classes, waiting, open_stream(key, strip))


@inlined
def _filter(trellis: Trellis, costs: np.ndarray, rises: np.ndarray) -> None:
    # The number of heights is read at run time, since the compiler would unroll these loops rather than vectorise them.
    weights, bend, slope = trellis.weights, trellis.bends, trellis.slopes
    heights, scale = Index(len(weights)), float32(1)
    for column in range(len(rises)):
        c = Index(column)
        arriving, leaving, total = trellis.arriving[c], trellis.leaving[c], float32(0)
        for h in range(HEIGHTS):
            weights[h] = _ODDS[costs[c, h]] * scale
        if column == 0:
            for into in range(CLASSES):
                for h in range(heights):
                    arriving[into, h] = weights[h] * (into == FLAT)
        else:
            before, rise = trellis.leaving[Index(column - 1)], int64(rises[c])
            for into in range(1, CLASSES - 1):
                factor, shift = slope[into, MOST_SLOPE + into - FLAT], Index(_MARGIN + rise + FLAT - into)
                for h in range(heights):
                    arriving[into, h] = weights[h] * factor * before[into, h + shift]
            for side in range(2):
                into, sums = side * (CLASSES - 1), trellis.steep[c, side]
                for h in range(heights):
                    steep = float32(0)
                    for source in range(HEIGHTS):
                        steep += before[into, _MARGIN + source] * slope[into, h + Index(MOST_SLOPE + rise - source)]
                    sums[h], arriving[into, h] = steep, weights[h] * steep
        for out in range(CLASSES):
            b0, b1, b2, b3, b4 = bend[0, out], bend[1, out], bend[2, out], bend[3, out], bend[4, out]
            for h in range(heights):
                leaving[out, h + Index(_MARGIN)] = (
                    arriving[0, h] * b0
                    + arriving[1, h] * b1
                    + arriving[2, h] * b2
                    + arriving[3, h] * b3
                    + arriving[4, h] * b4
                )
        for h in range(heights):
            total += leaving[FLAT, h + Index(_MARGIN)]
        scale = float32(1) / total


@inlined
def _walk_back(
    trellis: Trellis,
    rises: np.ndarray,
    paths: np.ndarray,
    start: int,
    classes: np.ndarray,
    steep: np.ndarray,
    stream: Stream,
) -> None:
    """All paths take a column together, and steep steps are left to a second loop, so that the first has no branch."""
    last, bend = trellis.leaving[len(rises) - 1, FLAT], trellis.bends
    total = float32(0)
    for h in range(HEIGHTS):
        total += last[_MARGIN + h]
    for p in range(len(paths)):
        stream = advance(stream)
        ticket, height = uniform(stream) * total, 0
        for h in range(HEIGHTS):
            height = h if ticket > 0 and last[_MARGIN + h] > 0 else height
            ticket -= last[_MARGIN + h]
        paths[p, start + len(rises) - 1], classes[p] = height, FLAT
    for c in range(len(rises) - 1, 0, -1):
        arriving, here, back = trellis.arriving[Index(c)], Index(start + c), Index(start + c - 1)
        rise, found = int64(rises[Index(c)]), Index(0)
        for p in range(len(paths)):
            at, out = paths[p, here], classes[p]
            s0 = arriving[0, at] * bend[0, out]
            s1 = arriving[1, at] * bend[1, out] + s0
            s2 = arriving[2, at] * bend[2, out] + s1
            s3 = arriving[3, at] * bend[3, out] + s2
            stream = advance(stream)
            share = _below_one(stream) * (arriving[4, at] * bend[4, out] + s3)
            into = int64(s0 <= share) + int64(s1 <= share) + int64(s2 <= share) + int64(s3 <= share)
            paths[p, back], classes[p], steep[found] = at + rise + FLAT - into, into, p
            found += Index(into & (CLASSES - 2) == 0)
        for i in range(found):
            at, into = paths[steep[i], here], classes[steep[i]]
            stream = advance(stream)
            ticket = uniform(stream) * trellis.steep[Index(c), into >> 2, at]
            paths[steep[i], back] = _steep_source(trellis, c - 1, into, at + rise, ticket)


@inlined
def _steep_source(trellis: Trellis, c: int, out: int, target: int, ticket: float) -> int:
    """The height in column `c` that a ticket picks for a steep step to `target`. The likeliest are tried first."""
    step = 1 if out == 0 else -1
    height = min(max(target + 2 * step, 0), HEIGHTS - 1)
    while True:
        ticket -= (
            trellis.leaving[Index(c), Index(out), Index(_MARGIN + height)]
            * trellis.slopes[Index(out), Index(MOST_SLOPE + target - height)]
        )
        if ticket <= 0 or not 0 <= height + step < HEIGHTS:
            return height
        height += step


@inlined
def _below_one(stream: Stream) -> float:
    """In single precision, and so far below 1 that a product with it stays below the other factor."""
    return float32(int64(stream >> np.uint64(41))) * float32(2.0**-23)
