"""The footprints of the local level-set moves: balls of a few sizes, as offsets in the flat lattice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.energy.streams import Stream, uniform
from stochseg.mcmc.moves.levelsets.phi import LevelSetMove

_FALL = 4.0  # each ball gets this much less work than the next smaller, since on a rough phi it seldom turns a pixel


class Balls(NamedTuple):
    """A ball that runs off one side of the image comes back on the other. No move's exactness rests on its shape."""

    offsets: np.ndarray  # of all balls, each in rising order
    starts: np.ndarray  # ball b is offsets[starts[b] : starts[b + 1]]
    widths: np.ndarray  # in shortest pixel sides
    chances: np.ndarray  # that a step takes this ball or an earlier one

    @classmethod
    def of(cls, lattice: Lattice, radii: Sequence[int]) -> "Balls":
        offsets = [_ball(lattice, radius) for radius in radii]
        starts = np.cumsum([0, *map(len, offsets)])
        odds = _FALL ** -np.arange(len(radii)) / np.diff(starts)
        return cls(np.concatenate(offsets), starts, 2.0 * np.array(radii) + 1, np.cumsum(odds) / odds.sum())

    @property
    def mean_size(self) -> float:
        return float(np.diff(self.chances, prepend=0) @ np.diff(self.starts))


class BallMove(LevelSetMove):
    """A move whose step stays within a random ball."""

    radii: tuple[int, ...] = (0, 1, 2, 4, 8, 16)
    passes: float  # how often a sweep's balls cover each pixel, for each level set

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        self.balls = Balls.of(energy.lattice, self.radii)
        self.usual_steps = self.steps_to_cover(self.balls, self.passes)
        self.steps_per_call = max(1, round(LevelSetMove.steps_per_call / self.balls.mean_size))

    def steps_to_cover(self, balls: Balls, passes: float) -> int:
        return max(1, round(passes * (self.energy.regions - 1) * self.energy.lattice.size / balls.mean_size))


def _ball(lattice: Lattice, radius: int) -> np.ndarray:
    sides = np.array(lattice.sides) / min(lattice.sides)
    # A ball wider than the image would meet a pixel twice.
    reach = np.minimum((radius + 0.5) // sides, np.array(lattice.extent) // 2).astype(int)
    steps = np.indices(2 * reach + 1).reshape(len(reach), -1).T - reach
    return steps[np.linalg.norm(steps * sides, axis=1) < radius + 0.5] @ lattice.strides


@inlined
def pick_ball(balls: Balls, stream: Stream) -> tuple[np.ndarray, float]:
    """The offsets and the width of a random ball."""
    ticket, ball = uniform(stream), 0
    while ticket > balls.chances[ball]:
        ball += 1
    return balls.offsets[balls.starts[ball] : balls.starts[ball + 1]], balls.widths[ball]
