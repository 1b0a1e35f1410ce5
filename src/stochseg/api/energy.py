"""The public `Energy`: a segmentation problem, checked, with every choice resolved."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.lattice import Lattice
from stochseg.features.palette import encode
from stochseg.fit.pilot import Fit, fit
from stochseg.image import Image, channels_last, checked_spacing, label_array, on_pixels, real_array
from stochseg.models import MODELS, RegionModel
from stochseg.options import MOST_REGIONS, Appearance, Problem, one_of, refuse_unknown, takes
from stochseg.results.scene import Scene
from stochseg.workers import Workers

_HIGHEST_COST = 1e6  # stands for an infinite one


class Energy:
    """A segmentation problem. Called with labels it gives their energy E, and `sample` draws labels from exp(-E).

    Attributes
    ----------
    ids : tuple of int
        The label of each region.
    model, smoothness, temperature
        As given, or as chosen from the image. Passing them back states the same energy.
    """

    scene: Scene
    fit: Fit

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
        appearance, problem = Appearance.take(options), Problem.take(options)
        refuse_unknown(options, Appearance, Problem)
        models = _candidates(appearance.model)
        source = image if isinstance(image, Image) else Image(real_array(image, "image"))
        if source.time_axis is not None:
            raise ValueError(
                f"the image has {source.data.shape[source.time_axis]} time points, which are not slices; "
                "segment them one by one"
            )
        spacing = source.spacing if problem.spacing is None else problem.spacing
        channel_axis = source.channel_axis if appearance.channel_axis is None else appearance.channel_axis
        pixels = channels_last(real_array(source.data, "image"), channel_axis, spacing is not None)
        blank, ids = _blank(pixels.shape[:-1], replace(problem, spacing=spacing))
        palette, codes = encode(pixels, blank.lattice.crop(blank.inside))
        energy = replace(blank, palette=palette, codes=blank.lattice.pad(codes, fill=len(palette)))
        del codes
        self.fit = fit(energy, models, problem.smoothness, workers)
        self.scene = Scene.of(self.fit.energy, ids, source.unit)

    @classmethod
    @takes(Problem)
    def from_costs(cls, costs: ArrayLike, /, **options: Any) -> Self:
        """An energy whose data term is given, such as -log of the probabilities from a network or from ilastik.

        Parameters
        ----------
        costs : (regions, *spatial) array
            The cost of each region at each pixel. inf forbids a label; a pixel with a NaN is missing data.
        {options}
        """
        problem = Problem.take(options)
        refuse_unknown(options, Problem)
        costs = real_array(costs, "costs")
        if costs.ndim not in (3, 4) or not 2 <= len(costs) <= MOST_REGIONS or problem.regions not in (None, len(costs)):
            raise ValueError(
                f"costs has shape {costs.shape}, but needs one 2D or 3D array for each of "
                f"{problem.regions or f'2 to {MOST_REGIONS}'} regions; put the regions on the first axis"
            )
        blank, ids = _blank(costs.shape[1:], replace(problem, regions=len(costs)))
        field, offset = _field(costs, blank)
        self = cls.__new__(cls)
        with Workers() as workers:
            self.fit = fit(replace(blank, field=field, offset=offset), [], problem.smoothness, workers)
        self.scene = Scene.of(self.fit.energy, ids, None)
        return self

    @classmethod
    def of(cls, problem: "ArrayLike | Image | Energy", options: dict[str, Any], workers: Workers) -> "Energy":
        """What `sample` and `segment` were given, as an energy."""
        if not isinstance(problem, Energy):
            self = cls.__new__(cls)
            self._describe(problem, options, workers)
            return self
        if stray := sorted(options):
            raise ValueError(f"{stray[0]} was given beside an Energy, which already fixes it; pass it to Energy instead")
        return problem

    def __call__(self, labels: ArrayLike) -> float:
        """The energy of these labels, with the regions' parameters fitted to them. Against a seed it is inf."""
        energy, flat = self.fit.energy, self.flat(labels, "labels")
        return energy.value(energy.state(flat)) if np.array_equal(energy.obeying(flat), flat) else np.inf

    def flat(self, labels: ArrayLike, name: str) -> np.ndarray:
        """A user's array of region ids, as the kernels take it."""
        lattice, inside, ids = self.fit.energy.lattice, self.fit.energy.inside, self.scene.ids
        given = label_array(labels, name, lattice.shape)
        flat = lattice.pad(_ranks(given, ids), np.uint8) * inside
        if np.count_nonzero(flat) < np.count_nonzero(inside):
            odd = given[lattice.crop(inside & (flat == 0))][0]
            hint = " (for a boolean mask, add 1)" if odd == 0 else ""
            raise ValueError(f"{name} holds {odd}, but the regions are {self.ids}; give every pixel one of those{hint}")
        return flat

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(self.scene.ids.tolist())

    @property
    def model(self) -> str | RegionModel | None:
        return self.scene.model

    @property
    def smoothness(self) -> float:
        return self.scene.smoothness

    @property
    def temperature(self) -> float:
        return self.scene.temperature

    def __repr__(self) -> str:
        return f"<Energy of {self.scene}>"


def _candidates(model: object) -> list[RegionModel]:
    if isinstance(model, RegionModel) and not isinstance(model, type):
        return [model]
    name = one_of("model", model, ["auto", *MODELS])
    return [MODELS["means"], MODELS["gaussian"]] if name == "auto" else [MODELS[name]]


def _blank(shape: tuple[int, ...], problem: Problem) -> tuple[BoundEnergy, np.ndarray]:
    """The energy without its data term, and the regions' ids."""
    lattice = Lattice(shape, checked_spacing(problem.spacing, len(shape)))
    inside = np.ones(shape, bool) if problem.mask is None else on_pixels(problem.mask, "mask", shape) != 0
    if not inside.any():
        raise ValueError("mask is zero everywhere, so no pixel takes part; make it nonzero on the pixels to segment")
    ids, seeds = np.arange(1, 1 + (problem.regions or 2)), None
    if problem.seeds is not None:
        marks = label_array(problem.seeds, "seeds", shape) * inside
        named = np.unique(marks[marks > 0])
        if not 2 <= len(named) <= MOST_REGIONS or problem.regions not in (None, len(named)):
            raise ValueError(
                f"seeds mark {len(named)} region(s) inside the mask, with ids {named[:8].tolist()}, but "
                f"{problem.regions or f'2 to {MOST_REGIONS}'} are needed; mark every region, the background too"
            )
        ids, seeds = named, lattice.pad(_ranks(marks, named), np.uint8)
    blank = BoundEnergy(
        Domain(lattice, lattice.pad(inside)),
        len(ids),
        np.zeros(lattice.size, np.uint16),
        temperature=float(problem.temperature or 1),
        seeds=seeds,
    )
    return blank, ids.astype(np.min_scalar_type(ids[-1]))


def _ranks(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each label's place among `ids`, from 1 up; 0 for any other."""
    ranks = np.zeros(labels.shape, np.uint8)
    for rank, number in enumerate(ids.tolist(), 1):
        ranks[labels == number] = rank
    return ranks


def _field(costs: np.ndarray, blank: BoundEnergy) -> tuple[np.ndarray, float]:
    """Costs above each pixel's least, and the sum of those least."""
    least = costs.min(0).astype(float)
    known = ~np.isnan(least) & blank.lattice.crop(blank.inside)
    if np.isinf(least[known]).any():
        where = tuple(np.argwhere(known & np.isinf(least))[0].tolist())
        raise ValueError(
            f"the least cost at pixel {where} is {least[where]}, so no label has a finite probability there; "
            "use finite costs, or NaN for missing data"
        )
    least[~known] = 0
    field = np.zeros((blank.lattice.size, len(costs)), np.float32)
    for region, cost in enumerate(costs):
        blank.lattice.crop(field)[..., region] = np.where(known, np.minimum(cost - least, _HIGHEST_COST), 0)
    return field, float(least.sum())
