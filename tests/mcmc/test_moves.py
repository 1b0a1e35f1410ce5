"""Each move, alone, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import CASES, Tiny, run_alone

from stochseg.mcmc.moves.flips import Flips, Sweeps
from stochseg.mcmc.moves.patches import Patches
from stochseg.mcmc.moves.scatter import Scatter
from stochseg.mcmc.moves.strips import Strips
from stochseg.mcmc.moves.strips.paths import draw_paths

FLAT = [tiny for tiny in CASES if len(tiny.shape) == 2 and not tiny.edges]
SLOW = {"copies": 170_000, "rounds": 6}  # for a move that leaves some copies as they are


@pytest.mark.parametrize("tiny", CASES, ids=str)
@pytest.mark.parametrize("move", [Sweeps, Flips, Scatter])
def test_single_flips_match_enumeration(move, tiny):
    verdict = run_alone(move, tiny, rounds=30, **{"copies": 4000, "batches": 10} if move is Scatter else {})
    assert verdict.is_exact
    assert verdict.is_sharp


@pytest.mark.parametrize("tiny", CASES, ids=str)
def test_patches_match_enumeration(tiny):
    verdict = run_alone(Patches, tiny, **SLOW)
    assert verdict.is_exact
    assert verdict.is_sharp


@pytest.mark.parametrize("tiny", [*FLAT, Tiny((3, 4), seeds=True, spacing=(1, 2))], ids=str)
def test_strips_match_enumeration(tiny):
    verdict = run_alone(Strips, tiny, **SLOW)
    assert verdict.is_exact
    assert verdict.is_sharp


def test_a_move_that_is_slightly_too_cold_is_rejected():
    verdict = run_alone(lambda energy: Flips(replace(energy, temperature=0.97)), CASES[0])
    assert not verdict.is_exact


def test_strips_that_overlook_their_guide_are_rejected():
    class Careless(Strips):
        """Draws its paths by the guide, but trades as if all heights were offered alike."""

        def adapt(self, warm_up):
            super().adapt(warm_up)
            layout, guide, strips, _ = self.course
            draw_paths(layout, guide, np.uint64(0), self.stock, strips)
            self.course, self.used = self.course._replace(guide=guide._replace(heights=0 * guide.heights)), 0

    assert not run_alone(Careless, CASES[0], copies=10_000, rounds=6).is_exact


def test_sweeping_a_list_of_the_present_boundary_is_rejected():
    class ChasesTheBoundary(Flips):
        """Takes its list from the labels, where the true move takes it from warm-up."""

        def run(self, state, sweeps, rng):
            self._sweeper.plan = self._sweeper.focused(state.dissent > self.energy.domain.absence)
            super().run(state, sweeps, rng)

    assert not run_alone(ChasesTheBoundary, CASES[0], copies=10_000).is_exact


def test_proposals_reach_pixels_far_from_any_boundary():
    """With a weak boundary term, lone pixels come and go at a rate that has a closed form."""
    import stochseg as ss

    costs = np.zeros((2, 200, 200))
    costs[1] = 5.0
    energy = ss.Energy.from_costs(costs, smoothness=0.6)
    island = np.ones((200, 200), int)
    island[50, 50] = 2
    rates = [(draw[1:-1, 1:-1] == 2).mean() for draw in ss.sample(energy, draws=1000, rng=0).draws]
    assert np.mean(rates) == pytest.approx(np.exp(energy(np.ones_like(island)) - energy(island)), rel=0.06)
