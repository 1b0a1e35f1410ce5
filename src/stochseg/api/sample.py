"""`sample`: many plausible segmentations."""

import zlib
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.large import check_fits, in_tiles
from stochseg.api.reuse import reuse
from stochseg.api.running import generator, initial_state
from stochseg.core.digest import digest
from stochseg.core.image import Image
from stochseg.core.threads import Workers
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.sampler import Sampled, run_chains
from stochseg.mcmc.schedules import ONE_SHAPE, SCHEDULES
from stochseg.options import Appearance, Problem, Sampling, Tiling, one_of, refuse_unknown, takes
from stochseg.results.posterior import Posterior
from stochseg.uncertainty.definition import tolerance, with_doubt
from stochseg.uncertainty.misfit import misfit
from stochseg.uncertainty.quantity import Evidence, ExactDraws
from stochseg.uncertainty.simulation import Simulation, can_simulate

if TYPE_CHECKING:
    from stochseg.store.checkpoint import Checkpoint

_NOT_THE_CHAINS = {"rng", "workers", "callback", "checkpoint"}  # options that a resumed run may change


@takes(Appearance, Problem, Sampling, Tiling)
def sample(image: ArrayLike | Image | Energy, /, **options: Any) -> Posterior:
    """Draw many plausible segmentations, and so get a probability for each pixel and an interval for any measurement.

    Parameters
    ----------
    image : array, Image or Energy
        2D or 3D, with or without channels. NaN and inf pixels are missing data.
    {options}

    Returns
    -------
    Posterior
        Check its `converged` before you publish a number. With `output` it is a `TiledPosterior`, whose maps stay
        on disk.
    """
    run, tiling = Sampling.take(options), Tiling.take(options)
    refuse_unknown(options, Appearance, Problem, Sampling, Tiling)
    one_of("method", run.method, SCHEDULES)
    one_of("doubt", run.doubt, ("all", "noise"))
    if tiling.output is not None:
        return in_tiles(image, options, run, tiling)
    check_fits(image, options, tiling)
    root = generator(run.rng)
    checkpoint = None if run.checkpoint is None else _checkpoint(image, options, run, root)
    root = checkpoint.root if checkpoint else root
    with Workers(run.workers) as workers:
        problem = Reporter(run.callback, "fitting").during(lambda: Energy.of(image, options, workers))
        energy, pyramid, costs = problem.fit[:3]
        if checkpoint:
            checkpoint.bind((energy, costs))
        init = initial_state(problem, run)
        tolerated = partial(tolerance, problem.fit, is_calibrated=problem.calibration is not None)
        result = run_chains(energy, pyramid, costs, problem.scene.ids, init, run, root, workers, checkpoint, tolerated)
    evidence = _evidence(problem, result, run, root, workers.count)
    return Posterior(problem.scene, diagnostics=result.diagnostics, **evidence._asdict())


def _evidence(problem: Energy, run: Sampled, asked: Sampling, rng: np.random.Generator, workers: int) -> Evidence:
    """The chains' draws, with the doubt about the model, and the simulations that correct them."""
    fit, evidence = problem.fit, Evidence(run.draws, run.traces[..., 1:].reshape(len(run.draws), -1))
    doubts_model = asked.doubt == "all"
    calibration = problem.calibration if doubts_model else None
    if doubts_model and not fit.is_blank:
        is_open = run.diagnostics.tolerance > 0 and calibration is None  # a run without tolerance showed no misfit
        found = misfit(fit.energy, fit.costs, run.draws.flat(0), fit.edge_doubt) if is_open else None
        # The images of a batch have one seed, but must not share their random fields.
        seed = int(rng.spawn(1)[0].integers(2**63)), zlib.crc32(run.draws.reference.data)
        doubts = found, fit.doubts, calibration
        energy = replace(fit.energy, keeps_topology=True) if asked.method in ONE_SHAPE else fit.energy
        if moved := with_doubt(run.draws, energy, fit.costs, *doubts, seed=seed, threads=workers):
            evidence = Evidence(*moved, None, calibration is not None, ExactDraws.of(run.draws, evidence.sizes))
    definition = digest(problem.fitted.digest, calibration)
    evidence = evidence._replace(definition=definition, is_stuck=run.diagnostics.is_stuck)
    if calibration is not None or not can_simulate(fit.energy):
        return evidence
    truths = (evidence.exact or evidence).draws
    simulation = Simulation(fit.energy, truths, run, rng, workers, evidence.sizes.std(0))
    return evidence._replace(simulation=simulation)


def _checkpoint(image: object, options: dict[str, Any], run: Sampling, root: np.random.Generator) -> "Checkpoint":
    from stochseg.store.checkpoint import Checkpoint

    if not isinstance(image, Energy):
        options, model, _ = reuse(image, options)
        options = options | {"like": model and model.digest}
    given = {each.name: options.get(each.name, each.default) for each in fields(Appearance) + fields(Problem)}
    given |= {name: getattr(run, name) for name in sorted(run.names() - _NOT_THE_CHAINS)}
    source = {"the Energy": image.fit.energy} if isinstance(image, Energy) else {"the image": image}
    return Checkpoint(run.checkpoint, source | given, root, run.rng is not None)
