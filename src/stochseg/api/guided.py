"""The fit of a problem in which a prior, a box or connected marks say roughly where the regions lie."""

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.marks import picks
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_edges
from stochseg.features.edges import blurred, contrast_weights
from stochseg.fitting.marks.guide import guided_fit
from stochseg.fitting.marks.picking import CONTRAST_SMOOTHNESS, PICKED_MODEL, contrast_boundary, fit_picked
from stochseg.fitting.marks.prior import Prior
from stochseg.fitting.marks.reach import reach_in_costs, reach_in_image
from stochseg.fitting.resolve import Choices, Fit
from stochseg.options import Appearance, Problem

CONTRAST = "contrast"  # the option `model` under which the local contrast is the image's only evidence


def is_guided(problem: Problem) -> bool:
    return picks(problem) or problem.prior is not None


def guided_by_image(
    energy: BoundEnergy,
    pixels: np.ndarray,
    values: np.ndarray,
    edges: ArrayLike | None,
    prior: Prior | None,
    options: tuple[Appearance, Problem],
    choices: Choices,
) -> Fit:
    """`pixels` are the image's own, and `values` what is segmented."""
    (appearance, problem), spacing = options, energy.lattice.spacing
    if prior is not None:
        seen = None if appearance.model == "none" else values
        energy = with_edges(energy, edges, problem.balloon)
        return guided_fit(energy, prior.guide(spacing), seen, problem.connected, choices)
    smooth = blurred(values, spacing, appearance.edge_blur)
    reach = reach_in_image(energy, values, np.stack(smooth, -1), problem.connected)
    if edges is None:
        edges = contrast_boundary(contrast_weights(smooth, spacing, ~np.isnan(values[..., 0])), reach)
        if choices.smoothness is None:
            choices = choices._replace(smoothness=CONTRAST_SMOOTHNESS[len(energy.lattice.sides)])
    if not choices.models and appearance.model != "none":
        choices = choices._replace(models=[PICKED_MODEL])
    return fit_picked(with_edges(energy, edges, problem.balloon), reach, choices)


def picked_from_costs(energy: BoundEnergy, problem: Problem, choices: Choices) -> Fit:
    """`energy` has the given costs."""
    return fit_picked(
        with_edges(energy, problem.edges, problem.balloon), reach_in_costs(energy, problem.connected), choices
    )
