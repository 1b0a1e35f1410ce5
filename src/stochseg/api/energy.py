"""The public `Energy`: a segmentation problem, checked, with every choice resolved."""

from copy import copy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.guided import picked_from_costs
from stochseg.api.image_fit import fit_image
from stochseg.api.marks import picks, with_corrections
from stochseg.api.setup import blank_energy
from stochseg.core.image import Image, label_array, real_array
from stochseg.core.threads import Workers
from stochseg.energy.given import with_costs, with_edges
from stochseg.energy.lattice import ranks
from stochseg.fitted.scene import Resolved, Scene
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.options import MOST_REGIONS, Appearance, Problem, refuse_unknown, takes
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
        self.fit, self.scene, self.calibration, corrections = fit_image(image, options, workers)
        self._correct(corrections)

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
        if np.ndim(problem.edges) == 0 and problem.edges:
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
