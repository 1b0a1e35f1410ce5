"""One Markov chain: its state, its moves and its random numbers."""

from typing import Any

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.mcmc.moves.move import Move

_MANY_PIXELS, _MOST_STEPS_PER_DRAW = 2**13, 4


class Chain:
    def __init__(self, energy: BoundEnergy, state: State, moves: list[Move], rng: np.random.Generator) -> None:
        self.energy, self.state, self.moves, self.rng = energy, state, moves, rng
        self.sweeps = self._steps = 0
        # Many pixels hold the parameters so tightly that drawing them less often costs no mixing, and spares the GIL.
        # With many channels, a draw takes far longer than a sweep.
        table = energy.palette.moments.size if energy.palette else 0
        self._steps_per_draw = min(1 + max(energy.lattice.size, table) // _MANY_PIXELS, _MOST_STEPS_PER_DRAW)

    def step(self, sweeps: int, warming_up: bool = False) -> None:
        """Draw the regions' parameters given the labels, and then move the labels given the parameters."""
        if hasattr(self.energy.model, "draw") and self._steps % self._steps_per_draw == 0:
            self.state.costs[:] = self.energy.drawn_costs(self.state.counts, self.rng)
        for move in self.moves:
            move.is_warming_up = warming_up
            move.run(self.state, sweeps, self.rng)
        self.sweeps += sweeps
        self._steps += 1

    def summary(self) -> np.ndarray:
        """The energy, and then the size of each region."""
        row = np.einsum("ij->j", self.state.counts).astype(float)
        row[0] = self.energy.value(self.state)
        return row

    def memory(self) -> dict[str, Any]:
        """All that steps change: the state, the generator, and each number or array that the chain or a move holds."""
        held = {
            f"{place}.{name}": value
            for place, owner in enumerate([self, *self.moves])
            for name, value in vars(owner).items()
            if isinstance(value, int | float | np.generic | np.ndarray)
        }
        return held | self.state._asdict() | {"rng": self.rng.bit_generator.state}

    def recall(self, memory: dict[str, Any]) -> None:
        self.rng.bit_generator.state = memory.pop("rng")
        self.state = State(*map(memory.pop, State._fields))
        for key, value in memory.items():
            place, name = key.split(".")
            setattr([self, *self.moves][int(place)], name, value)
