"""Where chains set out from."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.workers import Workers

# The slackest start holds specks and bridges that the stiffest lacks, so agreement between them has to be earned.
_STIFFNESS = (0.65, 1.5)


def starts_apart(
    energy: BoundEnergy, pyramid: Pyramid, costs: np.ndarray, rngs: list[np.random.Generator], workers: Workers
) -> list[State]:
    """One state for each generator, each from its own search under another smoothness."""
    searcher = CoarseToFine(energy, pyramid, costs)
    stiffness = np.geomspace(*_STIFFNESS, len(rngs)).tolist() if len(rngs) > 1 else [1.0]
    return workers.map(lambda c: searcher.search(rngs[c], stiffness=stiffness[c], workers=workers), range(len(rngs)))
