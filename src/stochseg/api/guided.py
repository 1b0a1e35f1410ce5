"""The fit of a problem in which a prior, a box or connected marks say roughly where the regions lie."""

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.marks import box_slices, picks
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_edges
from stochseg.fitting.marks.guide import guided_fit
from stochseg.fitting.marks.prior import Prior, asks_for_sam
from stochseg.fitting.marks.rough import rough_guide, rough_guide_from_costs
from stochseg.fitting.marks.sam import check_for_sam, sam_guide
from stochseg.fitting.resolve import Choices, Fit
from stochseg.options import Appearance, Problem

CONTRAST = "contrast"  # the option `model` under which the local contrast is the image's only evidence
_BESIDE_COSTS = 0.2  # the weight of a rough outline beside given costs, which hold more detail than superpixels do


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
    appearance, problem = options
    if prior is not None:
        guide = prior.guide(energy.lattice.spacing)
    elif asks_for_sam(problem.prior):
        check_for_sam(energy, problem.box is not None)
        box = None if problem.box is None else np.zeros(pixels.shape[:-1], bool)
        if box is not None:
            box[box_slices(problem.box, box.shape)] = True
        rough = np.zeros(pixels.shape[:-1], int)
        if np.any(energy.seeds == 1):  # a rough outline needs some background to start from
            rough = rough_guide(energy, values, appearance.edge_blur, problem.connected or box is None).scores.argmax(
                -1
            )
        guide = sam_guide(energy, pixels, box, rough)
    else:
        guide = rough_guide(energy, values, appearance.edge_blur, problem.connected)
    seen = None if appearance.model == "none" else values
    return guided_fit(with_edges(energy, edges, problem.balloon), guide, seen, problem.connected, choices)


def picked_from_costs(energy: BoundEnergy, problem: Problem, choices: Choices) -> Fit:
    """`energy` has the given costs. Its draws are exact, so no doubt is added."""
    guide = rough_guide_from_costs(energy, problem.connected)
    guide = guide._replace(scores=_BESIDE_COSTS * guide.scores)
    found = guided_fit(with_edges(energy, problem.edges, problem.balloon), guide, None, problem.connected, choices)
    return found._replace(doubts=())
