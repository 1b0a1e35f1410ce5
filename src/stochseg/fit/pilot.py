"""Pilot segmentations, which choose the model, its first parameters and the smoothness."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fit.choice import Pilot, best_pilot
from stochseg.fit.partition import Guess, descriptors, guesses
from stochseg.fit.smoothness import FIRST_GUESS, WITHOUT_EVIDENCE, suited_smoothness
from stochseg.models import RegionModel
from stochseg.optimize.coarse_to_fine import CoarseToFine
from stochseg.workers import Workers

_DETAIL = 2  # levels that a pilot refines below the one at which regions first show
_MOST_ROUNDS = 8
_SETTLED = 0.02  # a change in every region's size, as a share of it, that ends the rounds


class Fit(NamedTuple):
    """An energy with nothing left to choose, and the costs from which searches and chains set out."""

    energy: BoundEnergy
    pyramid: Pyramid
    costs: np.ndarray


def fit(energy: BoundEnergy, models: Sequence[RegionModel], smoothness: float | None, workers: Workers) -> Fit:
    """Choose among `models`, and choose the smoothness unless it is given."""
    if smoothness is None and not models and energy.palette is not None:
        smoothness = WITHOUT_EVIDENCE[len(energy.lattice.sides)]
    extra, keeps_topology = energy.extra, energy.keeps_topology
    energy = replace(
        energy.local, smoothness=FIRST_GUESS[len(energy.lattice.sides)] if smoothness is None else smoothness
    )
    pyramid = Pyramid(energy)
    if not models:
        pilot = Pilot(energy, energy.state(energy.inside.astype(np.uint8)), 0)
    else:
        pilots = workers.map(lambda model: _first_pilot(replace(energy, model=model), pyramid), models)
        pilot = best_pilot(pilots)
    for _ in range(_MOST_ROUNDS if models or smoothness is None else 0):
        sizes = pilot.state.counts.sum(0)
        if smoothness is None:
            pilot = pilot._replace(
                energy=replace(pilot.energy, smoothness=suited_smoothness(pilot.energy, pilot.state))
            )
        pilot = _improved(pilot, pyramid)
        if (abs(pilot.state.counts.sum(0) - sizes) <= _SETTLED * sizes).all():
            break
    if hasattr(pilot.energy.model, "settled"):
        counts = pilot.state.counts[:-1, 1:] / energy.temperature
        pilot = pilot._replace(energy=replace(pilot.energy, model=pilot.energy.model.settled(energy.palette, counts)))
    energy = replace(pilot.energy, extra=extra, keeps_topology=keeps_topology)
    return Fit(energy, pyramid, pilot.energy.ordered(pilot.state).costs)


def _first_pilot(energy: BoundEnergy, pyramid: Pyramid) -> Pilot:
    assert energy.palette is not None
    found = guesses(energy, pyramid, descriptors(energy.palette, getattr(energy.model, "order", 4)))
    if energy.seeds is not None:
        found = [Guess(_around_seeds(energy, pyramid, found[0].level), found[0].level)]
    pilots = [
        _improved(Pilot(energy, energy.state(labels), max(level - _DETAIL, 0)), pyramid) for labels, level in found
    ]
    return min(pilots, key=lambda pilot: energy.value(pilot.state))


def _around_seeds(energy: BoundEnergy, pyramid: Pyramid, level: int) -> np.ndarray:
    """Labels for the marks and as much around them as the noise calls for; 0 elsewhere."""
    assert energy.seeds is not None
    marks = np.flatnonzero(energy.seeds)
    labels = energy.seeds.copy()
    for distance in range(1, int(pyramid.levels[level].side) // 3 + 1):
        for offset in energy.lattice.offsets:
            labels[(marks + distance * offset).clip(0, len(labels) - 1)] = energy.seeds[marks]
    return energy.obeying(labels)


def _improved(pilot: Pilot, pyramid: Pyramid) -> Pilot:
    """New labels under the present parameters, then new parameters for those labels."""
    state = CoarseToFine(pilot.energy, pyramid, pilot.state.costs).search(np.random.default_rng(0), depth=pilot.depth)
    state.costs[:] = pilot.energy.fitted_costs(state.counts)
    return pilot._replace(state=state)
