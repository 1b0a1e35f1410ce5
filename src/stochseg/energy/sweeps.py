"""Metropolis sweeps whose work follows the boundary. Samplers run them at heat 1, optimisers below it.

A whole sweep passes over the pixels in a fixed order. On arrival, a pixel with dissent always gets a proposal, and one
without gets it at a low rate. A focused sweep goes through a fixed list of pixels instead.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import float32, inlined, kernel
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, apply_flip
from stochseg.energy.metropolis import ALWAYS_PROPOSED, accepts, propose_flip
from stochseg.energy.streams import Stream, advance, open_stream, uniform

_WHOLE_EVERY = 4  # sweeps, when there is a focus


class Plan(NamedTuple):
    """Where sweeps go. It never depends on the present labels."""

    edges: np.ndarray  # block b runs from pixel edges[b] to edges[b + 1]
    interior_rate: float  # the chance of a proposal at a pixel without dissent
    batch: int  # pixels of a group that are visited as one; blur lets them affect each other, and then it is 1
    focus: np.ndarray  # uint32 pixels that are known to be in doubt
    groups: np.ndarray  # edges that cut `focus`, equally often for each block, into pixels out of each other's reach


@kernel
def sweep_blocks(
    terms: Terms, plan: Plan, sweeps: int, heat: float, key: Stream, state: State, blocks: np.ndarray
) -> None:
    """Sweep each of these blocks several times. A block's random numbers depend on no other block."""
    words, coldness = state.dissent.view(np.uint64), float32(1 / heat)
    proposals = np.empty(plan.batch, np.uint32), np.empty(plan.batch, np.uint8), np.empty(plan.batch, np.uint64)
    groups = (len(plan.groups) - 1) // (len(plan.edges) - 1)
    for block in blocks:
        stream = open_stream(key, block)
        start, stop = Index(plan.edges[block]), Index(plan.edges[block + 1])
        for sweep in range(sweeps):
            if sweep % _WHOLE_EVERY == 0 or not len(plan.focus):
                stream = _sweep_whole(terms, state, words, start, stop, plan.interior_rate, coldness, stream)
                continue
            for group in range(block * groups, (block + 1) * groups):
                for first in range(plan.groups[group], plan.groups[group + 1], plan.batch):
                    pixels = plan.focus[first : min(first + plan.batch, plan.groups[group + 1])]
                    stream = _visit_apart(terms, state, pixels, proposals, coldness, stream)


@inlined
def _visit_apart(
    terms: Terms, state: State, pixels: np.ndarray, proposals: tuple[np.ndarray, ...], coldness: float, stream: Stream
) -> Stream:
    """Visit pixels that cannot affect each other. Sifting them in stages leaves no branch to mispredict."""
    where, labels, streams = proposals
    screened = accepted = Index(0)
    for x in pixels:
        new, may_pass, stream = propose_flip(terms, state, Index(x), ALWAYS_PROPOSED, coldness, stream)
        where[screened], labels[screened], streams[screened] = x, new, stream
        screened += Index(may_pass)
    for i in range(screened):
        x, new = Index(where[i]), labels[i]
        where[accepted], labels[accepted] = x, new
        accepted += Index(accepts(terms, state, x, new, ALWAYS_PROPOSED, coldness, streams[i]))
    for i in range(accepted):
        apply_flip(terms, state, Index(where[i]), labels[i])
    return stream


@inlined
def _sweep_whole(
    terms: Terms,
    state: State,
    words: np.ndarray,
    x: Index,
    stop: Index,
    interior_rate: float,
    coldness: float,
    stream: Stream,
) -> Stream:
    proposal_cost, mean_gap = float32(-math.log(interior_rate)), -1 / math.log1p(-interior_rate)
    while x < stop:
        stream = advance(stream)
        next_interior = x + Index(-math.log(uniform(stream)) * mean_gap)
        end = min(next_interior + Index(1), stop)
        while x < end:
            if state.dissent[x] == 0:
                x = min(_next_dissenter(words, x, end), next_interior)
                if x >= end or state.labels[x] == OUTSIDE:
                    break
            new, may_pass, stream = propose_flip(terms, state, x, proposal_cost, coldness, stream)
            if may_pass and accepts(terms, state, x, new, proposal_cost, coldness, stream):
                apply_flip(terms, state, x, new)
            x += Index(1)
        x = end
    return stream


@inlined
def _next_dissenter(words: np.ndarray, x: Index, end: Index) -> Index:
    """The first pixel from `x` on that has dissent, or any index from `end` on if there is none before it."""
    word = words[x >> Index(3)] >> (Index(8) * (x & Index(7)))
    while word == 0:
        x = (x | Index(7)) + Index(1)
        if x >= end:
            return x
        word = words[x >> Index(3)]
    return x + (trailing_zeros(word) >> Index(3))
