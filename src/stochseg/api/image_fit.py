"""From an image and its options to a fit: the checks, the values that are segmented, and the choice of a data term."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stochseg.api.classified import Learned, classified, given_classifier, learned_from_seeds, must_learn
from stochseg.api.guided import CONTRAST, guided_by_image, is_guided
from stochseg.api.layout import chosen_channels, layout, with_image
from stochseg.api.marks import picks
from stochseg.api.reuse import Reuse, reuse
from stochseg.api.setup import blank_energy, image_mask
from stochseg.core.image import Image, channels_last, checked_blur, real_array
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_edges
from stochseg.features.catalogue import Features, named_features, users_features
from stochseg.features.colour import perceptual
from stochseg.features.edges import edge_weights
from stochseg.features.saturation import LEVEL_DOUBT, Saturation
from stochseg.features.standardise import standardised
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene, gray_picture
from stochseg.fitting.learning.classifier import LEARNED
from stochseg.fitting.marks.prior import Prior, checked_prior
from stochseg.fitting.numbering import looks_under, numbered_like, region_looks
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.models import AUTOMATIC, MODELS, RegionModel
from stochseg.options import Appearance, Problem, one_of, refuse_unknown
from stochseg.uncertainty.calibration import Calibration, checked_calibration


class ImageFit(NamedTuple):
    fit: Fit
    scene: Scene
    calibration: Calibration | None
    corrections: Any  # which are still to be put in


class _Checked(NamedTuple):
    """An image with its options, before anything is fitted."""

    source: Image
    appearance: Appearance
    problem: Problem
    model: Model | None
    pixels: np.ndarray  # (*spatial, channels), of the channels that are segmented
    blank: BoundEnergy  # without a data term
    prior: Prior | None

    @property
    def inside(self) -> np.ndarray:
        return self.blank.lattice.crop(self.blank.inside)

    @property
    def features(self) -> Features | None:
        """Those that the option names, other than a learned model's."""
        name = self.appearance.features
        return None if name is None or callable(name) or must_learn(self.appearance) else named_features(name)

    @property
    def background(self) -> int | None:
        """The model's, unless marks on this image say which region is which."""
        is_unmarked = self.problem.seeds is None and not picks(self.problem)
        return self.model.background_label if self.model and is_unmarked else None


def fit_image(image: Any, options: dict[str, Any], workers: Workers) -> ImageFit:
    reused = reuse(image, options)
    options, model = reused.options, reused.model
    appearance, problem = Appearance.take(options), Problem.take(options)
    refuse_unknown(options, Appearance, Problem)
    learned, problem = given_classifier(model, appearance, problem)
    source = image if isinstance(image, Image) else Image(real_array(image, "image"))
    spacing, channel_axis = layout(source, appearance, problem)
    whole = channels_last(real_array(source.data, "image"), channel_axis, spacing is not None)
    pixels = chosen_channels(whole, appearance)
    prior = checked_prior(problem.prior, pixels.shape[:-1], problem.regions)
    problem = replace(problem, spacing=spacing, regions=prior.regions if prior else problem.regions)
    mask, cautions = image_mask(pixels, problem)
    blank, ids = blank_energy(pixels.shape[:-1], replace(problem, mask=mask), model.ids if model else ())
    calibration = checked_calibration(problem.calibration or (model and model.calibration), len(ids))

    given = _Checked(source, appearance, problem, model, pixels, blank, prior)
    found, picture, learned = _with_data_term(given, learned, workers)
    if model and learned and problem.box:
        ids = np.array(model.ids, np.min_scalar_type(model.ids[-1]))
    if model and model.looks and found.energy.seeds is None and found.energy.field is None:
        found = numbered_like(found, pixels, model.looks)

    scene = Scene.of(found.energy, ids, source.unit, picture, cautions + found.cautions)
    scene = replace(
        with_image(scene, whole, appearance),
        model=LEARNED if learned else CONTRAST if scene.model == "none" != appearance.model else scene.model,
        numbers=prior and prior.numbers,
        geometry=source.geometry,
        background_label=given.background or found.background,
    )
    scene = replace(scene, settled=settled_model(reused, scene, found, pixels, problem, learned))
    return ImageFit(found, scene, calibration, problem.corrections)


def _with_data_term(
    given: _Checked, learned: Learned | None, workers: Workers
) -> tuple[Fit, np.ndarray, Learned | None]:
    """The fit, the image's picture, and the classifier if the data term is one's.

    It is a classifier's if one was given or the seeds call for it, else the local contrast about a rough outline if
    there is one, and else a region model's.
    """
    _, appearance, problem, model, pixels, blank, prior = given
    options, spacing = (appearance, problem), blank.lattice.spacing
    values = standardised(pixels, given.inside, may_be_constant=model is not None)
    picture, values, choices = gray_picture(values), _segmented_values(given, values), _choices(given)
    is_plain = appearance.features is None and not (must_learn(appearance) or is_guided(problem))
    if is_plain and (choices.blur is None or any(choices.blur)) and (saturation := Saturation.of(values, spacing)):
        saturation.undo(values, spacing)
        choices = choices._replace(level_doubt=LEVEL_DOUBT)
    wants_edges = np.ndim(problem.edges) == 0 and problem.edges
    edges = edge_weights(values, spacing, appearance.edge_blur) if wants_edges else problem.edges
    if must_learn(appearance):
        learned = learned or learned_from_seeds(blank, pixels, None, options, workers)
    elif is_guided(problem):
        found = guided_by_image(_encoded(given, values), pixels, values, edges, prior, options, choices)
    else:
        energy = with_edges(_encoded(given, values), edges, problem.balloon)
        del values  # four bytes a pixel, which the fit has no use for
        found = fit(energy, choices, workers)
        learned = learned_from_seeds(blank, pixels, found, options, workers)
    if learned:
        found = classified(blank, learned.classifier, pixels, edges, problem, workers)
    return found, picture, learned


def _segmented_values(given: _Checked, values: np.ndarray) -> np.ndarray:
    """The standardised `values`, or the features that take their place."""
    appearance, inside, features = given.appearance, given.inside, given.features
    has_data = ~np.isnan(values[..., 0]) if features or picks(given.problem) else inside
    if features and features.of_colours:
        return standardised(features.of_colours(given.pixels), inside)
    if features:
        return standardised(features.compute(values, given.blank.lattice.spacing), inside & has_data)
    if callable(appearance.features):
        image = given.source.data if appearance.channels is None else given.pixels
        return standardised(users_features(appearance.features, image, inside.shape), inside)
    return perceptual(given.pixels, has_data) if picks(given.problem) and values.shape[-1] == 3 else values


def _encoded(given: _Checked, values: np.ndarray) -> BoundEnergy:
    energy, features = given.blank.on_values(values), given.features
    if not (features and features.statistics):
        return energy
    return energy.with_statistics(features.statistics(standardised(given.pixels, given.inside), energy.lattice.spacing))


def _choices(given: _Checked) -> Choices:
    appearance, problem, features = given.appearance, given.problem, given.features
    suited, reach = (features.models, features.reach) if features else ((), 0)
    models = [] if must_learn(appearance) else candidates(appearance.model, suited, is_guided(problem))
    blur = checked_blur(appearance.blur, given.inside.ndim)
    return Choices(models, problem.smoothness, problem.temperature, reach, blur, background=given.background or 1)


def settled_model(
    reused: Reuse, scene: Scene, found: Fit, pixels: np.ndarray, problem: Problem, learned: Learned | None
) -> Model | None:
    """The model of a run, with any classifier that it has learned."""
    settled = _settled(reused, scene, found, pixels, problem)
    if learned and settled and learned.classifier is not settled.classifier:
        return replace(settled, classifier=learned.classifier, validation=learned.validation)
    return settled


def _settled(reused: Reuse, scene: Scene, found: Fit, pixels: np.ndarray, problem: Problem) -> Model | None:
    """The model that was given, unless seeds have taught other ids."""
    model, energy = reused.settled(scene), found.energy
    if problem.seeds is None or energy.seeds is None or (model and model.looks and model.ids == tuple(scene.ids)):
        return model
    if picks(problem):  # what is picked out need not look like the rest of its region, so only the marks tell
        return scene.choices(region_looks([(pixels, energy.lattice.crop(energy.seeds))], energy.regions))
    return scene.choices(looks_under(found, pixels))


def candidates(model: object, suited: tuple[str, ...], has_guide: bool) -> list[RegionModel]:
    if isinstance(model, RegionModel) and not isinstance(model, type):
        return [model]
    name = one_of("model", model, ["auto", "none", CONTRAST, LEARNED, *MODELS])
    is_open = name in ("auto", CONTRAST)
    if name == "none" or (is_open and has_guide):
        return []
    return [MODELS[each] for each in ((suited or AUTOMATIC) if is_open else [name])]
