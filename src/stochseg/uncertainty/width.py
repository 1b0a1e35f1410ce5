"""How wide the doubt about each region's size will come out, told cheaply and before any trial is run."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.misfit import Misfit
from stochseg.uncertainty.simulation import alike_errors, can_simulate
from stochseg.uncertainty.windows import Faces

_PIXELS_PER_PROBIT = 0.35  # for each face of a pixel; nuclei, rock and tissue gave 0.4 and more


def least_doubt(energy: BoundEnergy, draws: Draws, misfit: Misfit | None = None) -> np.ndarray:
    """(regions,) standard deviations, in pixels, that the instrument and the definition will add at least.

    A few draws after the warm-up are enough. It caches their `frequencies`, so they must not grow afterwards.
    """
    doubt = alike_errors(energy, draws) if can_simulate(energy) else np.zeros(energy.regions)
    if misfit is None:
        return doubt
    faces = Faces.of(energy.lattice, draws.flat(0), energy.regions).counts
    return np.hypot(doubt, _PIXELS_PER_PROBIT * np.linalg.norm(faces * misfit.strays, axis=1))
