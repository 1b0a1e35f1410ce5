"""A rough answer, from another tool or from marks, and the energy that weighs it together with the image."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import ALONE
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.marks.contrast import with_contrast
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.resolve import Choices, Fit, blur_aware
from stochseg.fitting.shading import flattened
from stochseg.models import LocalMeans

# Chosen on masks and a random forest's maps of nuclei, membranes, tissue and an alloy, against people's outlines.
_SLOPE = 1.2  # the log odds that a mask gains with each pixel away from its outline
_SUREST = 12.0  # the log odds of a mask far from its outline
_LEAST_CHANCE = 0.002  # a tool's 0 is rounding, not certainty
_MASK_TRUST, _MAP_TRUST = 0.25, 0.1  # a map of probabilities has mostly seen the image's evidence already
_GAIN = 2.5  # from log odds to costs, so that the boundary term removes specks but leaves thin parts
_SMOOTHNESS = {2: 1.14, 3: 0.55}
_POSSIBLE = 0.01  # with `connected`, an object lies within the connected places where it has more than this chance
_BARRED = 1e4  # stands for an infinite cost
MARGIN = 32  # pixels around a block beyond which neither the image nor a prior counts for it, to speak of


class Guide(NamedTuple):
    """Where the regions roughly lie."""

    scores: np.ndarray  # (*spatial, regions) float32 log probabilities, up to a constant at each pixel
    trust: float  # the weight of the image's evidence beside them
    length: float = 8.0  # in pixels, over which its errors go together

    @classmethod
    def of_chances(cls, chances: np.ndarray) -> Self:
        """From (*spatial, regions) probabilities. NaN favours no region."""
        return cls(np.log(np.fmax(chances, _LEAST_CHANCE)), _MAP_TRUST)

    @classmethod
    def of_labels(cls, labels: np.ndarray, regions: int, spacing: tuple[float, ...]) -> Self:
        """From labels that count from 0. They are trusted more, the further a pixel lies from an outline."""
        from scipy.ndimage import distance_transform_edt

        scores = np.full((*labels.shape, regions), -_SUREST, np.float32)
        for region in np.flatnonzero(np.bincount(labels.ravel())):
            away = distance_transform_edt(labels != region, np.divide(spacing, min(spacing)))
            scores[..., region] = (_SLOPE * (0.5 - away)).clip(-_SUREST, 0)
        return cls(scores, _MASK_TRUST)


def guided_fit(problem: BoundEnergy, guide: Guide, values: np.ndarray | None, connected: bool, choices: Choices) -> Fit:
    """`problem` has the marks, any edge weights and any other costs. Without `values` the guide alone decides."""
    lattice, scores = problem.lattice, _obeying(guide.scores, problem)
    if values is not None:
        scores = _obeying(with_contrast(scores, values, lattice.spacing, guide.trust), problem)
    if problem.field is not None:
        scores = _obeying(scores - lattice.crop(problem.field) / _GAIN, problem)
    if connected:
        scores = _joined_to_marks(scores, problem)
    scores -= scores.max(-1, keepdims=True)
    shares = np.exp(scores)
    shares /= shares.sum(-1, keepdims=True)
    found = fit_with_field(replace(problem, field=lattice.pad(-_GAIN * scores)), choices)
    return found._replace(doubts=(Doubt(shares, 0.3, 0.3, guide.length),), edge_doubt=0.0)


def fit_with_field(problem: BoundEnergy, choices: Choices) -> Fit:
    """The fit of an energy whose field already says where the regions lie, and so teaches any region model."""
    assert problem.field is not None
    model = choices.models[0] if choices.models else None
    smoothness = _SMOOTHNESS[len(problem.lattice.sides)] if choices.smoothness is None else choices.smoothness
    energy = replace(problem.local, model=model, smoothness=smoothness)
    pyramid = Pyramid(energy)
    pilot = Pilot(energy, energy.state(energy.obeying(1 + problem.field.argmin(1))), 0)
    if isinstance(model, LocalMeans):
        pilot = flattened(pilot, energy, pyramid)
    if model is not None:
        pilot = pilot.settled().improved(pyramid)
    if choices.blur is not None:
        pilot = blur_aware(pilot, energy, choices, pyramid, ALONE)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    return Fit(final, pyramid, pilot.state.costs)


def _obeying(scores: np.ndarray, problem: BoundEnergy) -> np.ndarray:
    """A copy in which each marked pixel is sure of its mark."""
    scores = scores.copy()
    if problem.seeds is not None:
        marks = problem.lattice.crop(problem.seeds)
        for region in range(problem.regions):
            np.copyto(scores[..., region], np.where(marks == 1 + region, 0, -_SUREST), where=marks > 0)
    return scores


def _joined_to_marks(scores: np.ndarray, problem: BoundEnergy) -> np.ndarray:
    """The scores, with each object barred from the pieces, likely or only possible, that hold none of its marks."""
    from scipy.ndimage import label

    assert problem.seeds is not None
    marks, inside = problem.lattice.crop(problem.seeds), problem.lattice.crop(problem.inside)
    for region in range(1, problem.regions):
        for least in (0, np.log(_POSSIBLE)):
            claimed = (scores[..., region] - scores.max(-1) >= least) & inside
            pieces, count = label(claimed, np.ones((3,) * marks.ndim))
            is_loose = np.bincount(pieces[marks == 1 + region], minlength=count + 1) == 0
            is_loose[0] = least < 0
            scores[is_loose[pieces], region] = -_BARRED
    return scores
