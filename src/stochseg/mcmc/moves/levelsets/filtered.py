"""Filtered points within one ball: the small steps of BFPS and UFPS, which do most of the work once phi is rough.

A step proposes phi + h * (c n). The filter h is the mean over a ball of random size. The points c are independent
Bernoulli draws within one such ball, placed at random, and n are Gaussian values. The bias makes points likelier where
the descent velocity opposes the sign of phi, and centres the values on that velocity. The reverse step is (h, c, -n).
"""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import Index, State, Terms, apply_flip, data_change, likely_boundary_change
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.mcmc.moves.levelsets.balls import BallMove, Balls, pick_ball
from stochseg.mcmc.moves.levelsets.phi import LevelSet, is_free, lift, other_label, pick_level_set, sign_at

# Chosen by burn-in and effective draws per second on a noisy star. Neither changes much nearby.
_SPREAD = 2.5  # of a point's value
_PULL = 1.0  # the mean value at full velocity
_HALF_WAY = 3.0  # the gain in energy at which the velocity is 1 / √2 of its limit

_CLIP = 0.99  # the velocity's limit, which keeps every point's chance inside (0, 1)
_MOST_POINTS = 6  # a step with more is dropped, as its reverse would be; this bounds the undo log


class Points(NamedTuple):
    pixels: np.ndarray
    values: np.ndarray


class UndoLog(NamedTuple):
    pixels: np.ndarray
    labels: np.ndarray
    magnitudes: np.ndarray


class Window(NamedTuple):
    """All that a step draws without a look at the state."""

    level_set: LevelSet
    centre: int
    ball: np.ndarray
    width: float
    bias: float


class BiasedPoints(BallMove):
    passes = 8.0  # most balls hold no point
    opening_steps = 0  # they would roughen the outline before the whole-image steps have placed it
    bias = _CLIP

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        _sample_points(self.energy.terms, state, self.magnitudes, self.balls, self.bias, count, new_key(rng))


class UnbiasedPoints(BiasedPoints):
    bias = 0.0


@kernel
def _sample_points(
    terms: Terms, state: State, magnitudes: np.ndarray, balls: Balls, bias: float, count: int, key: Stream
) -> None:
    room = _MOST_POINTS * len(balls.offsets)
    log = UndoLog(np.empty(room, Index), np.empty(room, np.uint8), np.empty(room, np.float32))
    points = Points(np.empty(len(balls.offsets), Index), np.empty(len(balls.offsets)))
    _take_steps(terms, state, magnitudes, balls, bias, count, points, log, open_stream(key, 0))


@inlined
def _take_steps(
    terms: Terms,
    state: State,
    magnitudes: np.ndarray,
    balls: Balls,
    bias: float,
    count: int,
    room: Points,
    log: UndoLog,
    stream: Stream,
) -> None:
    for _ in range(count):
        level_set, stream = pick_level_set(state, stream)
        stream = advance(stream)
        ball, width = pick_ball(balls, stream)
        stream = advance(stream)
        window = Window(level_set, below(stream, len(magnitudes)), ball, width, bias)
        points, stream = _draw_points(terms, state, window, room, stream)
        if not 0 < len(points.pixels) <= _MOST_POINTS:
            continue
        forth = _log_proposal(terms, state, window, points, 1.0)
        stream = advance(stream)
        rise, logged = _add_filtered(terms, state, magnitudes, window, points, uniform(stream) < 0.5, log)
        back = _log_proposal(terms, state, window, points, -1.0)
        stream = advance(stream)
        if not math.log(uniform(stream)) < back - forth - rise:
            for i in range(logged - 1, -1, -1):
                magnitudes[log.pixels[i]] = log.magnitudes[i]
                if state.labels[log.pixels[i]] != log.labels[i]:
                    apply_flip(terms, state, log.pixels[i], log.labels[i])


@inlined
def _draw_points(terms: Terms, state: State, window: Window, room: Points, stream: Stream) -> tuple[Points, Stream]:
    found = 0
    for offset in window.ball:
        x = Index(window.centre + offset)
        stream = advance(stream)
        ticket = uniform(stream)
        # No chance exceeds 1 / len(ball), so most tickets need no look at the pixel.
        if ticket * len(window.ball) < 1 and is_free(terms, state, window.level_set, x):
            chance, mean = _chance_and_mean(terms, state, window, x)
            if ticket < chance:
                angle, stream = 2 * math.pi * uniform(advance(stream)), advance(advance(stream))
                room.pixels[found] = x
                room.values[found] = mean + _SPREAD * math.sqrt(-2 * math.log(uniform(stream))) * math.cos(angle)
                found += 1
    return Points(room.pixels[:found], room.values[:found]), stream


@inlined
def _chance_and_mean(terms: Terms, state: State, window: Window, x: Index) -> tuple[float, float]:
    """The chance of a point at `x`, and the mean of its value."""
    # A patch pays for its boundary with a number of pixels that grows as its width.
    gain = -data_change(terms, state, x, other_label(state, window.level_set, x))
    gain -= likely_boundary_change(terms, x, state.dissent[x]) / window.width
    opposition = window.bias * gain / math.sqrt(gain * gain + _HALF_WAY**2)
    return (1 + opposition) / (2 * len(window.ball)), -_PULL * opposition * sign_at(state, window.level_set, x)


@inlined
def _log_proposal(terms: Terms, state: State, window: Window, points: Points, direction: float) -> float:
    """The log density with which this state proposes the points, their values times `direction`, up to a constant."""
    if window.bias == 0:
        return 0.0
    odds, misfit, met = 1.0, 0.0, 0
    for offset in window.ball:
        x = Index(window.centre + offset)
        if is_free(terms, state, window.level_set, x):
            chance, mean = _chance_and_mean(terms, state, window, x)
            if met < len(points.pixels) and points.pixels[met] == x:
                odds *= chance
                misfit += (direction * points.values[met] - mean) ** 2
                met += 1
            else:
                odds *= 1 - chance
    return math.log(odds) - misfit / (2 * _SPREAD**2)


@inlined
def _add_filtered(
    terms: Terms, state: State, magnitudes: np.ndarray, window: Window, points: Points, backwards: bool, log: UndoLog
) -> tuple[float, int]:
    """Add the filtered points to phi. Returns the rise in E + Σ|phi|, and the length of the log.

    Whether a flip keeps the topology depends on those before it, so the reverse step must retrace them: pixels are
    taken forwards or `backwards` with equal odds.
    """
    rise, logged, size = 0.0, 0, len(window.ball)
    for i in range(len(points.pixels)):
        point = len(points.pixels) - 1 - i if backwards else i
        height = points.values[point] / size
        for j in range(size):
            x = points.pixels[point] + Index(window.ball[size - 1 - j if backwards else j])
            if not is_free(terms, state, window.level_set, x):
                continue
            log.pixels[logged], log.labels[logged], log.magnitudes[logged] = x, state.labels[x], magnitudes[x]
            logged += 1
            rise += lift(terms, state, magnitudes, window.level_set, x, height)
    return rise, logged
