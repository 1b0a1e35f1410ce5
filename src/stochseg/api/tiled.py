"""From the options of `sample` or `segment` to a run in tiles."""

import json
from dataclasses import dataclass, fields, replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from stochseg.api.box_readers import costs_reader, image_reader, layer_reader, prior_reader
from stochseg.api.classified import Learned, given_classifier, learned_from_seeds, must_learn
from stochseg.api.guided import CONTRAST
from stochseg.api.image_fit import candidates, settled_model
from stochseg.api.layout import as_image, chosen_channels, layout, pixel_shape, with_image
from stochseg.api.reuse import Reuse, reuse
from stochseg.api.running import generator
from stochseg.core.digest import digest
from stochseg.core.geometry import origin_of
from stochseg.core.image import checked_blur, checked_spacing
from stochseg.core.installation import version
from stochseg.core.jobs import JobPool, connected
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.features.catalogue import named_features, users_features
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.fitting.learning.classifier import LEARNED, Classifier
from stochseg.fitting.resolve import Choices, Fit
from stochseg.measure.blocks import BlockGrid
from stochseg.options import Appearance, Options, Problem, Running, Sampling, Tiling, one_of
from stochseg.store.choices import described
from stochseg.tiles import memory
from stochseg.tiles.copying import InputReaders
from stochseg.tiles.energy import TileOptions
from stochseg.tiles.folder import LAYERS, TileFolder
from stochseg.tiles.records import RunRecord
from stochseg.tiles.result import TiledResult, load_tiled
from stochseg.tiles.run import run_tiles
from stochseg.tiles.stages import Stages
from stochseg.uncertainty.calibration import Calibration, checked_calibration

_DRAWS = 144  # that every tile keeps unless their number is given; about what the diagnostics ask for


def run_in_tiles(image: Any, options: dict[str, Any], run: Running, tiling: Tiling, is_costs: bool) -> TiledResult:
    """With `is_costs`, the image's channels are the costs of the regions."""
    reused = reuse(image, options)
    source, options = as_image(image), dict(reused.options)
    appearance, problem = Appearance.take(options), Problem.take(options)
    spacing, channel_axis = layout(source, appearance, problem)
    *sides, channels = pixel_shape(source.data, channel_axis, spacing is not None)
    grid = BlockGrid(shape := tuple(sides), tiling.tile or memory.tile_side(shape))
    memory.check_size(grid)
    given = {name: getattr(run if name == "init" else problem, name) for name in LAYERS}
    given = {name: value for name, value in given.items() if not isinstance(value, bool | np.bool_ | None)}
    if isinstance(problem.mask, str):
        one_of("mask", given.pop("mask"), ["specimen"])
    only_obeyed = replace(problem, seeds=None) if reused.model and reused.model.classifier else problem
    learned = given_classifier(reused.model, appearance, only_obeyed)[0]
    problem = only_obeyed if learned else problem
    with connected(tiling.scheduler) as client:
        read, dtype, chunks = image_reader(source.data, channel_axis, client)
        layers, maps = {name: layer_reader(name, given[name], shape, client) for name in given if name != "prior"}, 1
        if "prior" in given:
            read_prior, prior_type, maps = prior_reader(given["prior"], shape, client)
            layers["prior"] = read_prior, prior_type
            problem = replace(problem, regions=problem.regions or max(maps, 2))
        chosen = _tile_options(reused, appearance, problem, run, len(shape), channel_axis, is_costs)
        chosen = chosen._replace(classifier=learned.classifier if learned else None)
        settings = _changed(appearance, "like", "channel_axis") | _changed(problem, "spacing", "calibration", *given)
        taught = {
            "fitted": chosen.model and chosen.model.digest,
            "calibration": chosen.calibration and digest(chosen.calibration),
        }
        settings |= {name: value for name, value in (taught | {"halo": tiling.halo}).items() if value is not None}
        plan = RunRecord(
            version=version(),
            kind="sample" if isinstance(run, Sampling) else "segment",
            shape=shape,
            channels=channels,
            segmented=tuple(chosen_channels(np.arange(channels), appearance).tolist()),
            is_costs=is_costs,
            dtype=dtype,
            spacing=checked_spacing(spacing, len(shape)),
            unit=source.unit,
            origin=tuple(origin_of(source.geometry, len(shape))),
            geometry=source.geometry,
            tile=grid.side,
            layers={name: layer[1] for name, layer in layers.items()},
            prior_maps=maps,
            settings=settings,
            run=_changed(run, "rng", "workers", "callback", "init"),
            draws=(run.chains * run.draws if run.draws else _DRAWS) if isinstance(run, Sampling) else 1,
            seed=_seed(run.rng),
        )
        regions = problem.regions or 2
        threads = memory.tiles_at_once(grid, regions, channels, tiling.memory, run.workers, chosen.reach(plan))
        readers = InputReaders(
            costs_reader(read) if is_costs else read, {name: layers[name][0] for name in layers}, chunks
        )
        usual = _MosaicDecisions(reused, appearance, problem, learned, is_costs)
        stages = Stages(JobPool(threads, client=client), run.callback or (lambda progress: None))
        run_tiles(TileFolder(tiling.output), readers, plan, chosen, usual, stages)
    result = load_tiled(tiling.output)
    result.scheduler, result.workers = tiling.scheduler, threads
    return result


def _tile_options(
    reused: Reuse,
    appearance: Appearance,
    problem: Problem,
    run: Running,
    ndim: int,
    channel_axis: int | None,
    is_costs: bool,
) -> TileOptions:
    model, function = reused.model, appearance.features if callable(appearance.features) else None
    learns = must_learn(appearance)
    named = None if appearance.features is None or function or learns else named_features(appearance.features)
    has_prior, wants_edges = problem.prior is not None, np.ndim(problem.edges) == 0 and problem.edges
    models = [] if is_costs or learns else candidates(appearance.model, named.models if named else (), has_prior)
    if not (models or has_prior or is_costs or learns):
        raise ValueError(
            'model is "none", which leaves tiles nothing to go by; choose a model, or run a crop without output'
        )
    blur = checked_blur(appearance.blur, ndim)
    choices = Choices(models, problem.smoothness, problem.temperature, named.reach if named else 0, blur)
    calibration = problem.calibration or (model and model.calibration)
    if calibration is not None and not isinstance(calibration, Calibration):
        calibration = (
            Calibration.load(calibration)
            if isinstance(calibration, str | PathLike)
            else checked_calibration(calibration, 2)
        )
    if problem.calibration is not None and not isinstance(run, Sampling):
        raise ValueError("a calibration tells how outlines scatter, which one outline cannot show; use sample")
    axis = channel_axis if appearance.channels is None else -1

    def own_features(pixels: np.ndarray) -> np.ndarray:
        as_given = pixels[..., 0] if axis is None else np.moveaxis(pixels, -1, axis)
        return users_features(function, as_given, pixels.shape[:-1])  # type: ignore[arg-type]

    return TileOptions(
        run=replace(run, rng=None, callback=None, init=None),
        choices=choices._replace(background=_background(model, problem) or 1),
        model=model,
        calibration=calibration,
        features=named,
        own_features=own_features if function else named and named.of_colours,
        edge_blur=appearance.edge_blur if wants_edges else None,
        balloon=problem.balloon,
        prior_alone=appearance.model == "none",
    )


@dataclass
class _MosaicDecisions:
    """What an `Energy` of the mosaic would decide."""

    reused: Reuse
    appearance: Appearance
    problem: Problem
    learned: Learned | None
    is_costs: bool

    def classifier(
        self, blank: BoundEnergy, pixels: np.ndarray, plain: Fit | None, workers: Workers
    ) -> Classifier | None:
        if self.learned is None and not self.is_costs:
            options = self.appearance, self.problem
            self.learned = learned_from_seeds(blank, pixels, plain, options, workers)
        return self.learned.classifier if self.learned else None

    def scene(self, scene: Scene, found: Fit, pixels: np.ndarray) -> Scene:
        if self.is_costs:
            return scene
        name = LEARNED if self.learned else CONTRAST if scene.model == "none" != self.appearance.model else scene.model
        background = _background(self.reused.model, self.problem) or found.background
        scene = with_image(replace(scene, model=name, background_label=background), pixels, self.appearance)
        return replace(scene, settled=settled_model(self.reused, scene, found, pixels, self.problem, self.learned))


def _background(model: Model | None, problem: Problem) -> int | None:
    return model.background_label if model and problem.seeds is None else None


def _changed(group: Options, *skipped: str) -> dict[str, Any]:
    """The options that are not at their defaults, as JSON holds them."""
    given = {each.name: (getattr(group, each.name), each.default) for each in fields(group) if each.name not in skipped}
    changed = {name: value for name, (value, default) in given.items() if np.ndim(value) or value != default}
    return json.loads(json.dumps(changed, default=lambda each: digest(each) if callable(each) else described(each)))


def _seed(rng: Any) -> int | None:
    drawn = int(generator(rng).integers(2**63))
    return None if rng is None else int(rng) if isinstance(rng, Integral) else drawn
