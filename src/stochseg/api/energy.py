"""The public `Energy`: a segmentation problem, checked, with every choice resolved."""

from copy import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.appearance import chosen_channels, with_image
from stochseg.api.classified import Learned, classified, given_classifier, learned_from_seeds, must_learn
from stochseg.api.guided import CONTRAST, guided_by_image, is_guided, picked_from_costs
from stochseg.api.marks import picks, with_corrections
from stochseg.api.masks import image_mask
from stochseg.api.reuse import Reuse, reuse
from stochseg.api.setup import blank_energy, layout
from stochseg.core.image import Image, channels_last, checked_blur, label_array, real_array
from stochseg.core.threads import Workers
from stochseg.energy.given import with_costs, with_edges
from stochseg.energy.lattice import ranks
from stochseg.features.catalogue import named_features, users_features
from stochseg.features.colour import perceptual
from stochseg.features.edges import edge_weights
from stochseg.features.saturation import LEVEL_DOUBT, Saturation
from stochseg.features.standardise import standardised
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Resolved, Scene, gray_picture
from stochseg.fitting.learning.classifier import LEARNED
from stochseg.fitting.marks.prior import checked_prior
from stochseg.fitting.numbering import looks_under, numbered_like, region_looks
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.models import AUTOMATIC, MODELS, RegionModel
from stochseg.options import MOST_REGIONS, Appearance, Problem, one_of, refuse_unknown, takes
from stochseg.uncertainty.calibration import Calibration, checked_calibration


class Energy(Resolved):
    """A segmentation problem. Called with labels it gives their energy E, and `sample` draws labels from exp(-E).

    Attributes
    ----------
    ids : tuple of int
        The label of each region.
    model, smoothness, temperature
        As given, or as chosen from the image. Passing them back states the same energy.
    """

    fit: Fit
    calibration: Calibration | None
    unread: tuple[Any, dict[str, Any]] | None = None  # costs that are still on disk, with their options

    @takes(Appearance, Problem)
    def __init__(self, image: ArrayLike | Image, /, **options: Any) -> None:
        """
        Parameters
        ----------
        image : array or Image
            2D or 3D, with or without channels. NaN and inf pixels are missing data.
        {options}
        """
        with Workers(None) as workers:
            self._describe(image, options, workers)

    def _describe(self, image: ArrayLike | Image, options: dict[str, Any], workers: Workers) -> None:
        reused = reuse(image, options)
        options, model = reused.options, reused.model
        appearance, problem = Appearance.take(options), Problem.take(options)
        refuse_unknown(options, Appearance, Problem)
        learned, problem = given_classifier(model, appearance, problem)
        learns = must_learn(appearance)
        is_named = not (appearance.features is None or callable(appearance.features) or learns)
        named = named_features(appearance.features) if is_named else None
        models = [] if learns else candidates(appearance.model, named.models if named else (), is_guided(problem))
        source = image if isinstance(image, Image) else Image(real_array(image, "image"))
        spacing, channel_axis = layout(source, appearance, problem)
        whole = channels_last(real_array(source.data, "image"), channel_axis, spacing is not None)
        pixels = chosen_channels(whole, appearance)
        if prior := checked_prior(problem.prior, pixels.shape[:-1], problem.regions):
            problem = replace(problem, regions=prior.regions)
        mask, cautions = image_mask(pixels, replace(problem, spacing=spacing))
        blank, ids = blank_energy(
            pixels.shape[:-1], replace(problem, spacing=spacing, mask=mask), model.ids if model else ()
        )
        self.calibration = checked_calibration(problem.calibration or (model and model.calibration), len(ids))
        inside = blank.lattice.crop(blank.inside)
        values = standardised(pixels, inside, may_be_constant=model is not None)
        picture = gray_picture(values)
        if named and named.of_colours:
            values = standardised(named.of_colours(pixels), inside)
        elif named:
            values = standardised(named.compute(values, blank.lattice.spacing), inside & ~np.isnan(values[..., 0]))
        elif callable(appearance.features):
            given = source.data if appearance.channels is None else pixels
            values = standardised(users_features(appearance.features, given, inside.shape), inside)
        elif picks(problem) and values.shape[-1] == 3:
            values = perceptual(pixels, ~np.isnan(values[..., 0]))
        blur = checked_blur(appearance.blur, inside.ndim)
        is_plain = appearance.features is None and not (learns or is_guided(problem)) and (blur is None or any(blur))
        if saturation := is_plain and Saturation.of(values, blank.lattice.spacing):
            saturation.undo(values, blank.lattice.spacing)
        energy = blank if learns else blank.on_values(values)
        choices = Choices(models, problem.smoothness, problem.temperature, named.reach if named else 0, blur)
        background = model.background_label if model and problem.seeds is None and not picks(problem) else None
        choices = choices._replace(background=background or 1, level_doubt=LEVEL_DOUBT if saturation else 0.0)
        wants_edges = np.ndim(problem.edges) == 0 and problem.edges
        edges = edge_weights(values, blank.lattice.spacing, appearance.edge_blur) if wants_edges else problem.edges
        if learns:
            learned = learned or learned_from_seeds(blank, pixels, None, (appearance, problem), workers)
        elif is_guided(problem):
            self.fit = guided_by_image(energy, pixels, values, edges, prior, (appearance, problem), choices)
        else:
            del values
            self.fit = fit(with_edges(energy, edges, problem.balloon), choices, workers)
            learned = learned_from_seeds(blank, pixels, self.fit, (appearance, problem), workers)
        if learned:
            self.fit = classified(blank, learned.classifier, pixels, edges, problem, workers)
            ids = np.array(model.ids, np.min_scalar_type(model.ids[-1])) if model and problem.box else ids
        if model and model.looks and self.fit.energy.seeds is None and self.fit.energy.field is None:
            self.fit = numbered_like(self.fit, pixels, model.looks)
        scene = Scene.of(self.fit.energy, ids, source.unit, picture, cautions + self.fit.cautions)
        scene = replace(scene, model=CONTRAST if scene.model == "none" != appearance.model else scene.model)
        scene = replace(scene, numbers=prior and prior.numbers, model=LEARNED if learned else scene.model)
        scene = with_image(
            replace(scene, geometry=source.geometry, background_label=background or self.fit.background),
            whole,
            appearance,
        )
        self.scene = replace(scene, settled=settled_model(reused, scene, self.fit, pixels, problem, learned))
        self._correct(problem.corrections)

    @classmethod
    @takes(Problem)
    def from_costs(cls, costs: ArrayLike, /, **options: Any) -> Self:
        """An energy whose data term is given, such as -log of the probabilities from a network or from ilastik.

        Parameters
        ----------
        costs : (regions, *spatial) array
            The cost of each region at each pixel. inf forbids a label; a pixel with a NaN is missing data. A
            Zarr, Dask or memory-mapped array is read only when it is needed, so it can be run in tiles.
        {options}
        """
        problem = Problem.take(options)
        refuse_unknown(options, Problem)
        is_on_disk = isinstance(costs, np.memmap) or hasattr(costs, "chunks")
        costs = cast(np.ndarray, costs) if is_on_disk else real_array(costs, "costs")
        if (
            costs.ndim not in (3, 4)
            or not 2 <= costs.shape[0] <= MOST_REGIONS
            or problem.regions not in (None, costs.shape[0])
        ):
            raise ValueError(
                f"costs has shape {costs.shape}, but needs one 2D or 3D array for each of "
                f"{problem.regions or f'2 to {MOST_REGIONS}'} regions; put the regions on the first axis"
            )
        if problem.edges is True:
            raise ValueError(
                "edges=True looks for edges in an image, but there are only costs; give an array of weights"
            )
        if problem.prior is not None:
            raise ValueError("a prior is weighed with an image, but there are only costs; add its -log to the costs")
        self = cls.__new__(cls)
        if is_on_disk:
            self.unread = costs, vars(problem)
            return self
        blank, ids = blank_energy(costs.shape[1:], replace(problem, regions=len(costs)))
        energy = with_costs(blank, costs)
        choices = Choices([], problem.smoothness, problem.temperature)
        if picks(problem):
            self.fit = picked_from_costs(energy, problem, choices)
        else:
            with Workers() as workers:
                self.fit = fit(with_edges(energy, problem.edges, problem.balloon), choices, workers)
        self.scene = Scene.of(self.fit.energy, ids, None, None)
        self.calibration = checked_calibration(problem.calibration, len(ids))
        self._correct(problem.corrections)
        return self

    @classmethod
    def of(cls, problem: "ArrayLike | Image | Energy", options: dict[str, Any], workers: Workers) -> "Energy":
        """What `sample` and `segment` were given, as an energy.

        :meta private:
        """
        if not isinstance(problem, Energy):
            self = cls.__new__(cls)
            self._describe(problem, options, workers)
            return self
        if stray := sorted(options):
            raise ValueError(
                f"{stray[0]} was given beside an Energy, which already fixes it; pass it to Energy instead"
            )
        return problem

    def __getattr__(self, name: str) -> Any:
        if self.unread is None or name not in ("fit", "scene", "calibration"):
            return super().__getattribute__(name)
        vars(self).update(vars(self.from_costs(np.asarray(self.unread[0]), **self.unread[1])), unread=None)
        return getattr(self, name)

    def corrected(self, corrections: ArrayLike) -> Self:
        """The same energy with these `corrections` too. Nothing is fitted again."""
        other = copy(self)
        other._correct(corrections)
        return other

    def _correct(self, corrections: ArrayLike | None) -> None:
        self.fit = self.fit._replace(energy=with_corrections(self.fit.energy, self.scene.ids, corrections))

    def __call__(self, labels: ArrayLike) -> float:
        """The energy of these labels, with the regions' parameters fitted to them. Against a seed it is inf."""
        energy, flat = self.fit.energy, self.flat(labels, "labels")
        return energy.value(energy.state(flat)) if np.array_equal(energy.obeying(flat), flat) else np.inf

    def flat(self, labels: ArrayLike, name: str) -> np.ndarray:
        """A user's array of region ids, as the kernels take it.

        :meta private:
        """
        lattice, inside, ids = self.fit.energy.lattice, self.fit.energy.inside, self.scene.ids
        given = label_array(labels, name, lattice.shape)
        flat = lattice.pad(ranks(given, ids), np.uint8) * inside
        if np.count_nonzero(flat) < np.count_nonzero(inside):
            odd = given[lattice.crop(inside & (flat == 0))][0]
            hint = " (for a boolean mask, add 1)" if odd == 0 else ""
            raise ValueError(f"{name} holds {odd}, but the regions are {self.ids}; give every pixel one of those{hint}")
        return flat

    def __repr__(self) -> str:
        return f"<Energy of {self.scene}>"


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
