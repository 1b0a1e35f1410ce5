"""Blur between a dark and a bright region looks like a layer of a middle one, which single flips cannot pierce."""

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.sweeper import Sweeper
from stochseg.energy.windows import cut_out, energy_in, typical_window

_WINDOW_PIXELS = 2**16
_DEPTH = 2.3  # of such a layer along an axis, in widths of the blur; from 1.7 to 3 it matters little on phantoms
# Heat and sweeps. The tips of the real middle region go with the layers, and need warmth to grow back.
_SETTLING = ((0.8, 12), (0.3, 3))


def without_false_rims(energy: BoundEnergy, state: State, rng: np.random.Generator, workers: Workers) -> State:
    """The state with all such layers shared between their two sides, if that lowers the energy.

    In a large image a window decides, and the labels are left for the caller's sweeps to settle.
    """
    if energy.blur is None or energy.regions < 3:
        return state
    versions = [state.labels, _shared_out(energy, state.labels)]
    if (window := typical_window(energy, state.labels, _WINDOW_PIXELS)) is None:
        return min((_settled(energy, labels, rng, workers) for labels in versions), key=energy.value)
    small = energy_in(energy, window)
    kept, shared = (_settled(small, cut_out(energy.lattice, each, window)[1], rng, workers) for each in versions)
    return state if small.value(kept) < small.value(shared) else energy.state(versions[1])


def _settled(energy: BoundEnergy, labels: np.ndarray, rng: np.random.Generator, workers: Workers) -> State:
    state, sweeper = energy.state(labels), Sweeper(energy, workers)
    for heat, sweeps in _SETTLING:
        sweeper.run(state, sweeps, rng, heat)
    return state


def _shared_out(energy: BoundEnergy, labels: np.ndarray) -> np.ndarray:
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    assert energy.blur is not None
    lattice, means, order = energy.lattice, energy.blur.means, 1 + np.argsort(energy.blur.means[1:])
    labels, codes = labels.copy(), lattice.boxed(energy.codes)
    own = np.append(0, np.argsort(order) + 1).astype(np.uint8)[lattice.boxed(labels)]
    for axis, width in enumerate(energy.blur.widths):
        window, one = 2 * int(np.ceil(_DEPTH * width)) + 1, np.uint8(1)
        lowest, highest = minimum_filter1d(own - one, window, axis), maximum_filter1d(own, window, axis) - one
        between = (own > 0) & (lowest < own - 1) & (own - 1 < highest)
        dark, bright = order[lowest[between]], order[highest[between]]
        values = decoded(energy.blur.values, codes[between])[0]
        lattice.boxed(labels)[between] = np.where(2 * values > means[dark] + means[bright], bright, dark)
    return energy.obeying(labels)
