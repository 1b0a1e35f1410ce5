"""The Metropolis-Hastings step at one pixel, in two stages.

Most proposals fail, so each is first screened on a guess at its cost, which looks at no neighbour. The odds of passing
the screen enter the Hastings ratio, as do those of being proposed at all: -log of these is the `proposal_cost` at a
pixel without dissent. So the step leaves exp(-E · coldness) invariant, however poor the guess.
"""

import math

import numpy as np

from stochseg.core.jit import float32, inlined, int64
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, data_change, flip_cost, likely_boundary_change, may_flip
from stochseg.energy.streams import Stream, advance, below, uniform

ALWAYS_PROPOSED = _ZERO = float32(0)
_ABSENT_WEIGHT = 2  # the weight, beside its neighbours' 255, of a label that the pixel does not touch
_LAZINESS = float32(0.05)  # a sure flip with a sure reverse would alternate for ever, so it fails this often
_LOGS = np.log(np.arange(1024).clip(1)).astype(np.float32)
_CEILINGS = -np.log(np.arange(257).clip(2.0**-25) / 256).astype(np.float32)  # of -log(u), by the first byte of u


@inlined
def propose_flip(
    terms: Terms, state: State, x: Index, proposal_cost: float, coldness: float, stream: Stream
) -> tuple[np.uint8, bool, Stream]:
    """A new label for pixel `x`, whether it may pass the screen, and the stream whose value will decide."""
    others = state.costs.shape[1] - 2
    if others == 1:
        new = np.uint8(3 - state.labels[x])
    else:
        stream = advance(stream)
        new = _pick_label(terms, state, x, below(stream, state.dissent[x] + _ABSENT_WEIGHT * others), others)
    stream = advance(stream)
    may_pass = _screen(terms, state, x, new, proposal_cost, coldness) < _CEILINGS[stream >> Index(56)]
    return new, may_pass & (new != state.labels[x]), stream


@inlined
def _screen(terms: Terms, state: State, x: Index, new: np.uint8, proposal_cost: float, coldness: float) -> float:
    guess = likely_boundary_change(terms, x, state.dissent[x]) + data_change(terms, state, x, new)
    return guess * coldness - (proposal_cost if state.dissent[x] == 0 else _ZERO)


@inlined
def accepts(
    terms: Terms, state: State, x: Index, new: np.uint8, proposal_cost: float, coldness: float, stream: Stream
) -> bool:
    """Whether the proposal passes both the screen and Metropolis's rule."""
    others, before = state.costs.shape[1] - 2, int64(state.dissent[x])
    cost, after = flip_cost(terms, state, x, new)
    screen = max(_screen(terms, state, x, new, proposal_cost, coldness), _ZERO)
    reverse = (likely_boundary_change(terms, x, after) - data_change(terms, state, x, new)) * coldness
    barrier = (
        cost * coldness
        + max(reverse, proposal_cost if after == 0 else _ZERO)
        - (proposal_cost if before == 0 else _ZERO)
    )
    if others > 1:
        support = _support(terms, state, x, new)
        barrier += _log_pick(support, before, others) - _log_pick(support + after - before, after, others)
    height = screen + max(barrier - screen, _ZERO, _LAZINESS + min(barrier - screen, _ZERO))
    first_byte = stream >> Index(56)
    passes = height < _CEILINGS[first_byte + Index(1)]
    if (height < _CEILINGS[first_byte]) != passes:
        passes = uniform(stream) < math.exp(-height)
    return passes and may_flip(terms, state, x, new)


@inlined
def _pick_label(terms: Terms, state: State, x: Index, pick: int, others: int) -> np.uint8:
    """A disagreeing neighbour's label by its weight, or less often any other. A `pick` beyond those keeps the label."""
    old = state.labels[x]
    for j in range(len(terms.offsets)):
        label = state.labels[x + terms.offsets[j]]
        pick -= terms.weights[j] * ((label != old) & (label != OUTSIDE))
        if pick < 0:
            return label
    return np.uint8((old + pick // _ABSENT_WEIGHT) % (others + 1) + 1) if pick < _ABSENT_WEIGHT * others else old


@inlined
def _support(terms: Terms, state: State, x: Index, label: np.uint8) -> int:
    total = 0
    for j in range(len(terms.offsets)):
        total += terms.weights[j] * (state.labels[x + terms.offsets[j]] == label)
    return total


@inlined
def _log_pick(support: int, dissent: int, others: int) -> float:
    return _LOGS[Index(support + _ABSENT_WEIGHT)] - _LOGS[Index(dissent + _ABSENT_WEIGHT * others)]
