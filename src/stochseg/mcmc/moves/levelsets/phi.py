"""The level sets that these moves share.

M regions take M - 1 level sets and a null region: a level set is positive on its own region and negative elsewhere.
A step draws the null region and one level set, and changes that only on those two regions. The signs are the labels,
so only |phi| is stored, and one array of it serves all level sets.

The energy sees signs alone, which would leave |phi| free to wander off. So each pixel's phi has the reference density
exp(-|phi|) / 2. It is the same for either sign, and therefore the labels follow exp(-E).
"""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, seed_at
from stochseg.energy.streams import Stream, advance, below
from stochseg.mcmc.moves.levelsets.balls import Balls
from stochseg.mcmc.moves.reversible import ReversibleMove

_FLAT = 0.05  # the mean of a flat |phi|, times the ball's size; a step lifts by about 1 / size, and so turns it whole
_FALL = 4.0  # each ball gets this much less work than the next smaller, since on a rough phi it seldom turns a pixel


class LevelSet(NamedTuple):
    own: np.uint8  # the label where it is positive
    null: np.uint8


class LevelSetMove(ReversibleMove):
    """Under the reference density phi is rough, and a wide ball turns only scattered pixels.

    A chain's start is free, though. So the first stretch of warm-up sets out from a flat phi, on which a step turns a
    whole patch, and goes from wide balls to narrow ones. A narrow ball first clears the specks: otherwise a wide one
    could wipe out an object, and pay for that with the specks that it removes.
    """

    radii: tuple[int, ...] = (0, 1, 2, 4, 8, 16)
    passes: float  # how often a sweep's balls cover each pixel, for each level set
    opening: int  # sweeps with each ball from a flat phi

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self.balls, self.magnitudes = Balls.of(energy.lattice, self.radii), np.empty(energy.lattice.size, np.float32)
        self.is_setting_out = True
        self._usual_work = _FALL ** -np.arange(len(self.radii))
        self._share(self._usual_work)

    def own_arrays(self) -> list[np.ndarray]:
        return [self.magnitudes]

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        self.is_setting_out &= self.is_warming_up
        if self.is_setting_out:
            self._set_out(state, rng)
        # Given the labels, this is an exact draw of |phi|, whichever move has changed them.
        self._run_afresh(state, sweeps, 1.0, rng)

    def _set_out(self, state: State, rng: np.random.Generator) -> None:
        patches = np.eye(len(self.radii))[1:]
        for work in (*patches[:1], *patches[::-1]):
            self._share(work)
            earlier = state.copy()
            self._run_afresh(state, self.opening, _FLAT / float(work @ np.diff(self.balls.starts)), rng)
            # A flat phi favours whole patches beyond what the energy says, which would wear a faint object away.
            if self.energy.value(state) > self.energy.value(earlier):
                for array, saved in zip(state, earlier, strict=True):
                    array[...] = saved
        self._share(self._usual_work)

    def _run_afresh(self, state: State, sweeps: int, scale: float, rng: np.random.Generator) -> None:
        rng.standard_exponential(dtype=np.float32, out=self.magnitudes)
        self.magnitudes *= scale
        super().run(state, sweeps, rng)

    def _share(self, work: np.ndarray) -> None:
        self.balls, size = self.balls.sharing(work)
        self.steps_per_sweep = max(1, round(self.passes * (self.energy.regions - 1) * len(self.magnitudes) / size))
        self.steps_per_call = max(1, round(ReversibleMove.steps_per_call / size))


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
