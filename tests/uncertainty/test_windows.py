"""Trials in windows against trials on the whole image, and what is known of the width beforehand."""

import numpy as np
import pytest
from pictures import ball, noisy, patches

import stochseg as ss
from stochseg.mcmc.diagnostics import Tolerance, diagnose
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty import simulation
from stochseg.uncertainty.definition import tolerance

SPECKS = patches((240, 240), (0.85, 0.15), size=2.5) == 2


@pytest.fixture(scope="module")
def energy():
    return ss.Energy(noisy(SPECKS, 0.2, blur=1.3))


def test_windows_correct_any_measurement_as_the_whole_image_does(energy, monkeypatch, tmp_path):
    ss.sample(energy, draws=5, rng=0).save(tmp_path / "run")
    small = ss.load(tmp_path / "run")
    monkeypatch.setattr(simulation, "first_share", lambda lattice: None)
    whole = ss.sample(energy, draws=5, rng=0)
    for quantity in ("volume", "perimeter", lambda inside: inside[:120].sum()):
        ours, theirs = (post.measure(quantity, 2) for post in (small, whole))
        assert not np.array_equal(ours.draws, theirs.draws)
        assert abs(ours.mean - theirs.mean) < 0.7 * theirs.sd
        assert 0.6 < ours.sd / theirs.sd < 1.6
    low, high = small.measure("volume", 2).interval()
    assert low < SPECKS.sum() < high


def test_windows_that_would_widen_the_interval_are_not_used(monkeypatch):
    image = noisy(ball((210, 210), 80), 0.8)
    default = ss.sample(image, draws=5, rng=0).measure("volume", 2)
    monkeypatch.setattr(simulation, "first_share", lambda lattice: None)
    assert default.sd < 1.3 * ss.sample(image, draws=5, rng=0).measure("volume", 2).sd


def test_the_tolerance_is_a_useful_lower_bound(energy):
    y, x = np.indices((96, 96)) % 32 - 15.5
    for problem in (energy, ss.Energy(noisy(np.exp(-((np.hypot(y, x) / 9) ** 3)), 0.02), blur=0)):
        exact = ss.sample(problem, draws=10, rng=0, doubt="noise")
        share, pixels = tolerance(problem.fit, exact.draws.flat(0), False)
        least = np.hypot(share * np.minimum(*exact.probability).sum(), pixels)[1]
        assert least < ss.sample(problem, draws=10, rng=0).measure("volume", 2).sd < 10 * least


def test_chains_that_are_stuck_apart_show_in_the_interval_and_the_advice():
    scene = ss.Energy.from_costs(np.zeros((2, 40, 40)), smoothness=1).scene
    discs = [[ball((40, 40), radius + 0.05 * step) for step in range(8)] for radius in (8, 8, 12, 12)]
    draws = Draws(scene.lattice, scene.lattice.pad(np.ones((40, 40), np.uint8)), scene.ids, 4)
    for chain, row in enumerate(discs):
        for disc in row:
            draws.record(chain, scene.lattice.pad(1 + disc, np.uint8))
    areas = np.sum(discs, (2, 3)).astype(float)
    traces = np.stack([areas, 1600 - areas, areas], -1)
    diagnostics = diagnose(traces, draws, 8, True, Tolerance(0.3))
    assert diagnostics.is_stuck and not diagnose(traces, draws, 8, True, Tolerance(0.3, 1000.0)).is_stuck
    post = ss.Posterior(scene, draws, traces[..., 1:].reshape(-1, 2), diagnostics, is_stuck=True)
    size = post.measure("volume", 2)
    assert size.disagreement == pytest.approx(areas.mean(1).std())
    assert size.budget["noise"] > size.disagreement
    assert "chains" in size.advice
