"""The baselines as moves. Each keeps the shape's outline to a fraction of a pixel."""

import math
from dataclasses import replace

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.mcmc.moves.baselines.bumps import Proposal, move_curve
from stochseg.mcmc.moves.baselines.curve import SHAPE, outlines
from stochseg.mcmc.moves.reversible import ReversibleMove

_ACCEPTANCE = 0.3  # warm-up tunes the bumps' height to it
_SPREADS = (0.02, 4.0)  # in pixels: the limits of that tuning
_ROOM = 8  # a curve may grow by this many times the image's perimeter


class CurveMove(ReversibleMove):
    is_local: bool
    is_biased = True
    steps_per_call = 256

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        super().__init__(energy, workers)
        if len(energy.lattice.sides) != 2 or energy.regions != 2:
            raise ValueError(
                f"this method moves one curve between 2 regions in 2D, but there are {energy.regions} regions in "
                f'{len(energy.lattice.sides)}D; use method="bfps", "gimh" or "auto"'
            )
        self._terms = replace(energy, keeps_topology=True).terms
        self._spread = 0.5
        self._points, self._count = np.empty(0, complex), np.zeros(1, int)
        self._outlined = np.empty(0, np.uint8)

    def own_arrays(self) -> list[np.ndarray]:
        return [self._points, self._count]

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        if not np.array_equal(state.labels, self._outlined):
            self._trace(state.labels)
        super().run(state, sweeps, rng)
        self._outlined = state.labels.copy()

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        smoothing = self.energy.smoothness if self.is_biased or not self.is_local else 0
        rows, columns = self.energy.lattice.padded
        proposal = Proposal(self.is_local, float(smoothing), float(self.is_biased), self._spread, rows, columns)
        curve = self._points[: self._count[0]]
        curve, accepted = move_curve(self._terms, state, curve, proposal, len(self._points), count, rng)
        self._points[: len(curve)], self._count[0] = curve, len(curve)
        if self.is_warming_up:
            self._spread = float(np.clip(self._spread * math.exp(accepted / count - _ACCEPTANCE), *_SPREADS))

    def _trace(self, labels: np.ndarray) -> None:
        lattice = self.energy.lattice
        curves = outlines(np.pad(lattice.crop(labels).reshape(lattice.extent) == SHAPE, 1))
        if len(curves) != 1:
            raise ValueError(
                f"this method moves one curve, but the second region starts with {len(curves)} outlines; give an init "
                'in which it is one piece with no hole, or use method="bfps", "gimh" or "auto"'
            )
        self._count[0] = len(curves[0])
        self._points = np.pad(curves[0], (0, 2 * _ROOM * sum(lattice.extent)))


class Fan(CurveMove):
    """After Fan et al. 2007: the whole curve moves by smoothed noise, with a curvature and inflation mean."""

    is_local, steps_per_sweep = False, 4


class UnbiasedFan(Fan):
    is_biased = False


class ChenRadke(CurveMove):
    """After Chen and Radke 2009: one bump around a point of the zero level.

    Extended along the normals, it keeps phi a signed distance, which its zero level determines. So only that is kept.
    """

    is_local, steps_per_sweep = True, 32


class UnbiasedChenRadke(ChenRadke):
    is_biased = False
