"""Where chains set out from."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.picked import PickedEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.coarse_to_fine import CoarseToFine

# The slackest start holds specks and bridges that the stiffest lacks, so agreement between them has to be earned.
# The range leans low, as a chain sheds a spurious piece far sooner than it grows a missing one.
_STIFFNESS = (0.55, 1.2)
# Added to the background's cost, or taken from it. It just cancels the reach of the marks where that is sure.
_LEANING = 4.0


def starts_apart(
    energy: BoundEnergy, pyramid: Pyramid, costs: np.ndarray, rngs: list[np.random.Generator], workers: Workers
) -> list[State]:
    """One state for each generator, each from its own search under another smoothness.

    Picked objects start from too little to too much instead, so that chains differ by whole parts.
    """
    if isinstance(energy, PickedEnergy) and len(rngs) > 1:
        leanings = np.linspace(-_LEANING, _LEANING, len(rngs))
        return workers.map(lambda c: _leaning(energy, pyramid, costs, leanings[c], rngs[c]), range(len(rngs)))
    searcher = CoarseToFine(energy, pyramid, costs)
    stiffness = np.geomspace(*_STIFFNESS, len(rngs)).tolist() if len(rngs) > 1 else [1.0]
    return workers.map(lambda c: searcher.search(rngs[c], stiffness=stiffness[c], workers=workers), range(len(rngs)))


def _leaning(
    energy: BoundEnergy, pyramid: Pyramid, costs: np.ndarray, leaning: float, rng: np.random.Generator
) -> State:
    """A search in which each pixel of the background costs `leaning` more."""
    tilted = costs.copy()
    tilted[:, 1] += leaning / energy.temperature
    state = CoarseToFine(energy, pyramid, tilted).search(rng)
    state.costs[:] = costs
    return state
