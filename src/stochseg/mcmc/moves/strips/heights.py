"""Exact draws of a chain of heights, by filtering forwards and sampling backwards.

Length depends on the slope between two columns. Roughness depends on the slopes on both sides of one, but only on
whether each is -2 or less, -1, 0, 1, or 2 or more. So a state is a height and the class of the slope that led to it.
"""

from typing import NamedTuple

import numpy as np

from stochseg.energy.flips import Index
from stochseg.energy.streams import Stream, advance, uniform
from stochseg.jit import float32, inlined, kernel
from stochseg.mcmc.moves.strips.layout import STEEPEST, WINDOW

HEIGHTS = WINDOW + 1
CLASSES = 5
MOST_SLOPE = WINDOW + STEEPEST
_MARGIN = STEEPEST + 1  # of zeros on each side of a row, so that a shifted row needs no test


class Odds(NamedTuple):
    """exp(-cost) of the boundary term's parts."""

    slope: np.ndarray  # (CLASSES, 2 * MOST_SLOPE + 1) float32, by class and by slope + MOST_SLOPE; 0 off the class
    bend: np.ndarray  # (CLASSES, CLASSES) float32, by the slopes into and out of a column
    rim: float  # for a height at which the outline has left the image


class Trellis(NamedTuple):
    """Scratch space, by column."""

    weights: np.ndarray  # (columns, HEIGHTS): the odds of each height, by the data
    levels: np.ndarray  # of each column's height 0
    arriving: np.ndarray  # (columns, CLASSES, HEIGHTS): filtered odds, by the slope into the column
    leaving: np.ndarray  # the same with margins, by the slope out of it, without that slope's own odds
    choices: np.ndarray  # (HEIGHTS,)


@kernel
def new_trellis(columns: int) -> Trellis:
    return Trellis(
        np.empty((columns, HEIGHTS), np.float32),
        np.empty(columns, np.int64),
        np.empty((columns, CLASSES, HEIGHTS), np.float32),
        np.zeros((columns, CLASSES, HEIGHTS + 2 * _MARGIN), np.float32),
        np.empty(HEIGHTS, np.float32),
    )


@inlined
def path_odds(trellis: Trellis, odds: Odds, heights: np.ndarray, others: np.ndarray, count: int) -> float:
    """The log odds of one path of heights over another."""
    total, ratio, into, other_into = 0.0, 1.0, CLASSES // 2, CLASSES // 2
    for c in range(count):
        ratio *= trellis.weights[c, heights[c]] / trellis.weights[c, others[c]]
        if c:
            rise = trellis.levels[c] - trellis.levels[c - 1]
            slope, other = heights[c] - heights[c - 1] + rise, others[c] - others[c - 1] + rise
            ratio *= odds.slope[_class(slope), MOST_SLOPE + slope] * odds.bend[into, _class(slope)]
            ratio /= odds.slope[_class(other), MOST_SLOPE + other] * odds.bend[other_into, _class(other)]
            into, other_into = _class(slope), _class(other)
        if not 1e-100 < ratio < 1e100:
            total, ratio = total + np.log(ratio), 1.0
    return total + np.log(ratio)


@inlined
def draw_heights(trellis: Trellis, odds: Odds, count: int, heights: np.ndarray, stream: Stream) -> Stream:
    """Write a draw of the first `count` columns to `heights`."""
    _filter(trellis, odds, count)
    choices, out = trellis.choices, CLASSES // 2
    for c in range(count - 1, -1, -1):
        if c == count - 1:
            for h in range(HEIGHTS):
                choices[h] = 0.0
                for into in range(CLASSES):
                    choices[h] += trellis.arriving[c, into, h]
            stream = advance(stream)
            heights[c] = _choose(choices, HEIGHTS, stream)
        else:
            target = heights[c + 1] + trellis.levels[c + 1] - trellis.levels[c]
            heights[c] = target - (out - 2)
            if out == 0 or out == CLASSES - 1:
                for h in range(HEIGHTS):
                    choices[h] = trellis.leaving[c, out, _MARGIN + h] * odds.slope[out, MOST_SLOPE + target - h]
                stream = advance(stream)
                heights[c] = _choose(choices, HEIGHTS, stream)
        for into in range(CLASSES):
            choices[into] = trellis.arriving[c, into, heights[c]] * (odds.bend[into, out] if c < count - 1 else 1.0)
        stream = advance(stream)
        out = _choose(choices, CLASSES, stream)
    return stream


@inlined
def _filter(trellis: Trellis, odds: Odds, count: int) -> None:
    # The number of heights is read at run time, since the compiler would unroll these loops rather than vectorise them.
    heights, bend, slope = Index(trellis.weights.shape[1]), odds.bend, odds.slope
    for h in range(heights):
        for into in range(CLASSES):
            trellis.arriving[0, into, h] = trellis.weights[0, h] * (into == CLASSES // 2)
    for column in range(1, count):
        c, before = Index(column), Index(column - 1)
        arriving, leaving, total = trellis.arriving[before], trellis.leaving[before], float32(0)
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
            total += leaving[2, h + Index(_MARGIN)]
        scale, rise = float32(1) / total, trellis.levels[c] - trellis.levels[before]
        arriving, weights = trellis.arriving[c], trellis.weights[c]
        for into in range(1, CLASSES - 1):
            factor, shift = scale * slope[into, MOST_SLOPE + into - 2], Index(_MARGIN + rise + 2 - into)
            for h in range(heights):
                arriving[into, h] = weights[h] * factor * leaving[into, h + shift]
        for into in (0, CLASSES - 1):
            for h in range(heights):
                steep = float32(0)
                for source in range(HEIGHTS):
                    steep += leaving[into, _MARGIN + source] * slope[into, h + Index(MOST_SLOPE + rise - source)]
                arriving[into, h] = weights[h] * scale * steep


@inlined
def _class(slope: int) -> int:
    return min(max(slope, -2), 2) + 2


@inlined
def _choose(odds: np.ndarray, count: int, stream: Stream) -> int:
    total = 0.0
    for i in range(count):
        total += odds[i]
        odds[i] = total
    ticket, chosen = uniform(stream) * total, 0
    for i in range(count - 1):
        chosen += odds[i] <= ticket
    return chosen
