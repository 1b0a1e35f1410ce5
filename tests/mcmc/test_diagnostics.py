import numpy as np
import pytest
from arviz_stats.base import array_stats
from pictures import ball, noisy, patches

import stochseg as ss
from stochseg.mcmc.diagnostics import rhat_and_ess
from stochseg.mcmc.moves.flips import Flips
from stochseg.mcmc.schedules import SCHEDULES


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_rhat_and_ess_agree_with_arviz_and_the_closed_form(memory):
    traces = np.random.default_rng(0).normal(size=(4, 4000))
    for step in range(1, 4000):
        traces[:, step] += memory * traces[:, step - 1]
    (rhat,), (ess,) = rhat_and_ess(traces[None])
    assert rhat == pytest.approx(array_stats.rhat(traces, method="rank"), abs=1e-6)
    assert ess == pytest.approx(array_stats.ess(traces, method="mean"), rel=0.03)
    assert ess == pytest.approx(traces.size * (1 - memory) / (1 + memory), rel=0.2)


def test_one_frozen_chain_among_moving_ones_fails():
    traces = np.random.default_rng(0).normal(size=(4, 100))
    traces[0] = 0
    (rhat,), _ = rhat_and_ess(traces[None])
    assert rhat == pytest.approx(array_stats.rhat(traces, method="rank"), abs=1e-6)
    assert rhat > 1.3


def test_chains_stuck_at_different_values_fail():
    (rhat,), (ess,) = rhat_and_ess(np.repeat([[[1.0], [1.0], [2.0], [1.0]]], 50, axis=2))
    assert rhat > 1e6
    assert ess < 10


def test_a_frozen_chain_passes_only_if_the_chains_started_apart():
    truth = 1 + ball((40, 40), 12)
    costs = 1e3 * np.array([truth == 2, truth == 1])
    assert ss.sample(ss.Energy.from_costs(costs), rng=0).converged
    stuck = ss.sample(ss.Energy.from_costs(costs, topology="fixed"), init=truth, rng=0)
    assert not stuck.converged
    assert "never changed" in repr(stuck)


@pytest.mark.parametrize("seed", range(3))
def test_chains_in_different_modes_do_not_pass(monkeypatch, seed):
    """A large disc that just pays for its boundary. Two starts hold it, two do not, and no flip can cross."""
    disc, costs = ball((160, 160), 60), np.zeros((2, 160, 160))
    costs[1] = np.where(disc, -0.1, 0.5)

    def starts(energy, *_):
        return [energy.state(energy.lattice.pad(1 + disc * held, np.uint8)) for held in (0, 1, 0, 1)]

    monkeypatch.setattr("stochseg.mcmc.sampler.starts_apart", starts)
    monkeypatch.setitem(SCHEDULES, "auto", lambda energy: [Flips])
    posterior = ss.sample(ss.Energy.from_costs(costs, smoothness=3), rng=seed)
    assert np.ptp(posterior.measure("volume", 2).draws) > 3000
    assert not posterior.converged
    assert posterior.diagnostics.sweeps < 2000, "a hopeless run ends early"
    assert "NOT converged" in repr(posterior)


def test_a_run_that_is_cut_short_says_so():
    posterior = ss.sample(noisy(patches((96, 96)), 1.5), max_sweeps=20, rng=0)
    assert not posterior.converged
    assert posterior.diagnostics.sweeps <= 20


def test_the_maps_effective_draws_predict_how_well_two_runs_agree():
    ratios = []
    for seed in range(5):  # one slow neck can spoil any single image
        energy = ss.Energy(noisy(patches((200, 200), seed=seed), 1.0, seed))
        pilot, first, second = (ss.sample(energy, draws=60, rng=rng) for rng in range(3))
        doubtful = abs(pilot.probability[1] - 0.5) < 0.4
        p, q = first.probability[1][doubtful], second.probability[1][doubtful]
        ratios.append(2 * ((p + q) / 2 * (1 - (p + q) / 2)).sum() / ((p - q) ** 2).sum() / first.diagnostics.map_ess)
    assert np.median(ratios) == pytest.approx(1, abs=0.25)
