"""What `fit` makes of labels: a classifier, unless the model with no learning tells the held-out marks as well."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from stochseg.api.calibrate import uncalibrated_run
from stochseg.api.classified import best_labels, chance_lead, explains_image, may_learn, must_learn
from stochseg.api.energy import Energy
from stochseg.api.examples import Example
from stochseg.api.layout import layout
from stochseg.api.marks import box_slices, picks
from stochseg.api.setup import image_mask, mask_array
from stochseg.core.digest import digest
from stochseg.core.image import checked_spacing
from stochseg.core.threads import Workers
from stochseg.energy.lattice import Lattice, ranks
from stochseg.fitted.model import Model
from stochseg.fitting.background import background_region
from stochseg.fitting.learning.blocks import ClassifiedPart
from stochseg.fitting.learning.classifier import LEARNED, PRETRAINED, SMOOTHNESS
from stochseg.fitting.learning.marked import MarkedImage, MarkedSet
from stochseg.fitting.learning.training import Taught, taught
from stochseg.fitting.learning.validation import Validation
from stochseg.fitting.numbering import numbered_like, region_looks
from stochseg.fitting.resolve import Fit
from stochseg.measure.objects.teaching import Outlined, learn_cuts
from stochseg.options import Appearance, Problem
from stochseg.uncertainty.calibration import Outlines, learn_calibration

_COMPARED = 8  # images on which the model with no learning is tried
_CALIBRATED = 40  # and from which it is calibrated
_BEHIND = 0.08  # in Dice, at which one image ends its trial; the bound shrinks as more are tried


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
        view = ClassifiedPart.of(self.example.pixels, self.inside, self.lattice.spacing, box)
        return MarkedImage(view, self.labels.reshape(-1, *view.usable.shape))

    def plain_fit(self, choices: dict[str, Any], workers: Workers) -> Fit:
        """Of the model with no learning, which does not see the marks."""
        return Energy.of(self.example.image, without_labels(self.example.options) | choices, workers).fit


def without_labels(options: dict[str, Any]) -> dict[str, Any]:
    """For the model with no learning. Other images will have no seeds, unless these pick out objects."""
    is_picked = options.get("connected") or "box" in options
    dropped = ["seeds"] * (not is_picked) + ["features"] * (options.get("features") == PRETRAINED)
    return {name: value for name, value in options.items() if name not in dropped}


def taught_model(
    examples: list[Example], ids: np.ndarray, plain: Callable[[], Model], rng: np.random.Generator, workers: Workers
) -> Model:
    """`plain` gives the model with no learning."""
    images, regions = _grouped(examples), len(ids)
    first, looks = images[0], region_looks([(each.pixels, each.labels) for each in examples], regions)
    named: dict[str, Any] = {"ids": tuple(ids.tolist()), "looks": looks}
    numbered = [(each, objects) for each in images if (objects := each.example.objects) is not None]
    if numbered:
        named["cuts"] = learn_cuts(Outlined(each.example.pixels, each.lattice.spacing, own) for each, own in numbered)

    def plain_fit(number: int) -> Fit:
        # A blur takes as long to fit as all the rest, and moves few labels.
        found = images[number].plain_fit({"regions": regions, "blur": 0}, workers)
        is_numbered = found.energy.seeds is not None or found.energy.field is not None
        return found if is_numbered or not looks else numbered_like(found, images[number].example.pixels, looks)

    validation, problem = None, first.problem
    is_guided = problem.prior is not None or (problem.seeds is not None and picks(problem))
    if must_learn(first.appearance) or (may_learn(first.appearance) and not is_guided):
        boxed = all(each.problem.box is not None for each in images)
        marked = MarkedSet([each.marked(boxed) for each in images], regions, rng)
        found = taught(marked, rng, workers, pretrained=first.appearance.features is not None)
        validation = found.validation if first.appearance.model == LEARNED else _compared(marked, found, plain_fit)
        if not validation.plain_won:
            predict = partial(found.classifier.predict, first.example.pixels, first.inside, first.lattice.spacing)
            background = _background(examples, ids, lambda: (1 + predict(workers=workers)[0].argmin(0)) * first.inside)
            return replace(_learned_model(first, found), **named, background=background, validation=validation)
    background = _background(examples, ids, lambda: best_labels(plain_fit(0)))
    model = replace(plain(), **named, background=background, validation=validation)
    return replace(model, calibration=model.calibration or learn_calibration(_outlines(images, model, workers)))


def _background(examples: list[Example], ids: np.ndarray, first_labels: Callable[[], np.ndarray]) -> int:
    """Masks and boxes say which region it is. Strokes do not, so the first image decides for all."""
    is_stated = all(each.labels.all() or "box" in each.options for each in examples)
    return int(ids[0 if is_stated else background_region(first_labels(), len(ids)) - 1])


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


def _compared(marked: MarkedSet, learned: Taught, plain_fit: Callable[[int], Fit]) -> Validation:
    """The model with no learning is tried image by image, until it is plainly behind.

    A difference that may be chance counts for it if it explains most of the images, and otherwise against it.
    """
    found, is_tried = learned.held_out.log_odds.argmax(0), np.zeros(len(marked.image_numbers), bool)
    explained = []
    for count, number in enumerate(np.unique(marked.image_numbers)[:_COMPARED].tolist(), 1):
        is_tried |= (own := marked.image_numbers == number)
        explained.append(explains_image(plain := plain_fit(number)))
        found[own] = marked.labels_at_marks(number, best_labels(plain))
        part = learned.held_out.part(is_tried)
        lag = part.dice() - part.dice(found[is_tried])
        handicap = chance_lead(marked) * (-1 if np.mean(explained) >= 0.5 else 0.5)
        if lag + handicap > _BEHIND / count:
            return learned.validation
    return replace(
        learned.validation, plain_dice=min(learned.validation.dice - lag, 1.0), plain_won=bool(lag + handicap <= 0)
    )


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
        options = without_labels(image.example.options) | {"model": model, "rng": 0, "workers": workers.count}
        ours = ranks((run := uncalibrated_run(image.example.image, options)).labels, run.scene.ids)
        yield from (Outlines(image.lattice, ours, theirs, len(model.ids)) for theirs in readers if theirs.any())
