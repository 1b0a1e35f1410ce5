"""The fit of a problem whose data term is learned: by a model's classifier, or from the image's own seeds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.guided import is_guided, picked_from_costs
from stochseg.api.marks import box_slices, picks
from stochseg.core.doubt import Doubt
from stochseg.core.image import label_array
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_costs, with_edges
from stochseg.energy.pyramid import Pyramid
from stochseg.fitted.model import Model
from stochseg.fitting.background import background_region
from stochseg.fitting.learning.blocks import ClassifiedPart
from stochseg.fitting.learning.classifier import LEARNED, PRETRAINED, SMOOTHNESS, Classifier
from stochseg.fitting.learning.marked import MarkedImage, MarkedSet
from stochseg.fitting.learning.training import taught
from stochseg.fitting.learning.validation import Validation
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.options import Appearance, Problem

_FEWEST_MARKS = 5  # of each region; fewer cannot be held out
_MISSED = 0.03  # the share of each region's seeds that a fit may miss, and yet not be compared with a learned one
_SOUND_TEMPERATURE = 2.0  # above it, what a fit leaves unexplained is structure and not noise
_FEWEST_STROKES = 2  # of each region, to overrule a sound fit
_CHANCE_LEAD = 0.15  # in Dice, on one stroke


class Learned(NamedTuple):
    classifier: Classifier
    validation: Validation | None


def must_learn(appearance: Appearance) -> bool:
    is_learned, is_pretrained = (
        isinstance(given, str) and given == name
        for given, name in ((appearance.model, LEARNED), (appearance.features, PRETRAINED))
    )
    if is_learned and not is_pretrained and appearance.features is not None:
        raise ValueError(f'a learned model computes its own features; leave features out, or give "{PRETRAINED}"')
    if is_pretrained and not is_learned and appearance.model != "auto":
        raise ValueError(f'features="{PRETRAINED}" are for a learned model, not {appearance.model!r}; leave model out')
    return is_learned or is_pretrained


def may_learn(appearance: Appearance) -> bool:
    """Whether the options leave it open how the regions look."""
    return appearance.model == "auto" and appearance.features is None and appearance.blur is None


def given_classifier(model: Model | None, appearance: Appearance, problem: Problem) -> tuple[Learned | None, Problem]:
    """The classifier that a run is to use, if it has one. Its seeds then teach nothing, and are only obeyed."""
    if not must_learn(appearance):
        return None, problem
    if problem.prior is not None:
        raise ValueError("a learned model and a prior each say where the regions lie; give one of them")
    if model is None or model.classifier is None or (model.classifier.probes is None) != (appearance.features is None):
        if problem.seeds is None or picks(problem):
            raise ValueError(
                "a learned model needs marks to learn from; give seeds without box or connected, "
                "or give as model what fit(images, labels) returns under these features"
            )
        return None, problem
    if problem.seeds is not None and not picks(problem):
        marks = label_array(problem.seeds, "seeds", np.shape(problem.seeds))
        if problem.corrections is not None:
            corrections = label_array(problem.corrections, "corrections", marks.shape)
            marks = np.where(corrections, corrections, marks)
        problem = replace(problem, seeds=None, corrections=marks)
    return Learned(model.classifier, model.validation), problem


def learned_from_seeds(
    blank: BoundEnergy,
    pixels: np.ndarray,
    plain: Fit | None,
    options: tuple[Appearance, Problem],
    workers: Workers,
) -> Learned | None:
    """None if the `plain` fit, which learns nothing, explains the seeds about as well."""
    appearance, problem = options
    if blank.seeds is None or is_guided(problem) or not (plain is None or may_learn(appearance)):
        return None
    seeds, inside = blank.lattice.crop(blank.seeds), blank.lattice.crop(blank.inside)
    counts = np.bincount(seeds[seeds > 0])[1:]
    if plain is not None:
        if counts.min() < _FEWEST_MARKS or plain.energy.model is None:
            return None
        unseeded = replace(plain.energy.local, seeds=None)
        labels = best_labels(plain._replace(energy=unseeded, pyramid=Pyramid(unseeded)))
        missed = np.bincount(seeds[(seeds > 0) & (labels != seeds)], minlength=1 + len(counts))[1:]
        if (missed <= 1 + _MISSED * counts).all():
            return None
    view, rng = ClassifiedPart.of(pixels, inside, blank.lattice.spacing), np.random.default_rng(0)
    marked = MarkedSet([MarkedImage(view, seeds.reshape(1, *view.usable.shape))], blank.regions, rng)
    is_sound = plain is not None and explains_image(plain)
    if is_sound and marked.totals.min() < _FEWEST_STROKES:
        return None
    classifier, validation, held_out = taught(marked, rng, workers, pretrained=appearance.features is not None)
    # A model that explains the image yields only to a lead beyond chance. Another gets no such credit, and it has
    # seen the seeds that it is scored on.
    score = validation.dice - chance_lead(marked) if is_sound else (validation.dice + validation.seen_dice) / 2
    if plain is not None and held_out.dice(marked.labels_at_marks(0, labels)) >= score:
        return None
    return Learned(classifier, validation)


def explains_image(plain: Fit) -> bool:
    """A fit that follows a rough outline, as from a box, has no account of the image at all."""
    return plain.energy.field is None and plain.energy.temperature <= _SOUND_TEMPERATURE


def chance_lead(marked: MarkedSet) -> float:
    """A difference in Dice that so few marks could show by chance."""
    return float(_CHANCE_LEAD / marked.totals.min() ** 0.5)


def best_labels(found: Fit) -> np.ndarray:
    search = CoarseToFine(found.energy.local, found.pyramid, found.costs)
    return found.energy.lattice.crop(search.search(np.random.default_rng(0)).labels)


def classified(
    blank: BoundEnergy,
    classifier: Classifier,
    pixels: np.ndarray,
    edges: ArrayLike | None,
    problem: Problem,
    workers: Workers,
) -> Fit:
    lattice, inside = blank.lattice, blank.lattice.crop(blank.inside)
    box = None if problem.box is None else box_slices(problem.box, inside.shape)
    costs, doubt, cautions = classifier.predict(pixels, inside, lattice.spacing, box=box, workers=workers)
    smoothness = SMOOTHNESS[classifier.ndim] if problem.smoothness is None else problem.smoothness
    energy, choices = with_costs(blank, costs), Choices([], smoothness, problem.temperature)
    is_picked = problem.connected or (box is not None and classifier.frame != "box")
    if is_picked:
        found = picked_from_costs(energy, problem, choices)
    else:
        found = fit(with_edges(energy, edges, problem.balloon), choices, workers)
    if is_picked or problem.balloon or smoothness != SMOOTHNESS[classifier.ndim]:
        doubt = _agreeing(doubt, best_labels(found))
    background = background_region((1 + costs.argmin(0)) * inside, blank.regions)
    return found._replace(cautions=cautions, doubts=(doubt,), background=background)


def _agreeing(doubt: Doubt, labels: np.ndarray) -> Doubt:
    """Where the user's other terms overrule the classifier, their region gets the share of its favourite."""
    shares, chosen = doubt.shares.copy(), labels[..., None].clip(1) - 1
    np.put_along_axis(shares, shares.argmax(-1, keepdims=True), np.take_along_axis(shares, chosen, -1), -1)
    np.put_along_axis(shares, chosen, doubt.shares.max(-1, keepdims=True), -1)
    return replace(doubt, shares=shares)
