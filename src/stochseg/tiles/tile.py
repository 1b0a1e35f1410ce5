"""One tile's task: read it with its halo, run it under the shared fit, and write what lies in its core."""

from dataclasses import replace

import numpy as np

from stochseg.core.jobs import check_cancelled
from stochseg.core.threads import Workers
from stochseg.energy.flips import State
from stochseg.energy.lattice import Lattice, named, ranks
from stochseg.fitted.model import Model
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.resolve import Fit
from stochseg.fitting.response import moved_outlines
from stochseg.mcmc.diagnostics import Diagnostics, Tolerance
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.sampler import run_chains
from stochseg.measure.blocks import Box, Position, bounds_of, corner_of, some_of, within
from stochseg.optimize.minimise import minimise
from stochseg.options import Running, Sampling, Segmenting
from stochseg.tiles.bias import pixel_variances
from stochseg.tiles.energy import SharedFit, TileOptions
from stochseg.tiles.folder import LABELS, PROBABILITY, TileFolder
from stochseg.tiles.records import ModelRecord, TileRecord
from stochseg.uncertainty.definition import with_doubt
from stochseg.uncertainty.quantity import ExactDraws
from stochseg.uncertainty.shifts import likeliest
from stochseg.uncertainty.simulation import alike_share


def run_tile(folder: TileFolder, options: TileOptions, tile: Position) -> None:
    """Its record is written last, so a tile that has one is whole. Run again, it writes the same bytes."""
    if folder.has(tile):
        return None
    with folder.opened("model", ModelRecord) as (model, stored):
        plan, shared, ids = folder.plan, SharedFit.from_arrays(stored), np.array(model.ids)
    if shared.exposure is not None:
        options = options._replace(classifier=Model.from_entries(model.fitted).classifier)
    box, outer = folder.grid.box(tile), folder.grid.box(tile, model.halo)
    crop, core = folder.read(folder.grid.box(tile, max(model.halo, options.reach(plan)))), within(box, outer)
    if not (inside := crop.inside[within(box, crop.box)]).any():
        return folder.save(tile, TileRecord(None), {})
    found = shared.on(outer, crop, shared.values(crop, options, plan.spacing), options, plan, ids)
    start = _start(found, crop.layers["init"][within(outer, crop.box)], ids) if "init" in crop.layers else None
    del crop
    rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=(1, *tile)))
    is_approximate = model.has_doubt or found.energy.blur is not None
    tolerance = Tolerance(alike_share(len(ids), False) * is_approximate)
    draws, diagnostics = _solve(found, ids, start, replace(options.run, callback=check_cancelled), rng, tolerance)
    arrays = {"doubt": pixel_variances(_maps(draws, core), len(draws))}

    # Tiles run for as long as each needs, but all keep the same number of draws, whose levels of doubt then agree.
    kept = {"draw": some_of(draws, [number * len(draws) // plan.draws for number in range(plan.draws)])}
    if model.has_doubt:
        stated, (shift, spread) = found.doubts, shared.edge_level
        if spread:
            stated += moved_outlines(Pilot(found.energy, found.energy.state(likeliest(draws)), 0), shift, spread)
        doubts = shared.misfit, stated, options.calibration if model.is_calibrated else None
        where = {"seed": (plan.seed, *plan.shape), "corner": corner_of(outer), "radius": shared.radius}
        draws, sizes = with_doubt(kept["draw"], found.energy, found.costs, *doubts, **where)  # type: ignore[arg-type, misc]
        kept = {"draw": draws, "exact": ExactDraws.of(kept["draw"], sizes).draws}
    del found

    probability = _maps(draws, core)
    labels = (probability.argmax(0).astype(np.uint8) + np.uint8(1)) * inside
    for kind, each in kept.items():
        records, arrays["sizes" if kind == "draw" else f"{kind}_sizes"] = _changes(each, core, labels)
        arrays |= {f"{kind}.{number}": words for number, words in enumerate(records)}
    folder.write(LABELS, tile, named(labels, ids))
    if plan.kind == "sample":
        folder.write(PROBABILITY, tile, probability)
    bounds = bounds_of(inside) + np.array(corner_of(box))[:, None]
    return folder.save(tile, TileRecord(bounds.tolist(), diagnostics), arrays)


def _start(found: Fit, init: np.ndarray, ids: np.ndarray) -> State:
    energy, labels = found.energy, ranks(init, ids)
    for odd in init[(labels == 0) & energy.lattice.crop(energy.inside)][:1]:
        raise ValueError(f"init holds {odd}, but the regions are {tuple(ids.tolist())}; give every pixel one of those")
    return energy.state(energy.obeying(energy.lattice.pad(labels)))


def _solve(
    found: Fit, ids: np.ndarray, start: State | None, run: Running, rng: np.random.Generator, tolerance: Tolerance
) -> tuple[Draws, Diagnostics | None]:
    energy, pyramid, costs = found[:3]
    with Workers(1) as workers:
        if isinstance(run, Sampling):
            sampled = run_chains(energy, pyramid, costs, ids, start, run, rng, workers, None, lambda _: tolerance)
            return sampled.draws, sampled.diagnostics
        assert isinstance(run, Segmenting)
        search = minimise(energy, pyramid, costs, start, run, rng, workers)
    draws = Draws(energy.lattice, search.best.state.labels, ids, 1)
    draws.record(0, draws.reference)
    return draws, None


def _maps(draws: Draws, core: Box) -> np.ndarray:
    return np.moveaxis(draws.lattice.crop(draws.frequencies.T)[core], -1, 0)


def _changes(draws: Draws, core: Box, labels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The core of each draw, as its changes from the core's labels, and the (draws, regions) sizes there."""
    lattice = Lattice(labels.shape, draws.lattice.spacing, keep_axes=True)
    stored, sizes = Draws(lattice, lattice.pad(labels), draws.ids, 1), []
    for number in range(len(draws)):
        check_cancelled()
        stored.record(0, flat := lattice.pad(draws.lattice.crop(draws.flat(number))[core]))
        sizes.append([np.count_nonzero(flat == label) for label in range(1, 1 + len(draws.ids))])
    return stored.chains[0], np.array(sizes, float)
