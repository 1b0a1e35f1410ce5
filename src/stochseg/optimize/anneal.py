"""Stochastic active contours (Juan, Keriven and Postelnicu): descent plus stochastic motion, judged by the energy."""

import math

import numpy as np

from stochseg.levelset import NoiseSources
from stochseg.optimize.births import BIRTHS, log_uniform
from stochseg.optimize.contours import Contours, Noise
from stochseg.optimize.pieces import take_pieces
from stochseg.optimize.search import Search, judged, lower
from stochseg.options import Segmenting

# Chosen by the final energy on phantoms whose regions differ in variance or in shape of distribution alone.
_PATIENCE = 120  # steps without progress; they hold 20 tries at a new region, of which a third or so succeed
_NOISE = (0.5, 4.0)  # the range of a step's displacement, in pixels
_SOURCE_SPACING = (3.0, 32.0)
_WATCHED = 16  # steps whose rises in energy set the first temperature


class CoolingSchedule:
    """T = T₀ / √n, where T₀ is the median of the rises in energy that the first steps asked for."""

    def __init__(self) -> None:
        self._medians: list[float] = []

    def observe(self, rises: np.ndarray) -> None:
        rises = rises[(rises > 0) & np.isfinite(rises)]
        if len(rises) and len(self._medians) < _WATCHED:
            self._medians.append(float(np.median(rises)))

    def at(self, step: int) -> float:
        return float(np.median(self._medians or [0])) / math.sqrt(step)


def anneal(search: Search, run: Segmenting) -> None:
    search.resume_from_best()
    energy, rng, schedule = search.energy, search.rng, CoolingSchedule()
    contours, step = Contours(energy, search.present.state, search.workers), 0
    while search.goes_on("annealing", run.patience or _PATIENCE):
        step += 1
        present, heat = search.present, schedule.at(step)
        for front in contours.fronts.values():
            front.checkpoint()
        if run.births and step % 2 == 0:
            proposal = judged(energy, BIRTHS[step // 2 % len(BIRTHS)](search, present.state))
        else:
            proposal = judged(energy, contours.moved(present.state, lambda: _noise(contours, run, rng)))
        limit = present.value
        if run.piecewise:
            mixed = present.state.copy()
            schedule.observe(take_pieces(energy, mixed, proposal.state.labels, heat, rng))
            # Pieces are judged under the present parameters. Refitting may show a gain in all of them together, or,
            # with a fit such as k-means, a loss that has yet to be accepted.
            limit = max(limit, energy.value(mixed))
            proposal = lower(proposal, judged(energy, mixed))
        else:
            schedule.observe(np.array([proposal.value - present.value]))
        if proposal.value <= limit + heat * rng.exponential():
            search.step_to(proposal)
        else:
            for front in contours.fronts.values():
                front.rollback()
            search.step_to(present)


def _noise(contours: Contours, run: Segmenting, rng: np.random.Generator) -> Noise:
    pixel = min(contours.energy.lattice.sides)
    spacing = log_uniform(rng, *_SOURCE_SPACING) if run.source_spacing is None else run.source_spacing / pixel
    deviation = log_uniform(rng, *_NOISE) if run.noise is None else run.noise / pixel
    return NoiseSources(contours.grid, spacing).draw(rng, deviation)
