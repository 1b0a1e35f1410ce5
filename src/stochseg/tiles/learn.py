"""The one model that all tiles share, fitted on a mosaic of blocks."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.pyramid import Pyramid
from stochseg.features.standardise import Scale, standardised
from stochseg.fitting.light import Light
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.fitting.shading import follows_objects, narrowest_windows, windows_in
from stochseg.mcmc.reporter import Reporter
from stochseg.models import MODELS, LocalMeans
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import Folder
from stochseg.tiles.frozen import Fitted
from stochseg.tiles.grid import CellSums, Index, cell_sums, coarse_map, corner_of, dimensions
from stochseg.tiles.mosaic import Mosaic, blank_energy
from stochseg.tiles.survey import Survey

_SCARCE = 2000  # pixels on a region's boundary, with fewer of which its mean and the blur are poorly known
_CELLS = {2: 2**20, 3: 2**18}  # of the grid that holds uneven light
_WINDOW = 1 / 32  # of the image's length, over which light is averaged; about what an untiled run takes for cupping
_PASSES = 2  # over the whole image, to map its light


class Learnt(NamedTuple):
    mosaic: Mosaic
    scale: Scale
    light: Light | None
    values: np.ndarray  # of the mosaic, as the fit saw them
    fit: Fit

    def frozen(self, costs: np.ndarray) -> Fitted:
        return Fitted.of(self.fit.energy, costs, self.scale, self.light, self.values)


class Learner:
    def __init__(self, folder: Folder, ids: np.ndarray, choices: Choices, crew: Crew, workers: Workers) -> None:
        self._folder, self._ids, self._choices, self._crew, self._workers = folder, ids, choices, crew, workers
        self._sharp = choices._replace(blur=(0.0,) * len(folder.grid.shape))

    def learn(self, survey: Survey) -> Learnt:
        """Blur is costly, so it is fitted last, once the blocks and the light are settled."""
        mosaic = Mosaic(self._folder, survey.boxes(striking=False))
        first = self._first(mosaic) if survey.is_small or _varies(mosaic) else None
        if first is None or (not survey.is_small and _lacks_a_region(first)):
            first = self._first(Mosaic(self._folder, survey.boxes(striking=True)))
        if isinstance(first.fit.energy.model, LocalMeans):
            return self._in_even_light(first)
        return first if self._choices.blur == self._sharp.blur else self._refitted(first, None, self._choices)

    def _first(self, mosaic: Mosaic) -> Learnt:
        pixels, inside, *_ = mosaic.block
        scale = Scale.of(pixels, inside)
        values = standardised(pixels, inside, scale)
        return Learnt(mosaic, scale, None, values, self._fit(mosaic, values, self._sharp))

    def _refitted(self, first: Learnt, light: Light | None, choices: Choices) -> Learnt:
        values = first.values.copy()
        for box, place in first.mosaic.places if light else ():
            light.undo(values[place], corner_of(box))  # type: ignore[union-attr]
        return first._replace(light=light, values=values, fit=self._fit(first.mosaic, values, choices))

    def _fit(self, mosaic: Mosaic, values: np.ndarray, choices: Choices) -> Fit:
        blank = replace(blank_energy(mosaic.block, self._folder, self._ids), temperature=choices.temperature or 1.0)
        return Reporter(self._crew.callback, "fitting").during(
            lambda: fit(blank.on_values(values), choices, self._workers)
        )

    def _in_even_light(self, first: Learnt) -> Learnt:
        """The blocks give a rough map of the light. Pilots of all tiles under it give a finer one, and so on."""
        folder, pilot, regions = self._folder, _pilot(first.fit), len(self._ids)
        shape, steps = folder.grid.shape, min(folder.spacing) / np.array(folder.spacing)
        side = max(math.ceil((math.prod(shape) / _CELLS[dimensions(shape)]) ** (1 / dimensions(shape))), 2)
        cell, choices = np.full(len(shape), side), self._choices._replace(models=[MODELS["means"]])
        source = pilot.energy.on_values(first.values)
        windows = np.maximum(narrowest_windows(pilot), _WINDOW * (shape / steps).max())
        if follows_objects(pilot, source, first.fit.pyramid):
            windows = np.minimum(windows_in(source, pilot, first.fit.pyramid), (shape / steps).max())
            choices = choices._replace(blur=choices.blur or self._sharp.blur)
        widths, labels = np.outer(windows, steps / side), source.lattice.crop(pilot.state.labels)
        parts = [cell_sums(first.values[at], labels[at], regions, box, cell) for box, at in first.mosaic.places]
        light = Light.of(_filled(coarse_map(parts, shape, cell)), widths, cell)
        for _ in range(_PASSES):
            rough = self._refitted(first, light, choices._replace(blur=self._sharp.blur))
            folder.save("pilot", {"ids": self._ids.tolist()}, rough.frozen(rough.fit.costs).arrays())
            parts = self._crew.map("mapping the light", partial(_light_sums, folder), folder.grid.tiles)
            light = Light.of(coarse_map(parts, shape, cell), widths, cell)
        folder.discard("pilot")
        final = self._refitted(first, light, choices)
        energy = replace(final.fit.energy, model=first.fit.energy.model)
        return final._replace(fit=final.fit._replace(energy=energy))


def _pilot(found: Fit) -> Pilot:
    return Pilot(
        found.energy, CoarseToFine(found.energy, found.pyramid, found.costs).search(np.random.default_rng(0)), 0
    )


def _varies(mosaic: Mosaic) -> bool:
    pixels = mosaic.block.pixels[mosaic.block.inside]
    return bool((np.fmin.reduce(pixels) < np.fmax.reduce(pixels)).any())


def _lacks_a_region(learnt: Learnt) -> bool:
    energy, state, _ = _pilot(learnt.fit)
    rims = np.bincount(state.labels[state.dissent > energy.domain.absence], minlength=1 + energy.regions)[1:]
    return bool(learnt.fit.cautions) or rims.min() < _SCARCE


def _filled(totals: np.ndarray) -> np.ndarray:
    """Every cell with the means and the shares of the nearest that has pixels."""
    from scipy.ndimage import distance_transform_edt

    sizes = totals[..., 0].sum(-1)
    nearest = tuple(distance_transform_edt(sizes < sizes.max() / 4, return_distances=False, return_indices=True))
    return totals[nearest] / sizes[nearest][..., None, None] * sizes.max()


def _light_sums(folder: Folder, tile: Index) -> CellSums:
    record = folder.load("pilot")
    fitted, ids, block = Fitted.from_arrays(record), np.array(record["ids"]), folder.read(box := folder.grid.box(tile))
    assert fitted.light is not None
    labels = np.zeros(block.inside.shape, np.uint8)
    if block.inside.any():
        energy = fitted.bound(blank_energy(block, folder, ids), block.pixels, corner_of(box))
        costs = energy.fitted_costs(np.zeros((1 + len(fitted.palette), 1 + len(ids))))
        labels = energy.lattice.crop(_pilot(Fit(energy, Pyramid(energy), costs)).state.labels)
    return cell_sums(fitted.scale.applied(block.pixels, block.inside), labels, len(ids), box, fitted.light.cell)
