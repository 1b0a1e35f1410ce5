"""Chang and Fisher's proposal: filtered points all over the image, accepted or refused as a whole.

A step proposes phi + h * (c n). The filter h is a pyramid of random width. At each pixel a point that raises phi and a
point that lowers it are two independent Bernoulli draws, and the size of n is drawn once for all points. The bias
makes a point likelier the more it would lower the energy by itself. The reverse step is (h, c, -n).
"""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, apply_flip
from stochseg.energy.streams import Stream, advance, new_key, open_stream, uniform
from stochseg.mcmc.moves.levelsets.gains import TICKS, Filter, Support, predict_gains
from stochseg.mcmc.moves.levelsets.phi import LevelSet, LevelSetMove, is_free, lift, pick_level_set

# Chosen by the proposals needed to burn in on noisy stars, which change little nearby.
_WIDTHS = (2.0, 20.0)  # the filter's half-width in shortest pixel sides, drawn evenly on a log scale
_HEIGHTS = (0.7, 2.0)  # of a point, over the root of that width
_OPENING_UNIT = 1e-6  # of those heights, in the opening: so small that the reference density hardly resists
_MOST_DENSITY = 1.5  # points under one filter, over its half-width, where the bias is at its highest
_ACCEPTANCE = 0.3  # warm-up lowers the density until it is reached
_LEARNING_RATE = 0.1

# A point's relative chance, by its gain. Over that of the opposite gain it is exp(gain), so that the Hastings ratio
# nearly cancels the change in energy. Beyond these gains it is level, and a point that turns no pixel has the least.
_LEAST_GAIN, _MOST_GAIN = -11 * TICKS, 8 * TICKS
_GAINS = np.arange(_LEAST_GAIN, _MOST_GAIN + 1) / TICKS
_BIAS = np.where(_GAINS, np.exp(np.minimum(_GAINS, (_GAINS - _GAINS[-1]) / 2)), np.exp(_GAINS[0]))


class Settings(NamedTuple):
    is_biased: bool
    is_opening: bool
    learning_rate: float


class BiasedWholeImage(LevelSetMove):
    """In the opening one step moves much of an outline. On a rough phi it seldom turns a pixel, so it is rare."""

    first_magnitude = _OPENING_UNIT / 2
    opening_steps, usual_steps, steps_per_call = 16, 1, 16
    is_biased, density = True, _MOST_DENSITY

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self._support = Support.of(energy.lattice, _WIDTHS[1])

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        settings = Settings(self.is_biased, self.is_setting_out, _LEARNING_RATE * self.is_warming_up)
        self.density = _take_steps(
            self.energy.terms, state, self.magnitudes, self._support, settings, self.density, count, new_key(rng)
        )


class UnbiasedWholeImage(BiasedWholeImage):
    opening_steps, steps_per_call = 2048, 1024  # in about the same time, since no gains are needed
    is_biased, density = False, 0.01


@kernel
def _take_steps(
    terms: Terms,
    state: State,
    magnitudes: np.ndarray,
    support: Support,
    settings: Settings,
    density: float,
    count: int,
    key: Stream,
) -> float:
    """Returns the density, which it may have tuned. Site 2x is the point that raises phi at x, and 2x + 1 lowers it."""
    stream, kept_labels, kept_magnitudes = open_stream(key, 0), state.labels.copy(), magnitudes.copy()
    room = np.empty((2, len(magnitudes) + 2 * support.margin if settings.is_biased else 0), np.int32)
    gains = room[:, support.margin : -support.margin]
    for _ in range(count):
        level_set, stream = pick_level_set(state, stream)
        shape, stream = _draw_filter(support, settings.is_opening, stream)
        rate, log_ratio = min(density * shape.width / shape.size, 0.5), 0.0
        if settings.is_biased:
            predict_gains(terms, state, magnitudes, level_set, support, shape, room)
        sites, stream = _draw_sites(gains, len(magnitudes), rate, stream)
        if settings.is_biased:
            log_ratio -= _log_chance(gains, rate, sites, False)
        stream = advance(stream)
        log_ratio -= _add_filtered(terms, state, magnitudes, level_set, support, shape, sites, uniform(stream) < 0.5)
        if settings.is_biased and log_ratio > -math.inf:
            predict_gains(terms, state, magnitudes, level_set, support, shape, room)
            log_ratio += _log_chance(gains, rate, sites, True)
        stream = advance(stream)
        accepted = math.log(uniform(stream)) < log_ratio
        for site in sites:
            for offset in support.offsets[: shape.size]:
                x = Index(site // 2 + offset)
                if x >= Index(len(magnitudes)):
                    continue
                if accepted:
                    kept_labels[x], kept_magnitudes[x] = state.labels[x], magnitudes[x]
                magnitudes[x] = kept_magnitudes[x]
                if state.labels[x] != kept_labels[x]:
                    apply_flip(terms, state, x, kept_labels[x])
        density = min(density * math.exp(settings.learning_rate * (accepted - _ACCEPTANCE)), _MOST_DENSITY)
    return density


@inlined
def _draw_filter(support: Support, is_opening: bool, stream: Stream) -> tuple[Filter, Stream]:
    stream = advance(stream)
    width = _WIDTHS[0] * (_WIDTHS[1] / _WIDTHS[0]) ** uniform(stream)
    size = 1
    while size < len(support.distances) and support.distances[size] < width:
        size += 1
    stream = advance(stream)
    height = math.sqrt(width) * _HEIGHTS[0] * (_HEIGHTS[1] / _HEIGHTS[0]) ** uniform(stream)
    # The reference density resists a pyramid by its volume, which is about a third of its size times its height.
    return Filter(width, height * (_OPENING_UNIT if is_opening else 3 / size), size), stream


@inlined
def _slot(gain: int) -> Index:
    return Index(min(max(gain, _LEAST_GAIN), _MOST_GAIN) - _LEAST_GAIN)


@kernel
def _draw_sites(gains: np.ndarray, pixels: int, rate: float, stream: Stream) -> tuple[list[int], Stream]:
    """Each site with the chance `rate`, times its bias if there are gains."""
    sites: list[int] = []
    site = -1
    while True:
        stream = advance(stream)
        site += 1 + int(math.log(uniform(stream)) / math.log1p(-rate))
        if site >= 2 * pixels:
            return sites, stream
        stream = advance(stream)
        if gains.size == 0 or uniform(stream) < _BIAS[_slot(gains[site % 2, site // 2])]:
            sites.append(site)


@kernel
def _log_chance(gains: np.ndarray, rate: float, sites: list[int], is_reversed: bool) -> float:
    """The log chance of drawing just these sites, or their opposites, up to a constant."""
    misses, total = np.empty(len(_BIAS)), 0.0
    for i in range(len(_BIAS)):
        misses[i] = math.log1p(-rate * _BIAS[i])
    for direction in range(2):
        for gain in gains[direction]:
            if gain:
                total += misses[_slot(gain)] - misses[_slot(0)]
    for site in sites:
        slot = _slot(gains[(site + is_reversed) % 2, site // 2])
        total += math.log(_BIAS[slot]) - misses[slot]
    return total


@kernel
def _add_filtered(
    terms: Terms,
    state: State,
    magnitudes: np.ndarray,
    level_set: LevelSet,
    support: Support,
    shape: Filter,
    sites: list[int],
    backwards: bool,
) -> float:
    """Returns the rise in E + Σ|phi|. Pixels are taken forwards or `backwards`, so that the reverse step retraces them.

    Two points at one pixel could not be retraced in that order. Such a step is refused, as its reverse would be.
    """
    rise, last = 0.0, -1
    for i in range(len(sites)):
        centre, lowers = divmod(sites[len(sites) - 1 - i if backwards else i], 2)
        if centre == last or rise == math.inf:
            return math.inf
        height, last = -shape.height if lowers else shape.height, centre
        for k in range(shape.size):
            j = shape.size - 1 - k if backwards else k
            x = Index(centre + support.offsets[j])
            if is_free(terms, state, level_set, x):
                rise += lift(terms, state, magnitudes, level_set, x, height * (1 - support.distances[j] / shape.width))
    return rise
