"""What `fit` makes of labels: a classifier, unless the model with no learning tells the held-out marks as well."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from stochseg.api.classified import best_labels, may_learn, must_learn
from stochseg.api.energy import Energy
from stochseg.api.examples import Example
from stochseg.api.marks import box_slices
from stochseg.api.masks import image_mask, mask_array
from stochseg.api.setup import layout
from stochseg.core.digest import digest
from stochseg.core.image import checked_spacing
from stochseg.core.threads import Workers
from stochseg.energy.lattice import Lattice
from stochseg.fitted.model import Model
from stochseg.fitting.learning.blocks import View
from stochseg.fitting.learning.classifier import LEARNED, PRETRAINED, SMOOTHNESS
from stochseg.fitting.learning.marked import MarkedImage, MarkedSet
from stochseg.fitting.learning.training import Taught, taught
from stochseg.fitting.numbering import Looks, numbered_like, region_looks
from stochseg.measure.objects.teaching import Outlined, learn_cuts
from stochseg.options import Appearance, Problem
from stochseg.uncertainty.calibration import Outlines, learn_calibration

_COMPARED = 8  # images on which the model with no learning is tried
_CALIBRATED = 40  # and from which it is calibrated
_BEHIND = 0.08  # in Dice, at which one image ends its trial; the bound shrinks as more are tried
_TIE = 0.005


class _Readings:
    """An image and the labels of all its readers."""

    def __init__(self, examples: list[Example]) -> None:
        self.example = example = examples[0]
        self.appearance, problem = Appearance.take(dict(example.options)), Problem.take(dict(example.options))
        shape, spacing = example.labels.shape, layout(example.image, self.appearance, problem)[0]
        self.lattice = Lattice(shape, checked_spacing(spacing, len(shape)))
        mask = image_mask(example.pixels, replace(problem, spacing=spacing))[0]
        self.inside = np.ones(shape, bool) if mask is None else mask_array(mask, shape)
        self.problem, self.labels = problem, np.array([each.labels for each in examples])

    def marked(self, boxed: bool) -> MarkedImage:
        box = box_slices(self.problem.box, self.inside.shape) if boxed else None
        view = View.of(self.example.pixels, self.inside, self.lattice.spacing, box)
        return MarkedImage(view, self.labels.reshape(-1, *view.usable.shape))

    def plain_labels(self, choices: dict[str, Any], looks: Looks, workers: Workers) -> np.ndarray:
        """What the model with no learning makes of the image, without its marks."""
        options = without_labels(self.example.options) | choices
        found = Energy.of(self.example.image, options, workers).fit
        is_numbered = found.energy.seeds is not None or found.energy.field is not None
        return best_labels(found if is_numbered or not looks else numbered_like(found, self.example.pixels, looks))


def without_labels(options: dict[str, Any]) -> dict[str, Any]:
    """For the model with no learning. Other images will have no seeds, unless these pick out objects."""
    picks = options.get("connected") or "box" in options
    dropped = ["seeds"] * (not picks) + ["features"] * (options.get("features") == PRETRAINED)
    return {name: value for name, value in options.items() if name not in dropped}


def taught_model(
    examples: list[Example], ids: np.ndarray, plain: Callable[[], Model], rng: np.random.Generator, workers: Workers
) -> Model:
    """`plain` gives the model with no learning."""
    images, regions = _grouped(examples), len(ids)
    first, looks = images[0], region_looks([(each.pixels, each.labels) for each in examples], regions)
    # Masks say which region is the background. Strokes do not, so each image then decides.
    background = int(ids[0]) if all(each.labels.all() for each in examples) else None
    named: dict[str, Any] = {"ids": tuple(ids.tolist()), "background": background, "looks": looks}
    if numbered := [each for each in images if each.example.objects is not None]:
        named["cuts"] = learn_cuts(Outlined(e.example.pixels, e.lattice.spacing, e.example.objects) for e in numbered)

    def labels_of(number: int) -> np.ndarray:
        # A blur takes as long to fit as all the rest, and moves few labels.
        return images[number].plain_labels({"regions": regions, "blur": 0}, looks, workers)

    is_forced, validation = first.appearance.model == LEARNED, None
    if must_learn(first.appearance) or (may_learn(first.appearance) and first.problem.prior is None):
        boxed = all(each.problem.box is not None for each in images)
        marked = MarkedSet([each.marked(boxed) for each in images], regions, rng)
        found = taught(marked, rng, workers, pretrained=first.appearance.features is not None)
        validation = replace(found.validation, plain_dice=None if is_forced else _plain_dice(marked, found, labels_of))
        if validation.plain_dice is None or validation.plain_dice < validation.dice - _TIE:
            return replace(_learned_model(first, found), **named, validation=validation)
        validation = replace(validation, plain_won=True)
    model = replace(plain(), **named, validation=validation)
    return replace(model, calibration=model.calibration or learn_calibration(_outlines(images, model, workers)))


def _grouped(examples: list[Example]) -> list[_Readings]:
    groups: dict[str, list[Example]] = {}
    for each in examples:
        if each.labels.any():
            groups.setdefault(digest(each.pixels, repr(each.options.get("box"))), []).append(each)
    images = list(map(_Readings, groups.values()))
    kinds = sorted({f"{len(each.lattice.axes)}D with {each.example.pixels.shape[-1]} channel(s)" for each in images})
    if len(kinds) > 1:
        raise ValueError(f"some images are {kinds[0]} and others {kinds[1]}; fit a model to each kind")
    return images


def _plain_dice(marked: MarkedSet, learned: Taught, labels_of: Callable[[int], np.ndarray]) -> float | None:
    """On the scale of the learned model's Dice. None as soon as it is plainly behind."""
    found, is_tried = learned.held_out.log_odds.argmax(0), np.zeros(len(marked.image_numbers), bool)
    for count, number in enumerate(np.unique(marked.image_numbers)[:_COMPARED].tolist(), 1):
        is_tried |= (own := marked.image_numbers == number)
        found[own] = marked.labels_at_marks(number, labels_of(number))
        part = learned.held_out.part(is_tried)
        if (lag := part.dice() - part.dice(found[is_tried])) > _BEHIND / count**0.5:
            return None
    return min(learned.validation.dice - lag, 1.0)


def _learned_model(first: _Readings, found: Taught) -> Model:
    classifier, channels, smoothness = found.classifier, first.appearance.channels, first.problem.smoothness
    return Model(
        ids=tuple(range(1, 1 + classifier.regions)),
        region_model=LEARNED,
        smoothness=SMOOTHNESS[classifier.ndim] if smoothness is None else float(smoothness),
        blur=(0.0,) * len(first.lattice.shape),
        features=first.appearance.features,
        channels=None if channels is None else tuple(np.ravel(channels).tolist()),
        edge_blur=float(first.appearance.edge_blur),
        ndim=classifier.ndim,
        channel_count=classifier.channels,
        spacing=first.lattice.spacing,
        unit=first.example.image.unit,
        classifier=classifier,
    )


def _outlines(images: list[_Readings], model: Model, workers: Workers) -> Iterator[Outlines]:
    wholes = ((each, each.marked(False).outlined().reshape(each.labels.shape) * each.labels) for each in images)
    for image, readers in islice((each for each in wholes if each[1].any()), _CALIBRATED):
        ours = image.plain_labels({"model": model}, (), workers)
        yield from (Outlines(image.lattice, ours, theirs, len(model.ids)) for theirs in readers if theirs.any())
