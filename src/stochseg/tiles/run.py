"""A tiled run from its input to its last tile, going on from whatever its folder already holds."""

import math
import secrets
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from stochseg.core.digest import digest
from stochseg.core.threads import Workers
from stochseg.features.saturation import LEVEL_DOUBT
from stochseg.features.specimen import padding_caution
from stochseg.fitted.scene import Scene
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.resolve import Fit
from stochseg.fitting.response import edge_level
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.sampler import run_chains
from stochseg.optimize.minimise import minimise, unless_blank
from stochseg.options import MOST_REGIONS, Sampling, Segmenting
from stochseg.results.posterior import Posterior
from stochseg.store.choices import described
from stochseg.tiles.bias import errors_of
from stochseg.tiles.coarse import mask_specimen
from stochseg.tiles.copying import InputReaders, Padding, check_input, copy_input
from stochseg.tiles.energy import SharedFit, TileOptions
from stochseg.tiles.fitting import AsInMemory, MosaicFit, MosaicFitter
from stochseg.tiles.folder import LABELS, PROBABILITY, TileFolder, is_tiled
from stochseg.tiles.memory import HALO, dimensions
from stochseg.tiles.mosaic import BlockChoice
from stochseg.tiles.ome import create_group, label_metadata, probability_metadata
from stochseg.tiles.records import ModelRecord, RunRecord
from stochseg.tiles.stages import Stages
from stochseg.tiles.tile import run_tile
from stochseg.uncertainty.calibration import checked_calibration, thinnest_radius
from stochseg.uncertainty.misfit import misfit
from stochseg.uncertainty.shifts import likeliest
from stochseg.uncertainty.simulation import Simulation, can_simulate

_DRAWS = 18  # in each of the mosaic's four chains; its errors are far wider than what so few leave in doubt
_STATES = 8  # draws to which the regions' parameters are fitted
_BLUR_REACH = 4  # widths of the blur by which a halo is wider than `_BEYOND_BLUR`
_BEYOND_BLUR = 4


def run_tiles(
    folder: TileFolder, readers: InputReaders, plan: RunRecord, options: TileOptions, usual: AsInMemory, stages: Stages
) -> None:
    """The plan's seed may be None."""
    finds_specimen = plan.settings.get("mask") == "specimen"
    may_be_padded = finds_specimen or not (plan.is_costs or readers.layers.keys() & {"mask", "seeds"})
    padded = Padding.of(readers, plan.shape, plan.segmented) if may_be_padded else None
    if padded is not None or finds_specimen:
        plan.layers["mask"] = "bool"
    if is_tiled(folder.path):
        folder.check_contained()
    elif folder.path.exists() and (folder.path.is_file() or any(folder.path.iterdir())):
        raise ValueError(f"output {folder.path} exists, and holds no tiled run; choose a new or an empty folder")
    if folder.has("model"):
        _check_same(folder, plan)
        check_input(readers, folder, stages)
    else:
        folder.begin(replace(plan, seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed))
        copy_input(readers, padded, folder, stages)
        if finds_specimen:
            mask_specimen(folder, stages)
        cautions = (padding_caution(padded.share),) if padded is not None and not finds_specimen else ()
        _fit_model(folder, options, usual, stages, cautions)
    waiting = [tile for tile in folder.grid.positions if not folder.has(tile)]
    stages.run("tiles", partial(run_tile, folder, options._replace(model=None, classifier=None)), waiting)


def _check_same(folder: TileFolder, plan: RunRecord) -> None:
    def flat(each: RunRecord) -> dict[str, Any]:
        skipped = "stochseg_tiles", "version", "settings", "run"
        return {name: value for name, value in asdict(each).items() if name not in skipped} | each.settings | each.run

    old, new = flat(folder.plan), flat(replace(plan, seed=folder.plan.seed) if plan.seed is None else plan)
    for name in old | new:
        if digest(old.get(name)) != digest(new.get(name)):
            raise ValueError(
                f"output {folder.path} holds a run with {name}={old.get(name)!r}, not {new.get(name)!r}; "
                "give the same image and options to go on with it, or choose another folder"
            )


def _fit_model(
    folder: TileFolder, options: TileOptions, usual: AsInMemory, stages: Stages, cautions: tuple[str, ...]
) -> None:
    plan, blocks = folder.plan, BlockChoice(folder, stages)
    ids = _ids(blocks, plan, options)
    rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=(0,)))
    checked_calibration(options.calibration, len(ids))
    with Workers(stages.pool.at_once) as workers:
        found = MosaicFitter(folder, ids, options, stages, workers).fitted(blocks, usual)
        (energy, pyramid, costs), errors = found.fit[:3], dict[str, np.ndarray]()
        if plan.kind == "sample":
            shared, errors = _sampled(found, folder, ids, options, rng, stages, workers)
        else:
            search = minimise(energy, pyramid, costs, None, Segmenting(callback=stages.fitting), rng, workers)
            shared = found.for_tiles(energy.ordered(unless_blank(search, costs).best.state).costs)
    create_group(folder.path / "labels", labels=[LABELS.rpartition("/")[2]])
    folder.create(LABELS, ids.dtype, None, **label_metadata(ids.tolist()))
    if plan.kind == "sample":
        folder.create(PROBABILITY, np.float32, len(ids), **probability_metadata(ids.tolist()))
    scene = Scene.of(energy, ids, plan.unit, None, cautions + found.fit.cautions)
    scene = usual.scene(scene, found.fit, found.mosaic.crop.pixels)
    beyond_blur = math.ceil(_BLUR_REACH * max(energy.blur.widths if energy.blur else (0,))) + _BEYOND_BLUR
    calibration = options.calibration if shared.radius is not None else None
    has_doubt = _doubts_model(options, found.fit) and any(
        (calibration, shared.misfit, shared.edge_level[1], shared.exposure, "prior" in plan.layers)
    )
    notes = ModelRecord(
        ids=tuple(ids.tolist()),
        halo=plan.settings.get("halo", max(HALO[dimensions(plan.shape)], beyond_blur)),
        model=described(scene.model),
        blur=scene.blur,
        background_label=scene.background_label,
        sampled_pixels=int(np.count_nonzero(energy.inside)),
        cautions=scene.cautions,
        fitted=scene.fitted.entries(),
        is_calibrated=calibration is not None,
        has_doubt=has_doubt,
        definition=digest(scene.fitted.digest, calibration),
    )
    folder.save("model", notes, shared.arrays() | errors)


def _doubts_model(options: TileOptions, found: Fit) -> bool:
    return isinstance(options.run, Sampling) and options.run.doubt == "all" and not found.is_blank


def _sampled(
    found: MosaicFit,
    folder: TileFolder,
    ids: np.ndarray,
    options: TileOptions,
    rng: np.random.Generator,
    stages: Stages,
    workers: Workers,
) -> tuple[SharedFit, dict[str, np.ndarray]]:
    """The fit for all tiles, and its errors, from a run on the mosaic."""
    energy, pyramid, costs = found.fit[:3]
    run = Sampling(draws=_DRAWS, callback=stages.fitting)
    draws, traces, diagnostics, _ = sampled = run_chains(energy, pyramid, costs, ids, None, run, rng, workers)
    counts = [energy.counts(draws.flat(number)) for number in range(0, len(draws), len(draws) // _STATES)]
    shared = found.for_tiles(costs := energy.fitted_costs(np.mean(counts, axis=0)))
    if _doubts_model(options, found.fit):
        typical = Pilot(energy, energy.state(likeliest(draws)), 0)
        shared = replace(shared, edge_level=edge_level(typical, LEVEL_DOUBT if shared.saturation else 0.0))
        if options.calibration is not None:  # people's outlines have shown the bias
            return replace(shared, radius=thinnest_radius(draws)), {}
        shared = replace(shared, misfit=misfit(energy, costs, draws.flat(0), found.fit.edge_doubt))
    if not can_simulate(energy):
        return shared, {}
    scene = replace(Scene.of(energy, ids, None, None), pixels=found.mosaic.row(folder.pixels))
    simulation = Simulation(energy, draws, sampled, rng, workers.count)
    mosaic = Posterior(scene, draws, traces[..., 1:].reshape(len(draws), -1), diagnostics, simulation)
    return shared, Reporter(stages.callback, "simulating").during(partial(errors_of, mosaic))


def _ids(blocks: BlockChoice, plan: RunRecord, options: TileOptions) -> np.ndarray:
    regions, model = plan.settings.get("regions"), options.model
    seeds_teach = "seeds" in plan.layers and options.classifier is None
    ids = blocks.seeded_ids if seeds_teach else list(model.ids if model else range(1, 1 + (regions or 2)))
    if not 2 <= len(ids) <= MOST_REGIONS or regions not in (None, len(ids)):
        raise ValueError(
            f"seeds mark {len(ids)} region(s) where there are data, with ids {ids[:8]}, but "
            f"{regions or f'2 to {MOST_REGIONS}'} are needed; mark every region, the background too"
        )
    for stray in sorted({*blocks.corrected_ids, *blocks.seeded_ids} - set(ids)):
        raise ValueError(f"a correction names region {stray}, but the regions are {ids}; mark with one of those")
    return np.array(ids, np.min_scalar_type(ids[-1]))
