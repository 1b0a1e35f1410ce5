"""From an energy and the options of a run to its draws."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.ensemble import Ensemble
from stochseg.mcmc.memory import Keeper
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.run import Run, Runner
from stochseg.mcmc.schedules import SCHEDULES
from stochseg.mcmc.starts import starts_apart
from stochseg.options import Sampling


def run_chains(
    energy: BoundEnergy,
    pyramid: Pyramid,
    costs: np.ndarray,
    ids: np.ndarray,
    init: State | None,
    run: Sampling,
    root: np.random.Generator,
    workers: Workers,
    keeper: Keeper | None = None,
) -> Run:
    moves, rngs = SCHEDULES[run.method](energy), root.spawn(run.chains)
    reporter = Reporter(run.callback, "starting")
    if init is not None and (run.method != "auto" or energy.keeps_topology):
        states, apart = [init.copy() for _ in rngs], False
    else:
        states, apart = reporter.during(lambda: starts_apart(energy, pyramid, costs, rngs, workers)), run.chains > 1
        if init is not None and energy.value(init) < energy.value(states[0]):
            states[0] = energy.ordered(init)
    chains = [
        Chain(energy, state, [move(energy, workers) for move in moves], rng)
        for state, rng in zip(states, rngs, strict=True)
    ]
    runner = Runner(Ensemble(chains, ids, apart, workers, reporter, keeper))
    return runner.until_converged(run.thin, run.max_sweeps) if run.draws is None else runner.fixed(run.draws, run.thin)
