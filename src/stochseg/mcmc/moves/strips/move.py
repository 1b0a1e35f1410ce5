"""Propose new heights for a stretch of outline, and accept them by the true energy."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, apply_flip, data_cost, flip_cost, seed_at
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.jit import float32, inlined, int64, kernel
from stochseg.mcmc.moves.move import Move, WarmUp
from stochseg.mcmc.moves.strips.heights import CLASSES, MOST_SLOPE, Odds, draw_heights, new_trellis, path_odds
from stochseg.mcmc.moves.strips.layout import FIRST, LEVEL, PIXEL, STOP, WINDOW, Layout, lay_out

_STRETCH = 22  # columns in one proposal; about two in three are then accepted
_CONTEXT = 2  # fixed columns at each end, as far as the energy reaches
_SWEEPS_PER_PASS = 6
_HIGHEST = float32(20)  # costs are cut off here for the proposal, so that no odds underflow


class Strips(Move):
    first_thin = 2
    axes: tuple[tuple[Layout, Odds], ...] = ()

    def adapt(self, warm_up: WarmUp) -> None:
        self.axes = warm_up.once(_lay_out)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        for _ in range(-(-sweeps // _SWEEPS_PER_PASS)):
            self.workers.check()
            for layout, odds in self.axes:
                redraw_strips(self.energy.terms, state, layout, odds, new_key(rng))


def _lay_out(warm_up: WarmUp) -> tuple[tuple[Layout, Odds], ...]:
    energy = warm_up.energy
    strides, served = energy.lattice.strides.tolist(), np.zeros(energy.lattice.size, bool)
    versions = warm_up.labels[::-1]  # the last chain started smoothest
    return tuple(
        (lay_out(versions, across, along, served), _odds(energy, across, along))
        for across, along in (strides, strides[::-1])
    )


def _odds(energy: BoundEnergy, across: int, along: int) -> Odds:
    """The boundary term of an outline that has nothing else nearby."""
    weight_at = dict(zip(energy.lattice.offsets.tolist(), energy.lattice.stencil.weights.tolist(), strict=True))
    up, side, corner = weight_at[across], weight_at[along], weight_at[across + along]
    price = energy.smoothness * energy.lattice.stencil.unit
    slope = np.arange(-MOST_SLOPE, MOST_SLOPE + 1)
    length = price * (side * abs(slope) + corner * (abs(slope - 1) + abs(slope + 1) - 2))
    # The dissent that one neighbouring column adds to the top pixel, by the class of the slope towards it.
    exposed = np.array([2 * corner + side, corner + side, corner, 0, 0])
    top = up + exposed[::-1, None] + exposed
    excess = energy.terms.dissent_costs[top] - price * top / 2
    bend = excess + excess[::-1, ::-1]
    by_class = np.exp(-length.clip(0, _HIGHEST)) * (slope.clip(-2, 2) + 2 == np.arange(CLASSES)[:, None])
    return Odds(
        by_class.astype(np.float32), np.exp(-bend.clip(0, _HIGHEST / 2), dtype=np.float32), price * (up + 2 * corner)
    )


@kernel
def redraw_strips(terms: Terms, state: State, layout: Layout, odds: Odds, key: Stream) -> None:
    """Offer new heights to each stretch of each strip."""
    most = _STRETCH + 2 * _CONTEXT
    trellis = new_trellis(most)
    old, new, stream = np.empty(most, np.int64), np.empty(most, np.int64), open_stream(key, 0)
    for strip in range(len(layout.labels)):
        start, stop, pair = layout.starts[strip], layout.starts[strip + 1], layout.labels[strip]
        stream = advance(stream)
        phase = below(stream, _STRETCH) if stop - start > _STRETCH else 0
        for first in range(start - phase, stop, _STRETCH):
            lowest = max(first - _CONTEXT, start)
            columns = layout.columns[lowest : min(first + _STRETCH + _CONTEXT, stop)]
            for c in range(len(columns)):
                is_free = first <= lowest + c < first + _STRETCH
                old[c] = _read_column(
                    terms, state, columns[c], layout.across, pair, is_free, odds.rim, trellis.weights[c]
                )
                trellis.levels[c] = columns[c, LEVEL]
            stream = advance(draw_heights(trellis, odds, len(columns), new, stream))
            rise = _move_outline(terms, state, columns, layout.across, pair, old, new)
            if not math.log(uniform(stream)) < path_odds(trellis, odds, old, new, len(columns)) - rise:
                _move_outline(terms, state, columns, layout.across, pair, new, old)


@inlined
def _read_column(
    terms: Terms,
    state: State,
    column: np.ndarray,
    across: int,
    pair: np.ndarray,
    is_free: bool,
    rim_bonus: float,
    weights: np.ndarray,
) -> int:
    """The outline's height in a window, with the odds of each height that it may take written to `weights`.

    It may move only if it crosses the window once, and only as far as leaves all other crossings as they are.
    So whatever it does, the reverse move finds the same choices.
    """
    low, high, first, stop = pair[0], pair[1], column[FIRST], column[STOP]
    is_low = is_high = is_fixed = 0  # a bit for each pixel; beyond the border, the label is taken to go on
    for i in range(first, stop):
        x = Index(column[PIXEL] + i * across)
        is_low |= int64(state.labels[x] == low) << i
        is_high |= int64(state.labels[x] == high) << i
        is_fixed |= int64(seed_at(terms.seeds, x) != 0) << i
    is_low |= (1 << first) - 1
    is_high |= (1 << WINDOW) - (1 << stop)
    crossings = (is_low << 1) & is_high
    for h in range(len(weights)):
        weights[h] = 0.0
    if crossings == 0 or crossings & (crossings - 1):
        height = 0
        for i in range(WINDOW):
            height += is_low >> i & 1
        weights[height] = 1.0
        return height
    height = int64(trailing_zeros(crossings))
    if not is_free:
        weights[height] = 1.0
        return height
    can_fall, can_rise = is_low & (is_low << 1) & ~is_fixed, is_high & (is_high >> 1) & ~is_fixed
    bottom = max(64 - int64(leading_zeros(~can_fall & ((1 << height) - 1))), first)
    top = min(height + int64(trailing_zeros(~can_rise >> height)), stop)
    for h in range(len(weights)):
        weights[h] = np.inf
    cost, bonus = float32(0), float32(rim_bonus)
    least = weights[Index(bottom)] = -bonus if bottom == first else cost
    for i in range(bottom, top):
        x = Index(column[PIXEL] + i * across)
        cost += data_cost(terms, state.costs, x, low) - data_cost(terms, state.costs, x, high)
        here = cost - bonus if i + 1 == stop else cost
        weights[Index(i + 1)], least = here, min(least, here)
    for h in range(len(weights)):
        weights[h] = _rough_exp(min(weights[h] - least, _HIGHEST)) if weights[h] < np.inf else float32(0)
    return height


@inlined
def _rough_exp(cost: float) -> float:
    """Close enough to exp(-cost) for a proposal, and several times cheaper."""
    power = float32(1) - cost * float32(1 / 256)
    for _ in range(8):
        power *= power
    return power


@inlined
def _move_outline(
    terms: Terms, state: State, columns: np.ndarray, across: int, pair: np.ndarray, old: np.ndarray, new: np.ndarray
) -> float:
    """Flip the pixels between two sets of heights, and return the rise in energy."""
    rise = 0.0
    for c in range(len(columns)):
        label = pair[int64(new[c] < old[c])]
        for i in range(min(old[c], new[c]), max(old[c], new[c])):
            x = Index(columns[c, PIXEL] + i * across)
            rise += flip_cost(terms, state, x, label)[0]
            apply_flip(terms, state, x, label)
    return rise
