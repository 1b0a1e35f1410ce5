"""Gibbs-inspired Metropolis-Hastings (GIMH), after Chang and Fisher 2012.

A step lowers phi by one constant, the *level*, within a random ball. The ball's sorted values cut the line of levels
into intervals with one labelling each. On each interval Σ|phi - level| is linear, so the level has a piecewise
exponential conditional. It is drawn exactly, and no step is rejected.
"""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, apply_flip, may_flip
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.mcmc.moves.levelsets.balls import BallMove, Balls, pick_ball
from stochseg.mcmc.moves.levelsets.phi import LevelSet, is_free, other_label, pick_level_set, sign_at
from stochseg.mcmc.moves.move import WarmUp

_FOCUS = 0.75  # the share of balls centred where warm-up has found a boundary; the rest can start pieces anywhere
# Chosen by burn-in on noisy stars with a hole. Narrower balls would roughen phi before the outline had settled.
_OPENING_RADIUS, _OPENING_PASSES = 4, 4.0
_FLAT = 0.05  # the first |phi|, times the ball's size; a level moves by about 1 / size, and so can turn a whole ball
_GAPS = (701, 301, 132, 57, 23, 10, 4, 1)  # Ciura's, for Shell's sort


class Line(NamedTuple):
    """Interval k runs from cuts[k] to cuts[k + 1]. With the level there, the first k pixels are in the null region."""

    pixels: np.ndarray  # by rising phi
    cuts: np.ndarray  # -inf, the pixels' phi, inf
    heights: np.ndarray  # for each interval, the least of E + Σ|phi - level| on it, up to a constant
    weights: np.ndarray


class GibbsShift(BallMove):
    passes = 0.5
    _focus = np.empty(0, np.int64)

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self._wide = Balls.of(energy.lattice, [_OPENING_RADIUS])
        self.opening_steps = self.steps_to_cover(self._wide, _OPENING_PASSES)
        self.first_magnitude = _FLAT / self._wide.mean_size

    def adapt(self, warm_up: WarmUp) -> None:
        self._focus = warm_up.once(_boundaries)

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        balls, focus = (self._wide, self._focus[:0]) if self.is_setting_out else (self.balls, self._focus)
        _shift_balls(self.energy.terms, state, self.magnitudes, balls, focus, count, new_key(rng))


def _boundaries(warm_up: WarmUp) -> np.ndarray:
    energy = warm_up.energy
    found = np.zeros(energy.lattice.size, bool)
    for labels in warm_up.labels:
        found |= energy.state(labels).dissent > energy.domain.absence
    return np.flatnonzero(found)


@kernel
def _shift_balls(
    terms: Terms, state: State, magnitudes: np.ndarray, balls: Balls, focus: np.ndarray, count: int, key: Stream
) -> None:
    room, stream = len(balls.offsets) + 2, open_stream(key, 0)
    line = Line(np.empty(room, Index), np.empty(room), np.empty(room), np.empty(room))
    for _ in range(count):
        stream = _shift_ball(terms, state, magnitudes, balls, focus, line, stream)


@inlined
def _shift_ball(
    terms: Terms, state: State, magnitudes: np.ndarray, balls: Balls, focus: np.ndarray, line: Line, stream: Stream
) -> Stream:
    level_set, stream = pick_level_set(state, stream)
    stream = advance(stream)
    ball = pick_ball(balls, stream)[0]
    is_focused, stream = len(focus) > 0 and uniform(advance(stream)) < _FOCUS, advance(advance(stream))
    centre = focus[below(stream, len(focus))] if is_focused else below(stream, len(magnitudes))
    size = start = 0
    for offset in ball:
        x = Index(centre + offset)
        if is_free(terms, state, level_set, x):
            line.pixels[size], line.cuts[size + 1] = x, sign_at(state, level_set, x) * magnitudes[x]
            start += state.labels[x] == level_set.null
            size += 1
    if size == 0:
        return stream
    _sort(line.cuts[1 : size + 1], line.pixels)
    line.cuts[0], line.cuts[size + 1], line.heights[start] = -math.inf, math.inf, 0.0
    first = _explore(terms, state, level_set, line, size, start, 0)
    _walk(terms, state, level_set, line, first, start)
    last = _explore(terms, state, level_set, line, size, start, size)
    stream = advance(stream)
    chosen = _pick_interval(line, size, first, last, uniform(stream))
    _walk(terms, state, level_set, line, last, chosen)
    stream = advance(stream)
    level = _level_within(line, size, chosen, uniform(stream))
    for i in range(size):
        magnitudes[line.pixels[i]] = abs(line.cuts[i + 1] - level)
    return stream


@inlined
def _explore(terms: Terms, state: State, level_set: LevelSet, line: Line, size: int, here: int, goal: int) -> int:
    """Go towards an interval and note the heights. Returns the interval at which the topology stops it, or `goal`.

    Skipping a forbidden flip would not be exact. Stopping is, since every interval in reach has the same reach.
    """
    step = 1 if goal > here else -1
    while here != goal:
        crossed = min(here, here + step)
        x = line.pixels[crossed]
        new = other_label(state, level_set, x)
        if not may_flip(terms, state, x, new):
            break
        cut = line.cuts[crossed + 1]
        climb = _climb(line, size, here, cut) - _climb(line, size, here + step, cut)
        line.heights[here + step] = line.heights[here] + climb + apply_flip(terms, state, x, new)
        here += step
    return here


@inlined
def _walk(terms: Terms, state: State, level_set: LevelSet, line: Line, here: int, goal: int) -> None:
    for i in range(min(here, goal), max(here, goal)):
        apply_flip(terms, state, line.pixels[i], other_label(state, level_set, line.pixels[i]))


@inlined
def _slope_and_foot(line: Line, size: int, interval: int) -> tuple[int, float]:
    """The slope of Σ|phi - level| on an interval, and the end at which that sum is least."""
    slope = 2 * interval - size
    return slope, line.cuts[interval + (slope < 0)]


@inlined
def _climb(line: Line, size: int, interval: int, level: float) -> float:
    slope, foot = _slope_and_foot(line, size, interval)
    return slope * (level - foot)


@inlined
def _pick_interval(line: Line, size: int, first: int, last: int, ticket: float) -> int:
    lowest, total = line.heights[first], 0.0
    for k in range(first, last + 1):
        lowest = min(lowest, line.heights[k])
    for k in range(first, last + 1):
        steepness, length = abs(2 * k - size), line.cuts[k + 1] - line.cuts[k]
        mass = -math.expm1(-steepness * length) / steepness if steepness else length
        total += mass * math.exp(lowest - line.heights[k])
        line.weights[k] = total
    while first < last and line.weights[first] < ticket * total:
        first += 1
    return first


@inlined
def _level_within(line: Line, size: int, interval: int, ticket: float) -> float:
    slope, foot = _slope_and_foot(line, size, interval)
    length = line.cuts[interval + 1] - line.cuts[interval]
    return foot + (-math.log1p(ticket * math.expm1(-abs(slope) * length)) / slope if slope else ticket * length)


@inlined
def _sort(values: np.ndarray, pixels: np.ndarray) -> None:
    """Sort both by value, in place. NumPy's sort allocates, which would cost more than the rest of a small step."""
    for gap in _GAPS:
        for i in range(gap, len(values)):
            value, pixel, j = values[i], pixels[i], i
            while j >= gap and values[j - gap] > value:
                values[j], pixels[j] = values[j - gap], pixels[j - gap]
                j -= gap
            values[j], pixels[j] = value, pixel
