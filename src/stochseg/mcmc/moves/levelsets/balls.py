"""The footprints of the level-set moves: balls of a few sizes, as offsets in the flat lattice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined
from stochseg.energy.lattice import Lattice
from stochseg.energy.streams import Stream, uniform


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
        return cls(np.concatenate(offsets), starts, 2.0 * np.array(radii) + 1, np.ones(len(radii)))

    def sharing(self, work: np.ndarray) -> tuple["Balls", float]:
        """These balls, drawn so that they touch pixels in the proportions `work`; and their mean size then."""
        odds = work / np.diff(self.starts)
        return self._replace(chances=np.cumsum(odds) / odds.sum()), float(work.sum() / odds.sum())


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
