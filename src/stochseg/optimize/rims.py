"""Blur between a dark and a bright region looks like a layer of a middle one, which single flips cannot pierce."""

import numpy as np

from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.workers import Workers

_DEPTH = 1.7  # of such a layer, in widths of the blur
_HEAT, _SWEEPS = 0.3, 6


def without_false_rims(energy: BoundEnergy, state: State, rng: np.random.Generator, workers: Workers) -> State:
    """The state with all such layers shared between their two sides, if that lowers the energy."""
    if energy.blur is None or energy.regions < 3:
        return state
    from scipy.ndimage import maximum_filter, minimum_filter

    lattice, means, order = energy.lattice, energy.blur.means, 1 + np.argsort(energy.blur.means[1:])
    labels, window = state.labels.copy(), [2 * int(np.ceil(_DEPTH * width)) + 1 for width in energy.blur.widths]
    own = np.append(0, np.argsort(order) + 1).astype(np.uint8)[lattice.boxed(labels)]
    lowest, highest = minimum_filter(own - np.uint8(1), window), maximum_filter(own, window) - np.uint8(1)
    between = (own > 0) & (lowest < own - 1) & (own - 1 < highest)
    dark, bright = order[lowest[between]], order[highest[between]]
    values = decoded(energy.blur.values, lattice.boxed(energy.codes)[between])[0]
    lattice.boxed(labels)[between] = np.where(2 * values > means[dark] + means[bright], bright, dark)
    rivals, sweeper = [state, energy.state(energy.obeying(labels))], Sweeper(energy, workers)
    for rival in rivals:
        sweeper.run(rival, _SWEEPS, rng, _HEAT)
    return min(rivals, key=energy.value)
