"""One tile's task: read it with its halo, run it under the shared model, and write what lies in its core."""

from dataclasses import asdict
from typing import Any

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice, named, ranks
from stochseg.energy.pyramid import Pyramid
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.sampler import run_chains
from stochseg.measure import surface
from stochseg.measure.blocks import WholeImage
from stochseg.measure.totals import Zones, totals
from stochseg.optimize.minimise import minimise
from stochseg.options import Sampling, Segmenting
from stochseg.tiles.bias import doubt_in
from stochseg.tiles.folder import LABELS, PROBABILITY, Folder
from stochseg.tiles.frozen import Fitted
from stochseg.tiles.grid import Box, Index, corner_of, shape_of, within
from stochseg.tiles.mosaic import blank_energy
from stochseg.tiles.scheduler import check_wanted


def run_tile(folder: Folder, tile: Index) -> None:
    """Its record is written last, so a tile that has one is whole. Run again, it writes the same bytes."""
    if folder.has(tile):
        return
    model, box = folder.load("model"), folder.grid.box(tile)
    ids, outer = np.array(model["ids"]), folder.grid.box(tile, model["halo"])
    block, core = folder.read(outer), within(box, outer)
    if not block.inside[core].any():
        return folder.save(tile, {"bounds": None}, {})
    inside = block.inside[core]
    energy = Fitted.from_arrays(model).bound(blank_energy(block, folder, ids), block.pixels, corner_of(outer))
    del block
    draws, notes = _solve(energy, ids, folder.plan, tile)
    del energy

    probability = np.moveaxis(draws.lattice.crop(draws.frequencies.T)[core], -1, 0)
    labels = (probability.argmax(0).astype(np.uint8) + np.uint8(1)) * inside
    kept = _thinned(draws, folder.plan["draws"])
    arrays = _sums(draws, kept, core, folder.pixels(outer))
    arrays["doubt"] = np.array([doubt_in(each, len(draws)).sum(dtype=float) for each in probability])
    stored = _core_draws(labels, folder.spacing, ids)
    for number in range(len(kept)):
        check_wanted()
        stored.record(0, stored.lattice.pad(kept.lattice.crop(kept.flat(number))[core]))
    folder.write(LABELS, tile, named(labels, ids))
    if folder.plan["kind"] == "sample":
        folder.write(PROBABILITY, tile, probability)
    arrays |= {f"draw.{number}": words for number, words in enumerate(stored.chains[0])}
    return folder.save(tile, notes | {"bounds": _bounds(inside, box)}, arrays)


def stored_draws(folder: Folder, ids: np.ndarray, tile: Index, numbers: range) -> Draws | None:
    """Some of a finished tile's draws. None if it lies outside the mask."""
    names = [f"draw.{number}" for number in numbers]
    record = folder.load(tile, set(names).__contains__)
    if record["bounds"] is None:
        return None
    draws = _core_draws(ranks(folder.array(LABELS)[folder.grid.box(tile)], ids), folder.spacing, ids)
    draws.chains[0] += [record[name] for name in names]
    return draws


def _solve(energy: BoundEnergy, ids: np.ndarray, plan: dict[str, Any], tile: Index) -> tuple[Draws, dict[str, Any]]:
    assert energy.palette is not None
    rng = np.random.default_rng(np.random.SeedSequence(plan["seed"], spawn_key=(1, *tile)))
    costs = energy.fitted_costs(np.zeros((1 + len(energy.palette), 1 + energy.regions)))
    with Workers(1) as workers:
        if plan["kind"] == "sample":
            sampling = Sampling(callback=check_wanted, **plan["run"])
            run = run_chains(energy, Pyramid(energy), costs, ids, None, sampling, rng, workers)
            return run.draws, {"diagnostics": asdict(run.diagnostics)}
        search = minimise(
            energy, Pyramid(energy), costs, None, Segmenting(callback=check_wanted, **plan["run"]), rng, workers
        )
    draws = Draws(energy.lattice, search.best.state.labels, ids, 1)
    draws.record(0, draws.reference)
    return draws, {}


def _thinned(draws: Draws, count: int) -> Draws:
    """Tiles run for as long as each needs, but all keep the same number of draws."""
    records, kept = (
        [words for chain in draws.chains for words in chain],
        Draws(draws.lattice, draws.reference, draws.ids, 1),
    )
    kept.chains[0] += [records[number * len(records) // count] for number in range(count)]
    return kept


def _sums(draws: Draws, kept: Draws, core: Box, pixels: np.ndarray) -> dict[str, np.ndarray]:
    """For each draw and region, what the core adds to the whole. Boundaries need the halo, so they are summed here."""
    lattice, zone = draws.lattice, np.zeros(draws.lattice.size, np.int32)
    lattice.crop(zone)[core] = 1
    values = np.zeros((lattice.size, 1 + pixels.shape[-1]), np.float32)
    with np.errstate(over="ignore"):
        lattice.crop(values)[..., 1:] = pixels
    rows = []
    whole = WholeImage(Scene(lattice, draws.ids, None, None, 0, 1, (), None), draws)
    for label in range(1, 1 + len(draws.ids)):
        check_wanted()
        values[:, :1] = surface.flux_weights(whole, whole.positions[0], label, surface.FINE)
        rows.append([np.hstack([table[0] for table in each]) for each in totals(kept, label, Zones(zone, 1), values)])
    table, columns = np.swapaxes(rows, 0, 1), values.shape[1]
    sizes, sums, gaps = table[..., 0], table[..., 1 : 1 + columns], table[..., 1 + columns :]
    return {"sizes": sizes, "surfaces": sums[..., 0], "sums": sums[..., 1:], "known": sizes[..., None] - gaps[..., 1:]}


def _core_draws(labels: np.ndarray, spacing: tuple[float, ...], ids: np.ndarray) -> Draws:
    lattice = Lattice(labels.shape, spacing, keep_axes=True)
    return Draws(lattice, lattice.pad(labels), ids, 1)


def _bounds(inside: np.ndarray, box: Box) -> list[list[int]]:
    """The first and the last place inside the mask, along each axis of the image."""
    lines = (np.moveaxis(inside, axis, 0).reshape(n, -1).any(1) for axis, n in enumerate(shape_of(box)))
    return [(np.flatnonzero(line)[[0, -1]] + start).tolist() for line, start in zip(lines, corner_of(box), strict=True)]
