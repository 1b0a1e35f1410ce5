"""Turns whole patches, across barriers that single flips cannot climb.

During warm-up the chains show where they disagree, and each lends its version of such a patch. The move puts one
version in, lets one heat-bath pass roughen it, and offers the result. The reverse would put in another version and
arrive at the present labels; the odds of both passes enter the Hastings ratio, after Jain and Neal's restricted scans.
"""

import math

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import State, Terms, apply_flip, flip_cost, seed_at
from stochseg.energy.streams import Stream, advance, below, new_key, open_stream, uniform
from stochseg.mcmc.disputes import Disputes, find_disputes
from stochseg.mcmc.moves.move import Move, WarmUp

_DISTANCE_POWER = 2  # a version is picked with odds that fall as this power of its distance
# Chains can dispute a third of a blurred volume. Only some patches are then tried, for a fraction of the sweeps' time.
_PIXELS_PER_TRY, _SHARE_PER_SWEEP = 2048, 1 / 300
_LEAST_LOG_ODDS = -100.0  # of a proposal, so that a product of chances does not underflow unnoticed


class Patches(Move):
    sweeps_per_try = 6
    disputes: Disputes | None = None

    def adapt(self, warm_up: WarmUp) -> None:
        # A start's outlines have not yet settled into the noise, so any feature would lose against its absence.
        if warm_up.has_run and not warm_up.is_brief and len(warm_up.labels) > 1:
            self.disputes = warm_up.once(_disputes)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        if self.disputes is not None:
            tries = -(-sweeps // self.sweeps_per_try)
            budget = max(_PIXELS_PER_TRY, _SHARE_PER_SWEEP * self.energy.lattice.size * sweeps / tries)
            pixels = float(min(budget if self.energy.blur else math.inf, len(self.disputes.pixels)))
            for _ in range(tries):
                self.workers.check()
                turn_patches(self.energy.terms, state, self.disputes, pixels, new_key(rng))


def _disputes(warm_up: WarmUp) -> Disputes:
    return find_disputes(warm_up.energy.lattice, warm_up.labels, warm_up.steady)


@kernel
def turn_patches(terms: Terms, state: State, disputes: Disputes, most: float, key: Stream) -> None:
    """Try each patch once, or with a chance that keeps their pixels to about `most`."""
    present, chances = np.empty(int(most), np.uint8), np.empty(state.costs.shape[1] - 1)
    stream, count = open_stream(key, 0), len(disputes.versions)
    picks = np.empty(count)
    for patch in range(len(disputes.starts) - 1):
        start, stop = disputes.starts[patch], disputes.starts[patch + 1]
        stream = advance(stream)
        if stop - start > most or uniform(stream) * len(disputes.pixels) > most:
            continue
        pixels, old, versions = disputes.pixels[start:stop], present[: stop - start], disputes.versions[:, start:stop]
        for i in range(len(pixels)):
            old[i] = state.labels[pixels[i]]
        # The way back leads through a version that is like the present labels; the way forth, through any other.
        _weigh_versions(state, pixels, versions, picks)
        stream = advance(stream)
        back = _pick(picks, stream)
        stream = advance(stream)
        forth = (back + 1 + below(stream, count - 1)) % count
        log_ratio = -math.log(picks[back])
        for reverse, version in ((True, back), (False, forth)):
            log_ratio -= _put(terms, state, pixels, versions[version])
            rise, log_odds, stream = _heat_bath(terms, state, pixels, old, reverse, chances, stream)
            log_ratio += (log_odds if reverse else -log_odds) - rise
        _weigh_versions(state, pixels, versions, picks)
        stream = advance(stream)
        if not math.log(uniform(stream)) < log_ratio + math.log(picks[forth]):
            _put(terms, state, pixels, old)


@inlined
def _weigh_versions(state: State, pixels: np.ndarray, versions: np.ndarray, picks: np.ndarray) -> None:
    for version in range(len(versions)):
        differing = 0
        for i in range(len(pixels)):
            differing += versions[version, i] != state.labels[pixels[i]]
        picks[version] = _DISTANCE_POWER * math.log1p(differing)
    _to_chances(picks)


@kernel
def _put(terms: Terms, state: State, pixels: np.ndarray, labels: np.ndarray) -> float:
    """Set the labels of some pixels, and return the rise in energy."""
    rise = 0.0
    for i in range(len(pixels)):
        if state.labels[pixels[i]] != labels[i]:
            rise += apply_flip(terms, state, pixels[i], labels[i])
    return rise


@inlined
def _heat_bath(
    terms: Terms, state: State, pixels: np.ndarray, goal: np.ndarray, forced: bool, chances: np.ndarray, stream: Stream
) -> tuple[float, float, Stream]:
    """Draw each label given all others, or be `forced` to `goal`. Returns the rise in energy and the log odds."""
    rise, log_odds, odds = 0.0, 0.0, 1.0
    for i in range(len(pixels)):
        x = pixels[i]
        if seed_at(terms.seeds, x):
            continue
        for label in range(1, len(chances) + 1):
            chances[label - 1] = 0.0 if label == state.labels[x] else flip_cost(terms, state, x, np.uint8(label))[0]
        _to_chances(chances)
        stream = advance(stream)
        chosen = goal[i] - 1 if forced else _pick(chances, stream)
        odds *= chances[chosen]
        if odds < 1e-200:
            log_odds, odds = log_odds + math.log(odds), 1.0
        if chosen + 1 != state.labels[x]:
            rise += apply_flip(terms, state, x, np.uint8(chosen + 1))
    return rise, log_odds + math.log(odds), stream


@inlined
def _to_chances(costs: np.ndarray) -> None:
    """Turn costs into probabilities, in place."""
    least, total = costs[0], 0.0
    for cost in costs:
        least = min(least, cost)
    for index in range(len(costs)):
        costs[index] = math.exp(max(least - costs[index], _LEAST_LOG_ODDS))
        total += costs[index]
    for index in range(len(costs)):
        costs[index] /= total


@inlined
def _pick(chances: np.ndarray, stream: Stream) -> int:
    rest, index = uniform(stream), 0
    for i in range(len(chances) - 1):
        rest -= chances[i]
        index += rest >= 0
    return index
