"""The default search: cool one proposal after another, and keep the pieces of each that lower the energy."""

from itertools import cycle

import numpy as np

from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.optimize.anneal import anneal
from stochseg.optimize.births import BIRTHS, log_uniform
from stochseg.optimize.pieces import take_pieces
from stochseg.optimize.quench import quench
from stochseg.optimize.search import Search, Solution, judged, lower
from stochseg.options import Segmenting

# Heats are shares of an island's cost. On noisy phantoms the first gains most in few sweeps; outlines melt at 0.2.
_FIRST_HEAT, _PROPOSAL_HEATS, _LAST_HEAT = 0.08, (0.08, 0.25), 0.02
_STAGES, _SWEEPS = 6, 4  # heats in one cooling, and sweeps at each
_LEAST_HEAT = 1e-9  # for a smoothness of 0
# Proposals without progress end the search once they add up to this many pixels. A small image, where one piece or one
# parameter can change everything, thus gets many, and a large one none.
_IDLE_PIXELS, _MOST_PATIENCE = 2**19, 48


def fuse(search: Search, init: State | None, run: Segmenting) -> None:
    """`init` is tried last, so that it alters the result only where it leads to a better one."""
    _improve(search, run)
    if init is not None and not search.energy.keeps_topology:
        given = lower(judged(search.energy, init), _cooled(search, init.copy(), _FIRST_HEAT))
        if given.value < search.best.value:
            search.step_to(given)
            _improve(search, run)


def _improve(search: Search, run: Segmenting) -> None:
    energy = search.energy
    patience = run.patience or min(_IDLE_PIXELS // energy.lattice.size, _MOST_PATIENCE)
    # A fixed topology or `extra` may leave the start far from any minimum, so their search cannot go without proposals.
    patience = patience if energy.local is energy else max(patience, 3)
    _fuse_with(search, _cooled(search, search.best.state.copy(), _FIRST_HEAT))
    _fuse_proposals(search, patience)
    if energy.extra is not None:  # which the proposals know nothing of
        anneal(search, run)
        _fuse_proposals(search, patience)


def _fuse_proposals(search: Search, patience: int) -> None:
    search.resume_from_best()
    births = cycle(BIRTHS)
    while search.goes_on("cooling", patience):
        born = next(births)(search, search.best.state)
        _fuse_with(search, _cooled(search, born, log_uniform(search.rng, *_PROPOSAL_HEATS)))


def _fuse_with(search: Search, proposal: Solution) -> None:
    """The better of the two lends its parameters, and takes those pieces of the other that lower its energy."""
    better, worse = sorted((search.best, proposal), key=lambda solution: solution.value)
    mixed = better.state.copy()
    take_pieces(search.energy, mixed, worse.state.labels, 0, search.rng)
    search.step_to(lower(better, judged(search.energy, mixed)))


def _cooled(search: Search, state: State, first_heat: float) -> Solution:
    energy, sweeper = search.energy, Sweeper(search.energy, search.workers)
    for share in np.linspace(first_heat, _LAST_HEAT, _STAGES).tolist():
        sweeper.run(state, _SWEEPS, search.rng, max(share * energy.island_cost, _LEAST_HEAT))
    quench(energy, state, search.workers)
    return judged(energy, state)
