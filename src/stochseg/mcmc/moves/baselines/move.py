"""The baselines as moves. Each keeps the shape's outline to a fraction of a pixel."""

import math
from dataclasses import replace

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.mcmc.moves.baselines.bumps import Proposal
from stochseg.mcmc.moves.baselines.chen_radke import BAND, move_level_set, redistance
from stochseg.mcmc.moves.baselines.curve import SHAPE, outlines
from stochseg.mcmc.moves.baselines.fan import move_curve
from stochseg.mcmc.moves.reversible import ReversibleMove

_ACCEPTANCE = 0.3  # warm-up tunes the bumps' height to it
_TUNING_STEPS = 64  # behind a full change of that height, since fewer say little
_SPREADS = (0.02, 4.0)  # in pixels: the limits of that tuning
_ROOM = 8  # a curve may grow by this many times the image's perimeter


class OutlineMove(ReversibleMove):
    is_biased = is_smoothed = True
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
        self._followed = np.empty(0, np.uint8)  # the labels that the kept outline stands for

    def start_from(self, state: State, outline: np.ndarray) -> None:
        raise NotImplementedError

    def accepted_steps(self, state: State, count: int, rng: np.random.Generator) -> int:
        """Take `count` steps, and say how many were accepted."""
        raise NotImplementedError

    @property
    def proposal(self) -> Proposal:
        smoothing = float(self.energy.smoothness * self.is_smoothed)
        return Proposal(smoothing, float(self.is_biased), self._spread, *self.energy.lattice.padded)

    def run(self, state: State, sweeps: int, rng: np.random.Generator) -> None:
        if not np.array_equal(state.labels, self._followed):
            self.start_from(state, self._outline(state.labels))
        super().run(state, sweeps, rng)
        self._followed = state.labels.copy()

    def take_steps(self, state: State, count: int, rng: np.random.Generator) -> None:
        accepted = self.accepted_steps(state, count, rng)
        if self.is_warming_up:
            surplus = (accepted - _ACCEPTANCE * count) / max(count, _TUNING_STEPS)
            self._spread = float(np.clip(self._spread * math.exp(surplus), *_SPREADS))

    def _outline(self, labels: np.ndarray) -> np.ndarray:
        curves = outlines(np.pad(self.energy.lattice.boxed(labels) == SHAPE, 1))
        if len(curves) != 1:
            raise ValueError(
                f"this method moves one curve, but the second region starts with {len(curves)} outlines; give an init "
                'in which it is one piece with no hole, or use method="bfps", "gimh" or "auto"'
            )
        return curves[0]


class Fan(OutlineMove):
    """After Fan et al. 2007: the whole curve moves by smoothed noise, with a curvature and inflation mean."""

    steps_per_sweep = 4

    def own_arrays(self) -> list[np.ndarray]:
        return [self._points, self._count]

    def start_from(self, state: State, outline: np.ndarray) -> None:
        self._points = np.pad(outline, (0, 2 * _ROOM * sum(self.energy.lattice.extent)))
        self._count = np.array([len(outline)])

    def accepted_steps(self, state: State, count: int, rng: np.random.Generator) -> int:
        curve = self._points[: self._count[0]]
        curve, accepted = move_curve(self._terms, state, curve, self.proposal, len(self._points), count, rng)
        self._points[: len(curve)], self._count[0] = curve, len(curve)
        return accepted


class UnbiasedFan(Fan):
    is_biased = False


class ChenRadke(OutlineMove):
    """After Chen and Radke 2009: a signed distance moves by one bump around a point of its zero level."""

    steps_per_sweep = 32

    def own_arrays(self) -> list[np.ndarray]:
        return [self.phi]

    def start_from(self, state: State, outline: np.ndarray) -> None:
        self.phi = np.full(len(state.labels), -float(BAND))
        corners = np.array([0, complex(*self.energy.lattice.padded)])
        redistance(state.labels, self.phi, outline, corners, self.proposal)

    def accepted_steps(self, state: State, count: int, rng: np.random.Generator) -> int:
        return move_level_set(self._terms, state, self.phi, self.proposal, count, rng)


class UnbiasedChenRadke(ChenRadke):
    is_biased = is_smoothed = False
