"""Where chains set out from."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.coarse_to_fine import CoarseToFine

# The slackest start holds specks and bridges that the stiffest lacks, so agreement between them has to be earned.
# The range leans low, as a chain sheds a spurious piece far sooner than it grows a missing one.
# It is lower still under blur, which hides thin parts from a search.
_STIFFNESS = (0.55, 1.2), (0.42, 0.8)


def starts_apart(
    energy: BoundEnergy, pyramid: Pyramid, costs: np.ndarray, rngs: list[np.random.Generator], workers: Workers
) -> list[State]:
    """One state for each generator, each from its own search under another smoothness."""
    searcher = CoarseToFine(energy, pyramid, costs)
    stiffness = np.geomspace(*_STIFFNESS[energy.blur is not None], len(rngs)).tolist() if len(rngs) > 1 else [1.0]
    return workers.map(lambda c: searcher.search(rngs[c], stiffness=stiffness[c], workers=workers), range(len(rngs)))
