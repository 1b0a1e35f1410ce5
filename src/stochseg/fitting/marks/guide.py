"""A rough answer, from another tool or from marks, and the energy that weighs it together with the image."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import ALONE
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.marks.contrast import exact_costs, with_contrast
from stochseg.fitting.marks.graph import open_part
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.residuals import NOISE_REACH, suited_temperature
from stochseg.fitting.resolve import Choices, Fit, blur_aware
from stochseg.fitting.shading import flattened
from stochseg.models import LocalMeans

# Chosen on masks and a random forest's maps of nuclei, membranes, tissue and an alloy, against people's outlines.
_SLOPE = 1.1  # the log odds that a mask gains with each pixel away from its outline
SUREST = 12.0  # the log odds of a mask far from its outline
_LEAST_CHANCE = 0.002  # a tool's 0 is rounding, not certainty
_MASK_TRUST, _MAP_TRUST = 0.22, 0.08  # a map of probabilities has mostly seen the image's evidence already
_MASK_COHERENCE, _MAP_COHERENCE = 0.95, 0.3  # a mask tends to be too wide or too narrow all over
_SHARED = 0.6  # the part of such a general error that images under one model have in common
_NEIGHBOURS = 2.0  # the most log odds by which its neighbours sway a pixel; it removes specks and leaves thin lines
_GAIN = 2.5  # from log odds to costs, which undoes the distrust of a typical pixel's evidence
_SMOOTHNESS = {2: 1.4, 3: 0.65}
STRAY = 0.3  # of one object's largest piece, below which another piece does not belong; 1 does as well
_POSSIBLE = 0.01  # a picked object lies within the connected places where it has more than this chance
_SETTLED = 0.995  # a probability from which the guide holds even against an image that explains itself
_BARRED = 1e4  # stands for an infinite cost
MARGIN = 32  # pixels around a block beyond which neither the image nor a prior counts for it, to speak of


class Guide(NamedTuple):
    """Where the regions roughly lie, and how that may be wrong."""

    scores: np.ndarray  # (*spatial, regions) float32 log probabilities, up to a constant at each pixel
    trust: float  # the weight of the image's evidence beside them
    coherence: float  # the share of their errors' variance that goes the same way all over the image
    scale: float = 7.0  # in pixels, over which the rest goes together, and within which the image is consulted
    is_one_object: bool = False  # so that small pieces apart from the largest do not belong

    @classmethod
    def of_chances(cls, chances: np.ndarray) -> Self:
        """From (*spatial, regions) probabilities. NaN favours no region."""
        return cls(np.log(np.fmax(chances, _LEAST_CHANCE)), _MAP_TRUST, _MAP_COHERENCE)

    @classmethod
    def of_labels(cls, labels: np.ndarray, regions: int, spacing: tuple[float, ...]) -> Self:
        """From labels that count from 0. They are trusted more, the further a pixel lies from an outline."""
        from scipy.ndimage import distance_transform_edt

        scores = np.full((*labels.shape, regions), -SUREST, np.float32)
        for region in np.flatnonzero(np.bincount(labels.ravel())):
            away = distance_transform_edt(labels != region, np.divide(spacing, min(spacing)))
            scores[..., region] = (_SLOPE * (0.5 - away)).clip(-SUREST, 0)
        return cls(scores, _MASK_TRUST, _MASK_COHERENCE)


def guided_fit(problem: BoundEnergy, guide: Guide, values: np.ndarray | None, connected: bool, choices: Choices) -> Fit:
    """The energy whose field is the guide, with the doubt that is left once the image has been seen.

    `problem` has the marks, any edge weights and any other costs. The image's evidence is that of the region model,
    if `choices` has one, or else the local contrast of `values`, if there are any.
    """
    lattice, scores, view = problem.lattice, guide.scores.copy(), open_part(problem)
    smoothness = _SMOOTHNESS[len(lattice.sides)] if choices.smoothness is None else choices.smoothness
    energy = replace(problem.local, smoothness=smoothness)
    _obey(scores, problem)
    pilot = Pilot(energy, energy.state(energy.obeying(lattice.pad(1 + scores.argmax(-1), np.uint8))), 0)
    pyramid, by_model, is_exact = Pyramid(energy), np.zeros(1, np.float32), False
    if choices.models:
        pilot = _taught(pilot, pyramid, choices)
        by_model = lattice.crop(pilot.state.costs[pilot.energy.codes, 1:]) / _GAIN
    elif values is not None:
        part = guide._replace(scores=scores[view])
        scores[view], is_exact = _seen(part, values[view], lattice.spacing, energy.temperature)
    unit = np.float32(_GAIN * pilot.energy.temperature)
    scores -= by_model if problem.field is None else by_model + lattice.crop(problem.field) / unit
    _obey(scores, problem)
    if connected or guide.is_one_object:
        _bar_strays(scores, problem, view, keeps_large=not connected)
    doubt = Doubt(softmax(scores), _SHARED * guide.coherence, (1 - _SHARED) * guide.coherence, guide.scale)
    scores += by_model  # the region model is a term of its own in the energy
    pilot = pilot._replace(energy=replace(pilot.energy, field=lattice.pad(unit * (highest(scores) - scores))))
    if choices.blur is not None:
        pilot = blur_aware(pilot.improved(pyramid) if choices.models else pilot, energy, choices, pyramid, ALONE)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    return Fit(final, pyramid, pilot.state.costs, doubts=() if is_exact else (doubt,), edge_doubt=0.0)


def _seen(guide: Guide, values: np.ndarray, spacing: tuple[float, ...], temperature: float) -> tuple[np.ndarray, bool]:
    """The scores with the image's evidence, and whether noise is all that is left to doubt."""
    from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

    scores = with_contrast(guide.scores, values, spacing, guide.trust / temperature, guide.scale)
    chances = softmax(scores)
    scores += _NEIGHBOURS * (gaussian_filter(chances, (*(min(spacing) / np.array(spacing)), 0), truncate=2) - chances)
    labels = scores.argmax(-1).astype(np.uint8)
    band = (highest(softmax(guide.scores))[..., 0] < _SETTLED) | (maximum_filter(labels, 5) > minimum_filter(labels, 5))
    if (costs := exact_costs(values, labels, band, scores.shape[-1])) is not None:
        scores[band] = -costs / (_GAIN * temperature)
    return scores, costs is not None


def _taught(pilot: Pilot, pyramid: Pyramid, choices: Choices) -> Pilot:
    """The region model, fitted to the guide's likeliest labels."""
    pilot = pilot.changed(model=choices.models[0])
    if isinstance(pilot.energy.model, LocalMeans):
        pilot = flattened(pilot, pilot.energy, pyramid)
    if choices.temperature is None:
        reach = max(choices.reach, NOISE_REACH)
        pilot = pilot.changed(temperature=suited_temperature(pilot.energy, pilot.state, reach))
    return pilot.settled()


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - highest(scores))
    return odds / (odds @ np.ones((odds.shape[-1], 1), np.float32))


def highest(scores: np.ndarray) -> np.ndarray:
    """The maximum along a short last axis, ten times faster than `max` finds it."""
    return reduce(np.maximum, np.moveaxis(scores, -1, 0))[..., None]


def _obey(scores: np.ndarray, problem: BoundEnergy) -> None:
    """Make each marked pixel sure of its mark."""
    if problem.seeds is not None:
        marks = problem.lattice.crop(problem.seeds)
        for region in range(problem.regions):
            np.copyto(scores[..., region], (marks != 1 + region) * np.float32(-SUREST), where=marks > 0)


def _bar_strays(scores: np.ndarray, problem: BoundEnergy, view: tuple[slice, ...], keeps_large: bool) -> None:
    """Bar each object from the pieces, likely or only possible, that hold none of its marks and are not kept."""
    from scipy.ndimage import label

    assert problem.seeds is not None
    marks, inside, scores = (
        problem.lattice.crop(problem.seeds)[view],
        problem.lattice.crop(problem.inside)[view],
        scores[view],
    )
    for region in range(1, problem.regions):
        kept = marks == 1 + region
        for least in (0, np.log(_POSSIBLE)):
            pieces, count = label(
                (scores[..., region] - highest(scores)[..., 0] >= least) & inside, np.ones((3,) * marks.ndim)
            )
            is_kept = np.bincount(pieces[kept], minlength=count + 1) > 0
            if keeps_large and not least:
                sizes = np.bincount(pieces[pieces > 0], minlength=1)
                is_kept |= sizes > STRAY * sizes.max()
            kept = is_kept[pieces]
            if kept.any():
                scores[~kept & ((pieces > 0) | (least < 0)), region] = -_BARRED
