"""`sample`: many plausible segmentations."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.large import check_fits, in_tiles
from stochseg.api.reuse import reuse
from stochseg.api.running import generator, initial_state
from stochseg.core.image import Image
from stochseg.core.threads import Workers
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.sampler import run_chains
from stochseg.mcmc.schedules import SCHEDULES
from stochseg.options import Appearance, Problem, Sampling, Tiling, one_of, refuse_unknown, takes
from stochseg.results.posterior import Posterior
from stochseg.uncertainty.calibration import as_people_draw
from stochseg.uncertainty.simulation import Simulation, can_simulate

if TYPE_CHECKING:
    from stochseg.store.checkpoint import Checkpoint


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
    if tiling.output is not None:
        return in_tiles(image, options, run, tiling)
    check_fits(image, options, tiling)
    root = generator(run.rng)
    checkpoint = None if run.checkpoint is None else _checkpoint(image, options, run, root)
    root = checkpoint.root if checkpoint else root
    with Workers(run.workers) as workers:
        problem = Reporter(run.callback, "fitting").during(lambda: Energy.of(image, options, workers))
        energy, pyramid, costs, *_ = problem.fit
        if checkpoint:
            checkpoint.bind((energy, costs))
        init = initial_state(problem, run)
        result = run_chains(energy, pyramid, costs, problem.scene.ids, init, run, root, workers, checkpoint)
    draws, sizes = result.draws, result.traces[..., 1:].reshape(len(result.draws), -1)
    if problem.calibration is not None:
        return Posterior(
            problem.scene, *as_people_draw(draws, problem.calibration, root), result.diagnostics, calibrated=True
        )
    simulation = Simulation(energy, draws, result.thin, root, workers.count) if can_simulate(energy) else None
    return Posterior(problem.scene, draws, sizes, result.diagnostics, simulation)


def _checkpoint(image: object, options: dict[str, Any], run: Sampling, root: np.random.Generator) -> "Checkpoint":
    from stochseg.store.checkpoint import Checkpoint

    if not isinstance(image, Energy):
        options, model, _ = reuse(image, options)
        options = options | {"like": model and model.digest}
    given = {each.name: options.get(each.name, each.default) for each in fields(Appearance) + fields(Problem)}
    given |= {name: getattr(run, name) for name in sorted(run.names() - {"rng", "workers", "callback", "checkpoint"})}
    source = {"the Energy": image.fit.energy} if isinstance(image, Energy) else {"the image": image}
    return Checkpoint(run.checkpoint, source | given, root, run.rng is not None)
