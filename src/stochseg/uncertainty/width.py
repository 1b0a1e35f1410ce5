"""How wide the doubt about each region's size will come out, told cheaply and before any trial is run."""

import numpy as np

from stochseg.fitting.resolve import Fit
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.misfit import misfit
from stochseg.uncertainty.quantity import ExactDraws
from stochseg.uncertainty.simulation import alike_errors, can_simulate
from stochseg.uncertainty.windows import Faces

_PIXELS_PER_PROBIT = 0.35  # that each face moves; nuclei, sandstone and cement gave 0.45 and more


def least_doubt(fit: Fit, draws: Draws, doubts_model: bool = True) -> np.ndarray:
    """(regions,) standard deviations, in pixels, that the instrument and the definition will give at least.

    A few draws after the warm-up are enough, and the chains may go on adding to them.
    """
    energy, draws = fit.energy, ExactDraws.of(draws, np.zeros(len(draws))).draws
    parts = [alike_errors(energy, draws) if can_simulate(energy) else np.zeros(energy.regions)]
    if doubts_model and not fit.is_blank:
        if found := misfit(energy, fit.costs, draws, fit.edge_doubt):
            faces = Faces.of(energy.lattice, draws.flat(0), energy.regions).counts
            parts.append(_PIXELS_PER_PROBIT * np.linalg.norm(faces * found.strays, axis=1))
        is_free = energy.lattice.crop(energy.inside if energy.seeds is None else energy.inside & (energy.seeds == 0))
        for doubt in fit.doubts:
            shares = doubt.shares[is_free]
            parts.append(np.minimum(shares, 1 - shares).sum(0, dtype=float) * (doubt.shared + doubt.own) ** 0.5)
    return np.linalg.norm(parts, axis=0)
