"""The chains for picked objects."""

import numpy as np
from enumeration import CASES, distribution, run_alone

import stochseg as ss
from stochseg.core.threads import ALONE
from stochseg.mcmc.moves.patches import ObjectParts
from stochseg.mcmc.starts import starts_apart


def test_parts_match_enumeration():
    verdict = run_alone(ObjectParts, CASES[3], copies=170_000, rounds=6)
    assert verdict.is_exact
    assert verdict.is_sharp


def test_draws_in_a_box_follow_the_stated_energy():
    rng = np.random.default_rng(0)
    costs, edges = rng.normal(size=(2, 3, 4)), rng.uniform(0.2, 1, (3, 4))
    energy = ss.Energy.from_costs(costs, box=np.s_[:, 1:], edges=edges, smoothness=0.5, temperature=3)
    labellings, chances = distribution(energy)
    exact = np.tensordot(chances, labellings == 2, 1)
    assert ((exact > 0.1) & (exact < 0.9)).any()
    assert abs(ss.sample(energy, draws=2000, rng=0, workers=1).probability[1] - exact).max() < 0.03


def test_starts_differ_by_a_whole_part():
    """One half of the box is surely the object, and the evidence on the other half is faint."""
    costs = np.zeros((2, 64, 64))
    costs[1] = 4
    costs[1, 12:52, 12:32], costs[1, 12:52, 32:52] = -4, -0.4
    energy, pyramid, table, *_ = ss.Energy.from_costs(costs, box=np.s_[10:54, 10:54]).fit
    starts = starts_apart(energy, pyramid, table, np.random.default_rng(0).spawn(4), ALONE)
    taken = [(energy.lattice.crop(start.labels)[12:52, 32:52] == 2).mean() for start in starts]
    assert max(taken) - min(taken) > 0.4
