"""The default search: cool one rival after another, and keep the pieces of each that lower the energy."""

import numpy as np

from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.optimize.anneal import anneal
from stochseg.optimize.births import fresh_costs, log_uniform
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.optimize.pieces import relabel, take_pieces
from stochseg.optimize.quench import quench
from stochseg.optimize.search import Candidate, Search, judged, lower
from stochseg.options import Segmenting

# Heats are shares of an island's cost. Outlines melt a little above the first, and are frozen at the last.
_COOLING = np.linspace(0.16, 0.02, 8)
_SWEEPS = {2: 6, 3: 2}  # at each heat, by dimension
_LEAST_HEAT = 1e-9
_STIFFNESS = (0.5, 2.0)  # the range of a rival's smoothness, as a multiple of the energy's
# Rivals without progress end the search once they add up to this many pixels, so small images get many tries.
_IDLE_PIXELS, _MOST_PATIENCE = 2**18, 48


def fuse(search: Search, init: State | None, run: Segmenting) -> None:
    """`init` is heard last, so that it alters the result only where it leads to a better one."""
    _improve(search, run)
    if init is not None and not search.energy.keeps_topology:
        given = lower(judged(search.energy, init), _cooled(search, init.copy()))
        if given.value < search.best.value:
            search.step_to(given)
            _improve(search, run)


def _improve(search: Search, run: Segmenting) -> None:
    _meet_rivals(search, run)
    if search.energy.extra is not None:  # which the rivals know nothing of
        anneal(search, run)
        _meet_rivals(search, run)
    _settle(search)


def _meet_rivals(search: Search, run: Segmenting) -> None:
    search.resume_from_best()
    energy, number = search.energy, 0
    patience = run.patience or int(np.clip(_IDLE_PIXELS // energy.lattice.size, 1, _MOST_PATIENCE))
    while search.goes_on("cooling", patience):
        rival = _cooled(search, _rival_start(search, number))
        # Each takes the other's better pieces, since only the one that takes them has its parameters and topology.
        better, worse = sorted((search.present, rival), key=lambda candidate: candidate.value)
        mixed = better.state.copy()
        take_pieces(energy, mixed, worse.state.labels, 0, search.rng)
        search.step_to(lower(better, judged(energy, mixed)))
        number += 1


def _rival_start(search: Search, number: int) -> State:
    """In turn: the present labels, labels found anew under the present parameters, and under other parameters."""
    energy, state = search.energy, search.present.state.copy()
    if number % 3 == 0:
        return state
    costs = fresh_costs(search, state) if number % 3 == 2 and energy.model else state.costs
    stiffness = log_uniform(search.rng, *_STIFFNESS)
    found = CoarseToFine(energy, search.pyramid, costs).search(search.rng, stiffness=stiffness, workers=search.workers)
    if energy.keeps_topology:
        relabel(energy, state, found.labels)
        found = state
    found.costs[:] = energy.fitted_costs(found.counts)
    return found


def _cooled(search: Search, state: State) -> Candidate:
    energy = search.energy
    sweeper, sweeps = Sweeper(energy, search.workers), _SWEEPS[len(energy.lattice.sides)]
    for heat in np.maximum(_COOLING * energy.island_cost, _LEAST_HEAT).tolist():
        sweeper.run(state, sweeps, search.rng, heat)
    return judged(energy, state)


def _settle(search: Search) -> None:
    """Alternate greedy flips and fitting, for as long as the energy falls."""
    energy = search.energy
    while True:
        state = search.best.state.copy()
        quench(energy, state, search.workers)
        settled = judged(energy, state)
        if not settled.value < search.best.value:
            return
        search.step_to(settled)
