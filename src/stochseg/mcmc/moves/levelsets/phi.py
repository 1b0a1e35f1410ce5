"""The level sets that these moves share.

M regions take M - 1 level sets and a null region: a level set is positive on its own region and negative elsewhere.
A step draws the null region and one level set, and changes that only on those two regions. The signs are the labels,
so only |phi| is stored, and one array of it serves all level sets.

The energy sees signs alone, which would leave |phi| free to wander off. So each pixel's phi has the reference density
exp(-|phi|) / 2. It is the same for either sign, and therefore the labels follow exp(-E).
"""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, apply_flip, may_flip, seed_at
from stochseg.energy.streams import Stream, advance, below
from stochseg.mcmc.moves.reversible import ReversibleMove

_MOST_OPENING_SWEEPS = 8  # in one run. A longer warm-up has no use for more, and they are costly


class LevelSet(NamedTuple):
    own: np.uint8  # the label where it is positive
    null: np.uint8


class LevelSetMove(ReversibleMove):
    """Under the reference density phi is rough, and a wide step turns only scattered pixels.

    A chain's start is free, though. So |phi| sets out flat and close to zero, where a wide step turns a whole patch,
    and only steps change it in the *opening*, the first stretch of warm-up. After that each run draws it afresh.
    """

    first_magnitude: float
    opening_steps: int  # in a sweep of the opening
    usual_steps: int  # in any later sweep

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self.magnitudes, self.is_setting_out = np.empty(0, np.float32), True

    def own_arrays(self) -> list[np.ndarray]:
        return [self.magnitudes]

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        self.is_setting_out &= self.is_warming_up
        self.steps_per_sweep = self.opening_steps if self.is_setting_out else self.usual_steps
        if not self.steps_per_sweep:
            return
        if not self.is_setting_out:
            # Given the labels, this is an exact draw of |phi|, whichever move has changed them.
            self.magnitudes = rng.standard_exponential(len(state.labels), np.float32)
        elif not len(self.magnitudes):
            self.magnitudes = np.full(len(state.labels), self.first_magnitude, np.float32)
        super().run(state, min(sweeps, _MOST_OPENING_SWEEPS) if self.is_setting_out else sweeps, rng)


@inlined
def pick_level_set(state: State, stream: Stream) -> tuple[LevelSet, Stream]:
    regions = state.costs.shape[1] - 1
    if regions == 2:
        return LevelSet(np.uint8(2), np.uint8(1)), stream
    stream = advance(stream)
    null = below(stream, regions)
    stream = advance(stream)
    return LevelSet(np.uint8((null + 1 + below(stream, regions - 1)) % regions + 1), np.uint8(null + 1)), stream


@inlined
def is_free(terms: Terms, state: State, level_set: LevelSet, x: Index) -> bool:
    """Whether a step may change phi at `x`, which may lie off the lattice. The step leaves the answer as it is."""
    if x >= Index(len(state.labels)):
        return False
    return ((state.labels[x] == level_set.own) | (state.labels[x] == level_set.null)) and seed_at(terms.seeds, x) == 0


@inlined
def sign_at(state: State, level_set: LevelSet, x: Index) -> float:
    return 1.0 if state.labels[x] == level_set.own else -1.0


@inlined
def other_label(state: State, level_set: LevelSet, x: Index) -> np.uint8:
    return np.uint8(level_set.own + level_set.null - state.labels[x])


@inlined
def lift(terms: Terms, state: State, magnitudes: np.ndarray, level_set: LevelSet, x: Index, height: float) -> float:
    """Add `height` to phi at `x`. Returns the rise in E + Σ|phi|, which is infinite if the topology forbids it."""
    depth = magnitudes[x] + height * sign_at(state, level_set, x)
    rise, magnitudes[x] = abs(depth) - magnitudes[x], abs(depth)
    if depth >= 0:
        return rise
    new = other_label(state, level_set, x)
    return rise + apply_flip(terms, state, x, new) if may_flip(terms, state, x, new) else math.inf
