"""Turns whole patches, across barriers that single flips cannot climb.

During warm-up the chains show where they disagree, and each lends its version of such a patch. The move puts one
version in, lets one heat-bath pass roughen it, and offers the result. The reverse would put in another version and
arrive at the present labels; the odds of both passes enter the Hastings ratio, after Jain and Neal's restricted scans.
"""

import math

import numpy as np

from stochseg.energy.flips import Index, State, Terms, apply_flip, flip_cost, may_flip
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.jit import inlined, kernel
from stochseg.mcmc.disputes import Disputes, find_disputes
from stochseg.mcmc.moves.move import Move, WarmUp

import os
_SWEEPS_PER_TRY = int(os.environ.get("T",2))


class Patches(Move):
    disputes: Disputes | None = None

    def adapt(self, warm_up: WarmUp) -> None:
        self.disputes = warm_up.once(_disputes)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        if self.disputes is not None and len(self.disputes.versions) > 1:
            for _ in range(-(-sweeps // _SWEEPS_PER_TRY)):
                self.workers.check()
                turn_patches(self.energy.terms, state, self.disputes, new_key(rng))


def _disputes(warm_up: WarmUp) -> Disputes:
    return find_disputes(warm_up.energy.lattice, warm_up.labels, warm_up.steady)


@kernel
def turn_patches(terms: Terms, state: State, disputes: Disputes, key: Stream) -> None:
    """Try each patch once."""
    present, costs = np.empty(len(disputes.pixels), np.uint8), np.empty(state.costs.shape[1])
    stream, count = open_stream(key, 0), len(disputes.versions)
    for patch in range(len(disputes.starts) - 1):
        start, stop = disputes.starts[patch], disputes.starts[patch + 1]
        pixels, old = disputes.pixels[start:stop], present[start:stop]
        for i in range(len(pixels)):
            old[i] = state.labels[pixels[i]]
        stream = advance(stream)
        back = below(stream, count)
        stream = advance(stream)
        forth = (back + 1 + below(stream, count - 1)) % count
        log_ratio = 0.0
        for reverse, version in ((True, back), (False, forth)):
            log_ratio -= _put(terms, state, pixels, disputes.versions[version, start:stop])
            rise, log_odds, stream = _heat_bath(terms, state, pixels, old, reverse, costs, stream)
            log_ratio += (log_odds if reverse else -log_odds) - rise
        stream = advance(stream)
        if not math.log(uniform(stream)) < log_ratio:
            _put(terms, state, pixels, old)


@kernel
def _put(terms: Terms, state: State, pixels: np.ndarray, labels: np.ndarray) -> float:
    """Set the labels of some pixels, and return the rise in energy."""
    rise = 0.0
    for i in range(len(pixels)):
        if state.labels[pixels[i]] != labels[i]:
            rise += flip_cost(terms, state, pixels[i], labels[i])[0]
            apply_flip(terms, state, pixels[i], labels[i])
    return rise


@inlined
def _heat_bath(
    terms: Terms, state: State, pixels: np.ndarray, goal: np.ndarray, forced: bool, costs: np.ndarray, stream: Stream
) -> tuple[float, float, Stream]:
    """One pass that draws each label given all others, or is `forced` to `goal`: its rise in energy and its log odds."""
    rise, log_odds = 0.0, 0.0
    for i in range(len(pixels)):
        x = pixels[i]
        if not may_flip(terms, state, x):
            continue
        least, total = 0.0, 0.0
        for label in range(1, len(costs)):
            costs[label] = 0.0 if label == state.labels[x] else flip_cost(terms, state, x, np.uint8(label))[0]
            least = min(least, costs[label])
        stream, chosen = advance(stream), goal[i]
        for label in range(1, len(costs)):
            total += math.exp(least - costs[label])
        if not forced:
            ticket, chosen = uniform(stream) * total, np.uint8(0)
            while ticket >= 0 and chosen < len(costs) - 1:
                chosen = np.uint8(chosen + 1)
                ticket -= math.exp(least - costs[Index(chosen)])
        rise += costs[chosen]
        log_odds += least - costs[chosen] - math.log(total)
        if chosen != state.labels[x]:
            apply_flip(terms, state, x, chosen)
    return rise, log_odds, stream
