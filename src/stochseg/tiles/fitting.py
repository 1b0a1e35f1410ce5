"""The one fit that all tiles share, made on a mosaic of blocks."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.features.saturation import Saturation
from stochseg.features.standardise import Scale, standardised
from stochseg.fitted.scene import Scene
from stochseg.fitting.learning.classifier import SMOOTHNESS, Classifier
from stochseg.fitting.light import Light
from stochseg.fitting.marks.prior import checked_prior
from stochseg.fitting.numbering import numbered_like
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.resolve import Choices, Fit, fit
from stochseg.fitting.shading import follows_objects, narrowest_windows, window_for_light, windows_in
from stochseg.mcmc.reporter import Reporter
from stochseg.measure.blocks import Position, corner_of, shape_of, within
from stochseg.models import MODELS, LocalMeans
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.tiles.coarse import CellSums, cell_sums, coarse_map
from stochseg.tiles.energy import FEATURE_REACH, SharedFit, TileOptions
from stochseg.tiles.folder import TileFolder
from stochseg.tiles.memory import dimensions
from stochseg.tiles.mosaic import BlockChoice, Mosaic
from stochseg.tiles.records import ModelRecord
from stochseg.tiles.stages import Stages

_SCARCE = 2000  # pixels on a region's boundary, with fewer of which its mean and the blur are poorly known
_CELLS = {2: 2**20, 3: 2**18}  # of the grid that holds uneven light
_WINDOW = 1 / 32  # of the image's length, over which light is averaged; about what an untiled run takes for cupping
_PASSES = 2  # over the whole image, to map its light


class AsInMemory(Protocol):
    """What is decided for the mosaic just as for an image in memory."""

    def classifier(
        self, blank: BoundEnergy, pixels: np.ndarray, plain: Fit | None, workers: Workers
    ) -> Classifier | None:
        """That of the model, or one that the seeds teach if the `plain` fit misses them."""

    def scene(self, scene: Scene, found: Fit, pixels: np.ndarray) -> Scene:
        """With its background and its `Model`."""


class MosaicFit(NamedTuple):
    mosaic: Mosaic
    shared: SharedFit  # so far with what leads from pixels to values
    values: np.ndarray | None  # of the mosaic, as the fit saw them
    fit: Fit

    def for_tiles(self, costs: np.ndarray) -> SharedFit:
        return self.shared.with_fit(self.fit.energy, costs, self.values)


class MosaicFitter(NamedTuple):
    folder: TileFolder
    ids: np.ndarray
    options: TileOptions
    stages: Stages
    workers: Workers

    def fitted(self, blocks: BlockChoice, usual: AsInMemory) -> MosaicFit:
        """Blur is costly, so it is fitted last, once the blocks and the light are settled."""
        choices, mosaic = self.options.choices, Mosaic(self.folder, blocks.boxes(striking=False))
        found = self._first(mosaic) if blocks.is_small or _varies(mosaic) else None
        if found is None or (not blocks.is_small and _lacks_a_region(found.fit)):
            found = self._first(Mosaic(self.folder, blocks.boxes(striking=True)))
        if learned := self._classified(found, usual):
            return learned
        if isinstance(found.fit.energy.model, LocalMeans):
            found = self._in_even_light(found)
        elif found.fit.energy.model is not None and choices.blur != self._sharp(choices).blur:
            found = self._refitted(found, None, choices)
        model, energy = self.options.model, found.fit.energy
        if model and model.looks and energy.seeds is None and energy.field is None:
            found = found._replace(fit=numbered_like(found.fit, found.mosaic.crop.pixels, model.looks))
        return found

    def _classified(self, first: MosaicFit, usual: AsInMemory) -> MosaicFit | None:
        (mosaic, shared, values, plain), choices = first, self.options.choices
        crop, blank = mosaic.crop, shared.given(mosaic.crop, values, self.options, self.folder.plan, self.ids)

        def task() -> MosaicFit | None:
            classifier = usual.classifier(blank, crop.pixels, plain if choices.models else None, self.workers)
            if classifier is None:
                return None
            exposed = replace(shared, exposure=classifier.scale_of(crop.pixels, crop.inside))
            energy, _, cautions = exposed.classified(blank, crop, classifier, crop.inside.shape)
            smoothness = SMOOTHNESS[classifier.ndim] if choices.smoothness is None else choices.smoothness
            found = fit(energy, Choices([], smoothness, choices.temperature), self.workers)
            return MosaicFit(mosaic, exposed, values, found._replace(cautions=cautions))

        return Reporter(self.stages.callback, "fitting").during(task)

    def _sharp(self, choices: Choices) -> Choices:
        return choices._replace(blur=(0.0,) * len(self.folder.plan.shape) if choices.models else None)

    def _first(self, mosaic: Mosaic) -> MosaicFit:
        folder, options, (_, pixels, inside, layers) = self.folder, self.options, mosaic.crop
        shared, values = SharedFit(), None
        if not folder.plan.is_costs:
            values = standardised(
                pixels, inside, scale := Scale.of(pixels, inside), may_be_constant=options.model is not None
            )
            shared, blur = SharedFit(scale), options.choices.blur
            is_plain = options.choices.models and not (options.features or options.own_features or "prior" in layers)
            if is_plain and (blur is None or any(blur)) and (saturation := Saturation.of(values, folder.plan.spacing)):
                saturation.undo(values, folder.plan.spacing)
                shared = replace(shared, saturation=saturation)
        if function := options.own_features:  # which would take the gaps between blocks for part of the image
            values = mosaic.row(lambda box: function(folder.read(box).pixels), FEATURE_REACH)
        elif options.features:
            values = shared.features(mosaic.crop, options, folder.plan.spacing)
        if values is not None and (function or options.features):
            shared = replace(shared, feature_scale=Scale.of(values, inside))
            values = standardised(values, inside, shared.feature_scale)
        if "prior" in layers and folder.plan.prior_maps == 1:
            checked_prior(layers["prior"][..., 0], inside.shape, len(self.ids))
            shared = replace(shared, prior_is_mask=_holds_whole_numbers(folder))
        return self._fit(mosaic, shared, values, self._sharp(options.choices))

    def _refitted(self, first: MosaicFit, light: Light | None, choices: Choices) -> MosaicFit:
        assert first.values is not None
        values = first.values.copy()
        for box, place in first.mosaic.places if light else ():
            light.undo(values[place], corner_of(box))  # type: ignore[union-attr]
        return self._fit(first.mosaic, replace(first.shared, light=light), values, choices)

    def _fit(self, mosaic: Mosaic, shared: SharedFit, values: np.ndarray | None, choices: Choices) -> MosaicFit:
        def task() -> Fit:
            energy = shared.given(mosaic.crop, values, self.options, self.folder.plan, self.ids)
            energy = energy if values is None else energy.on_values(values)
            if shared.scale and (features := self.options.features) and features.statistics:
                plain = shared.scale.applied(mosaic.crop.pixels, mosaic.crop.inside)
                energy = energy.with_statistics(features.statistics(plain, energy.lattice.spacing, shared.learnt))
            if "prior" in mosaic.crop.layers:
                return shared.guided(energy, mosaic.crop, values, self.options, choices)
            return fit(energy, choices, self.workers)

        return MosaicFit(mosaic, shared, values, Reporter(self.stages.callback, "fitting").during(task))

    def _in_even_light(self, first: MosaicFit) -> MosaicFit:
        """The blocks give a rough map of the light. Pilots of all tiles under it give a finer one, and so on."""
        assert first.values is not None
        folder, pilot, regions = self.folder, _pilot(first.fit), len(self.ids)
        shape, steps = folder.grid.shape, min(folder.plan.spacing) / np.array(folder.plan.spacing)
        side = max(math.ceil((math.prod(shape) / _CELLS[dimensions(shape)]) ** (1 / dimensions(shape))), 2)
        cell, choices = np.full(len(shape), side), self.options.choices._replace(models=[MODELS["means"]])
        source = pilot.energy.on_values(first.values)
        windows = np.maximum(narrowest_windows(pilot), max(window_for_light(pilot), _WINDOW * (shape / steps).max()))
        if follows_objects(pilot, source, first.fit.pyramid):
            windows = np.minimum(windows_in(source, pilot, first.fit.pyramid), (shape / steps).max())
            choices = choices._replace(blur=choices.blur or self._sharp(choices).blur)
        widths, labels = np.outer(windows, steps / side), source.lattice.crop(pilot.state.labels)
        parts = [cell_sums(first.values[at], labels[at], regions, box, cell) for box, at in first.mosaic.places]
        light = Light.of(_filled(coarse_map(parts, shape, cell)), widths, cell)
        for _ in range(_PASSES):
            rough = self._refitted(first, light, self._sharp(choices))
            notes = ModelRecord(ids=tuple(self.ids.tolist()), halo=0)
            folder.save("pilot", notes, rough.for_tiles(rough.fit.costs).arrays())
            parts = self.stages.run(
                "mapping the light", partial(_light_sums, folder, self.options), folder.grid.positions
            )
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
    pixels = mosaic.crop.pixels[mosaic.crop.inside]
    return bool((np.fmin.reduce(pixels) < np.fmax.reduce(pixels)).any())


def _lacks_a_region(found: Fit) -> bool:
    energy, state, _ = _pilot(found)
    rims = np.bincount(state.labels[state.dissent > energy.domain.absence], minlength=1 + energy.regions)[1:]
    return bool(found.cautions) or rims.min() < _SCARCE


def _holds_whole_numbers(folder: TileFolder) -> bool:
    prior = folder.array("prior")
    parts = (prior[folder.grid.box(tile)] for tile in folder.grid.positions)
    return prior.dtype.kind != "f" or all(np.array_equal(part, np.rint(part)) for part in parts)


def _filled(totals: np.ndarray) -> np.ndarray:
    """Every cell with the means and the shares of the nearest that has pixels."""
    from scipy.ndimage import distance_transform_edt

    sizes = totals[..., 0].sum(-1)
    nearest = tuple(distance_transform_edt(sizes < sizes.max() / 4, return_distances=False, return_indices=True))
    return totals[nearest] / sizes[nearest][..., None, None] * sizes.max()


def _light_sums(folder: TileFolder, options: TileOptions, tile: Position) -> CellSums:
    with folder.opened("pilot", ModelRecord) as (notes, arrays):
        shared, ids = SharedFit.from_arrays(arrays), np.array(notes.ids)
    crop, box = folder.read(folder.grid.box(tile, options.reach(folder.plan))), folder.grid.box(tile)
    values, labels = shared.values(crop, options, folder.plan.spacing), np.zeros(shape_of(box), np.uint8)
    assert shared.light is not None and values is not None
    if crop.inside[within(box, crop.box)].any():
        found = shared.on(box, crop, values, options, folder.plan, ids)
        labels = found.energy.lattice.crop(_pilot(found).state.labels)
    return cell_sums(values[within(box, crop.box)], labels, len(ids), box, shared.light.cell)
