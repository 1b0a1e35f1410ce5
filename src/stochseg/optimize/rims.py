"""Blur between a dark and a bright region looks like a layer of a middle one, which single flips cannot pierce."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper

_DEPTH = 2.3  # of such a layer along an axis, in widths of the blur; from 1.7 to 3 it matters little on phantoms
# Heat and sweeps. The tips of the real middle region go with the layers, and need warmth to grow back.
_SETTLING = ((0.8, 12), (0.3, 3))


def without_false_rims(energy: BoundEnergy, state: State, rng: np.random.Generator, workers: Workers) -> State:
    """The state with all such layers shared between their two sides, if that lowers the energy."""
    if energy.blur is None or energy.regions < 3:
        return state
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    lattice, means, order = energy.lattice, energy.blur.means, 1 + np.argsort(energy.blur.means[1:])
    labels, codes = state.labels.copy(), lattice.boxed(energy.codes)
    own = np.append(0, np.argsort(order) + 1).astype(np.uint8)[lattice.boxed(labels)]
    for axis, width in enumerate(energy.blur.widths):
        window, one = 2 * int(np.ceil(_DEPTH * width)) + 1, np.uint8(1)
        lowest, highest = minimum_filter1d(own - one, window, axis), maximum_filter1d(own, window, axis) - one
        between = (own > 0) & (lowest < own - 1) & (own - 1 < highest)
        dark, bright = order[lowest[between]], order[highest[between]]
        values = decoded(energy.blur.values, codes[between])[0]
        lattice.boxed(labels)[between] = np.where(2 * values > means[dark] + means[bright], bright, dark)
    versions, sweeper = [state, energy.state(energy.obeying(labels))], Sweeper(energy, workers)
    for version in versions:
        for heat, sweeps in _SETTLING:
            sweeper.run(version, sweeps, rng, heat)
    return min(versions, key=energy.value)
