"""Boundaries without a number of regions: start with many, and merge them on a ladder of rising temperatures."""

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
# A higher temperature leaves fewer regions: about 80 on the first rung and 6 on the last.
_LADDER = np.geomspace(1, 16, 5)
_DESCENT_LADDER = np.geomspace(1, 4, 5)
_SWEEPS = 6  # on each rung


def boundary_frequency(energy: BoundEnergy, rngs: list[np.random.Generator], workers: Workers) -> np.ndarray:
    """How often each pixel touches another region, over all rungs of one chain for each generator."""
    basins = Basins(energy)
    # Each chain's ladder is shifted by part of a rung, so that together they cover the range evenly.
    shifts = (_LADDER[1] / _LADDER[0]) ** ((np.arange(len(rngs)) + 0.5) / len(rngs) - 0.5)

    def share(chain: int) -> np.ndarray:
        def wander(energy: BoundEnergy, state: State) -> None:
            Chain(energy, state, [Flips(energy)], rngs[chain]).step(_SWEEPS)

        draws = _climb(energy, basins.labels(rngs[chain]), _LADDER * shifts[chain], wander, workers)
        return np.array([_touching(draw) for draw in draws]).mean(0, dtype=np.float32)

    return np.array(workers.map(share, range(len(rngs)))).mean(0)


def descended_boundary(energy: BoundEnergy, workers: Workers) -> np.ndarray:
    """Whether each pixel touches another region, at the end of one deterministic descent."""

    def settle(energy: BoundEnergy, state: State) -> None:
        quench(energy, state, workers)

    *_, last = _climb(energy, Basins(energy).labels(None), _DESCENT_LADDER, settle, workers)
    return _touching(last)


def _climb(
    energy: BoundEnergy,
    start: np.ndarray,
    ladder: np.ndarray,
    move: Callable[[BoundEnergy, State], None],
    workers: Workers,
) -> Iterator[np.ndarray]:
    """The labels on each rung, after merging regions and then moving their outlines."""
    energy = replace(energy, regions=int(start.max()))
    state = energy.state(start)
    for temperature in ladder.tolist():
        workers.check()
        energy, state = merged(replace(energy, temperature=temperature), state)
        if energy.regions > 1:
            move(energy, state)
        yield energy.lattice.crop(state.labels)


def _touching(labels: np.ndarray) -> np.ndarray:
    from skimage.segmentation import find_boundaries

    return find_boundaries(labels, mode="thick")
