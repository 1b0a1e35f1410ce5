"""Boundaries without a number of regions: start with many, and merge them as the temperature rises."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.moves.flips import Flips
from stochseg.optimize.basins import Basins
from stochseg.optimize.merging import merged
from stochseg.optimize.quench import quench

# Chosen by the F-measure on 25 of the BSDS500 validation photographs.
# A higher temperature leaves fewer regions: about 80 at the first and 6 at the last.
_TEMPERATURES = np.geomspace(1, 16, 5)
_DESCENT_TEMPERATURES = np.geomspace(1, 4, 5)
_SWEEPS = 6  # at each temperature


def boundary_frequency(energy: BoundEnergy, rngs: list[np.random.Generator], workers: Workers) -> np.ndarray:
    """How often each pixel touches another region, over all temperatures of one chain for each generator."""
    basins = Basins(energy)
    # Each chain's temperatures are shifted by part of a step, so that together they cover the range evenly.
    shifts = (_TEMPERATURES[1] / _TEMPERATURES[0]) ** ((np.arange(len(rngs)) + 0.5) / len(rngs) - 0.5)

    def share(chain: int) -> np.ndarray:
        def sweep(energy: BoundEnergy, state: State) -> None:
            Chain(energy, state, [Flips(energy)], rngs[chain]).step(_SWEEPS)

        draws = _heated(energy, basins.labels(rngs[chain]), _TEMPERATURES * shifts[chain], sweep, workers)
        return np.array([_touching(draw) for draw in draws]).mean(0, dtype=np.float32)

    return np.array(workers.map(share, range(len(rngs)))).mean(0)


def descended_boundary(energy: BoundEnergy, workers: Workers) -> np.ndarray:
    """Whether each pixel touches another region, at the end of one deterministic descent."""

    def settle(energy: BoundEnergy, state: State) -> None:
        quench(energy, state, workers)

    *_, last = _heated(energy, Basins(energy).labels(None), _DESCENT_TEMPERATURES, settle, workers)
    return _touching(last)


def _heated(
    energy: BoundEnergy,
    start: np.ndarray,
    temperatures: np.ndarray,
    move: Callable[[BoundEnergy, State], None],
    workers: Workers,
) -> Iterator[np.ndarray]:
    """The labels at each temperature, after merging regions and then moving their outlines."""
    energy = replace(energy, regions=int(start.max()))
    state = energy.state(start)
    for temperature in temperatures.tolist():
        workers.check()
        energy, state = merged(replace(energy, temperature=temperature), state)
        if energy.regions > 1:
            move(energy, state)
        yield energy.lattice.crop(state.labels)


def _touching(labels: np.ndarray) -> np.ndarray:
    from skimage.segmentation import find_boundaries

    return find_boundaries(labels, mode="thick")
