"""The Metropolis-Hastings step at one pixel, in two stages.

Most offers are hopeless, so each is first screened on a guess at its cost, which looks at no neighbour. The odds of
passing the screen enter the Hastings ratio, as do those of being offered at all: -log of these is the `toll` at a
pixel without dissent. So the step leaves exp(-E · coldness) invariant, however poor the guess.
"""

import math

import numpy as np

from stochseg.core.jit import float32, inlined, int64
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, data_change, flip_cost, likely_boundary_change, may_flip
from stochseg.energy.streams import Stream, advance, below, uniform

NO_TOLL = _ZERO = float32(0)
_STRANGER = 2  # the weight, beside its neighbours' 255, with which a pixel is offered a label that it does not touch
_HESITATION = float32(0.05)  # a sure flip with a sure reverse would alternate for ever, so it fails this often
_LOGS = np.log(np.arange(1024).clip(1)).astype(np.float32)
_CEILINGS = -np.log(np.arange(257).clip(2.0**-25) / 256).astype(np.float32)  # of -log(u), by the first byte of u


@inlined
def make_offer(
    terms: Terms, state: State, x: Index, toll: float, coldness: float, stream: Stream
) -> tuple[np.uint8, bool, Stream]:
    """A new label for pixel `x`, whether it may pass the screen, and the stream whose value will decide."""
    rivals = state.costs.shape[1] - 2
    if rivals == 1:
        new = np.uint8(3 - state.labels[x])
    else:
        stream = advance(stream)
        new = _pick_rival(terms, state, x, below(stream, state.dissent[x] + _STRANGER * rivals), rivals)
    stream = advance(stream)
    has_hope = _screen(terms, state, x, new, toll, coldness) < _CEILINGS[stream >> Index(56)]
    return new, has_hope & (new != state.labels[x]), stream


@inlined
def _screen(terms: Terms, state: State, x: Index, new: np.uint8, toll: float, coldness: float) -> float:
    guess = likely_boundary_change(terms, x, state.dissent[x]) + data_change(terms, state, x, new)
    return guess * coldness - (toll if state.dissent[x] == 0 else _ZERO)


@inlined
def accepts(terms: Terms, state: State, x: Index, new: np.uint8, toll: float, coldness: float, stream: Stream) -> bool:
    """Whether the offer passes both the screen and Metropolis's rule."""
    rivals, before = state.costs.shape[1] - 2, int64(state.dissent[x])
    cost, after = flip_cost(terms, state, x, new)
    screen = max(_screen(terms, state, x, new, toll, coldness), _ZERO)
    reverse = (likely_boundary_change(terms, x, after) - data_change(terms, state, x, new)) * coldness
    barrier = cost * coldness + max(reverse, toll if after == 0 else _ZERO) - (toll if before == 0 else _ZERO)
    if rivals > 1:
        support = _support(terms, state, x, new)
        barrier += _log_pick(support, before, rivals) - _log_pick(support + after - before, after, rivals)
    height = screen + max(barrier - screen, _ZERO, _HESITATION + min(barrier - screen, _ZERO))
    first_byte = stream >> Index(56)
    passes = height < _CEILINGS[first_byte + Index(1)]
    if (height < _CEILINGS[first_byte]) != passes:
        passes = uniform(stream) < math.exp(-height)
    return passes and may_flip(terms, state, x, new)


@inlined
def _pick_rival(terms: Terms, state: State, x: Index, ticket: int, rivals: int) -> np.uint8:
    """Tickets go to disagreeing neighbours by weight, then a few to each other label. Any left over offer none."""
    old = state.labels[x]
    for j in range(len(terms.offsets)):
        label = state.labels[x + terms.offsets[j]]
        ticket -= terms.weights[j] * ((label != old) & (label != OUTSIDE))
        if ticket < 0:
            return label
    return np.uint8((old + ticket // _STRANGER) % (rivals + 1) + 1) if ticket < _STRANGER * rivals else old


@inlined
def _support(terms: Terms, state: State, x: Index, label: np.uint8) -> int:
    total = 0
    for j in range(len(terms.offsets)):
        total += terms.weights[j] * (state.labels[x + terms.offsets[j]] == label)
    return total


@inlined
def _log_pick(support: int, dissent: int, rivals: int) -> float:
    return _LOGS[Index(support + _STRANGER)] - _LOGS[Index(dissent + _STRANGER * rivals)]
