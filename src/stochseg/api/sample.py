"""`sample`: many plausible segmentations."""

from typing import Any

from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.running import generator, initial_state
from stochseg.image import Image
from stochseg.mcmc.sampler import run_chains
from stochseg.mcmc.schedules import SCHEDULES
from stochseg.options import Appearance, Problem, Progress, Sampling, one_of, refuse_unknown, takes
from stochseg.results.posterior import Posterior
from stochseg.uncertainty.calibration import as_people_draw
from stochseg.uncertainty.simulation import Simulation, can_simulate
from stochseg.workers import Workers


@takes(Appearance, Problem, Sampling)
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
        Check its `converged` before you publish a number.
    """
    run = Sampling.take(options)
    refuse_unknown(options, Appearance, Problem, Sampling)
    one_of("method", run.method, SCHEDULES)
    root = generator(run.rng)
    callback = run.callback or (lambda progress: None)
    with Workers(run.workers) as workers:
        callback(Progress("fitting", 0, 1))
        problem = Energy.of(image, options, workers)
        energy, pyramid, costs, _ = problem.fit
        result = run_chains(energy, pyramid, costs, problem.scene.ids, initial_state(problem, run), run, root, workers)
    draws, sizes = result.draws, result.traces[..., 1:].reshape(len(result.draws), -1)
    if problem.calibration is not None:
        return Posterior(
            problem.scene, *as_people_draw(draws, problem.calibration, root), result.diagnostics, calibrated=True
        )
    simulation = Simulation(energy, draws, result.thin, root, workers.count) if can_simulate(energy) else None
    return Posterior(problem.scene, draws, sizes, result.diagnostics, simulation)
