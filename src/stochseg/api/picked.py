"""The fit for objects that `box` or `connected` pick out."""

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.setup import with_edges
from stochseg.energy.bound import BoundEnergy
from stochseg.features.edges import blurred, contrast_weights
from stochseg.fitting.marks.picking import CONTRAST_SMOOTHNESS, contrast_boundary, fit_picked
from stochseg.fitting.marks.reach import reach_in_image
from stochseg.fitting.resolve import Choices, Fit
from stochseg.options import Problem


def picked_from_image(
    energy: BoundEnergy, values: np.ndarray, edges: ArrayLike | None, problem: Problem, blur: float, choices: Choices
) -> Fit:
    smooth = blurred(values, energy.lattice.spacing, blur)
    reach = reach_in_image(energy, values, np.stack(smooth, -1), problem.connected)
    if edges is None:
        edges = contrast_boundary(contrast_weights(smooth, energy.lattice.spacing, ~np.isnan(values[..., 0])), reach)
        if choices.smoothness is None:
            choices = choices._replace(smoothness=CONTRAST_SMOOTHNESS[len(energy.lattice.sides)])
    return fit_picked(with_edges(energy, edges, problem.balloon), reach, choices)
