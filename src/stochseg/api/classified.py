"""The fit of a problem whose data term is learned: by a model's classifier, or from the image's own seeds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.guided import is_guided, picked_from_costs
from stochseg.api.marks import box_slices, picks
from stochseg.core.image import label_array
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_costs, with_edges
from stochseg.energy.pyramid import Pyramid
from stochseg.fitted.model import Model
from stochseg.fitting.background import background_region
from stochseg.fitting.learning.blocks import View
from stochseg.fitting.learning.classifier import LEARNED, PRETRAINED, SMOOTHNESS, Classifier
from stochseg.fitting.learning.marked import MarkedImage, MarkedSet
from stochseg.fitting.learning.training import taught
from stochseg.fitting.learning.validation import Validation
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.options import Appearance, Problem

_FEWEST_MARKS = 5  # of each region; fewer cannot be held out
_EXPLAINED = 0.97  # the share of each region's seeds that spares a fit the comparison with a learned one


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
    by_position: bool = True,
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
        labels = plain_labels(plain)
        if (
            np.bincount(seeds[(seeds > 0) & (labels != seeds)], minlength=1 + len(counts))[1:]
            <= (1 - _EXPLAINED) * counts + 1
        ).all():
            return None
    view, rng = View.of(pixels, inside, blank.lattice.spacing), np.random.default_rng(0)
    marked = MarkedSet([MarkedImage(view, seeds.reshape(1, *view.usable.shape))], blank.regions, rng)
    classifier, validation, held_out = taught(
        marked, rng, workers, pretrained=appearance.features is not None, by_position=by_position
    )
    if plain is not None and held_out.dice(marked.labels_at_marks(0, labels)) + _margin(marked) >= validation.dice:
        return None
    return Learned(classifier, validation)


def plain_labels(plain: Fit) -> np.ndarray:
    """The labels that a fit gives its image when no mark holds them."""
    energy = plain.energy.local
    pyramid = plain.pyramid if energy.seeds is None else Pyramid(energy := replace(energy, seeds=None))
    return energy.lattice.crop(CoarseToFine(energy, pyramid, plain.costs).search(np.random.default_rng(0)).labels)


def _margin(marked: MarkedSet) -> float:
    """A lead in Dice that so few strokes could show by chance."""
    return 0.1 / marked.totals.min() ** 0.5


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
    if problem.connected or (box is not None and classifier.frame != "box"):
        found = picked_from_costs(energy, problem, choices)
    else:
        found = fit(with_edges(energy, edges, problem.balloon), choices, workers)
    background = background_region((1 + costs.argmin(0)) * inside, blank.regions)
    return found._replace(cautions=cautions, doubts=(doubt,), background=background)
