"""Good labels from any costs in a few sweeps: settle the large shapes on coarse lattices, then refine them."""

from dataclasses import replace

import numpy as np

from stochseg.core.jit import float32, kernel
from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, data_cost, seed_at
from stochseg.energy.pyramid import Pyramid
from stochseg.energy.sweeper import Sweeper
from stochseg.optimize.rims import without_false_rims

_COOLING = ((0.6, 4), (0.1, 2))  # heat and sweeps on each level
# A block leaves its parent's label when the evidence pays this share of an island's boundary.
# It is below 1 since blocks that cannot stand alone may stand together; sweeps remove the rest.
_PARENT_BONUS = 0.6


class CoarseToFine:
    """Holds the pooled costs, so that several searches can share them."""

    def __init__(self, energy: BoundEnergy, pyramid: Pyramid, costs: np.ndarray) -> None:
        self.pyramid, self.costs = pyramid, costs
        self.energies = [energy.local, *pyramid.energies(energy, costs)]

    def search(
        self, rng: np.random.Generator, *, depth: int = 0, stiffness: float = 1.0, workers: Workers = ALONE
    ) -> State:
        """Refine down to `depth` levels above the pixels, with the smoothness multiplied by `stiffness`."""
        labels = None
        for level in reversed(range(depth, len(self.energies))):
            energy = self.energies[level]
            energy = replace(energy, smoothness=energy.smoothness * stiffness) if stiffness != 1 else energy
            costs = self._costs_on(level)
            if labels is None:
                labels, bonus = energy.inside.astype(np.uint8), 0.0
            else:
                labels, bonus = self.pyramid.spread(labels, level + 1, level), _PARENT_BONUS * energy.island_cost
            _nucleate(energy.terms, costs, bonus, labels)
            state = energy.state(labels, costs)
            sweeper, face = Sweeper(energy, workers), self.pyramid.levels[level].face
            for heat, sweeps in _COOLING:
                sweeper.run(state, sweeps, rng, heat * face)
        if depth:
            finest = self.energies[0]
            return finest.state(finest.obeying(self.pyramid.spread(state.labels, depth, 0)), self.costs)
        return without_false_rims(energy, state, rng, workers)

    def cheapest(self, level: int) -> np.ndarray:
        """Flat labels that give each block of a level the region that costs it least, whatever its neighbours have."""
        energy = self.energies[level]
        labels = energy.inside.astype(np.uint8)
        _nucleate(energy.terms, self._costs_on(level), 0.0, labels)
        return self.pyramid.spread(labels, level, 0)

    def _costs_on(self, level: int) -> np.ndarray:
        """Above the pixels, the field holds all costs."""
        return np.zeros((1, self.costs.shape[1]), np.float32) if level else self.costs


@kernel
def _nucleate(terms: Terms, costs: np.ndarray, bonus: float, labels: np.ndarray) -> None:
    """Give each pixel its cheapest label, counting its present one cheaper by `bonus`."""
    for x in range(len(labels)):
        old = labels[x]
        if old != OUTSIDE:
            best, least = old, float32(np.inf)
            for label in range(1, costs.shape[1]):
                cost = data_cost(terms, costs, Index(x), np.uint8(label)) - float32(bonus) * (label == old)
                best, least = (np.uint8(label), cost) if cost < least else (best, least)
            labels[x] = seed_at(terms.seeds, Index(x)) or best
