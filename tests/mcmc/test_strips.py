"""Strips on outlines too long to enumerate, where windows, overlaps and slopes come into play."""

import numpy as np
from pictures import noisy, patches

import stochseg as ss
from stochseg.mcmc.moves.flips import Flips
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.moves.strips import Strips
from stochseg.mcmc.moves.strips.move import _COLUMNS_FOR_THREADS


def test_strips_leave_the_long_run_of_single_flips_as_it_is_but_mix_faster():
    rng, truth = np.random.default_rng(0), patches((72, 72), (0.4, 0.3, 0.3), size=7)
    costs = (noisy(truth, 0.9) - np.arange(1, 4)[:, None, None]) ** 2 / 1.6
    energy = ss.Energy.from_costs(costs, smoothness=1.6).fit.energy
    state, flips, strips = energy.state(energy.lattice.pad(truth)), Flips(energy), Strips(energy)
    flips.run(state, 500, rng)
    strips.adapt(WarmUp(energy, [state.labels], [state.labels]))

    def trace(*moves):
        values = []
        for _ in range(12_000):
            for move in moves:
                move.run(state, 1, rng)
            values.append(energy.value(state))
        return np.array(values)

    plain, mixed = trace(flips), trace(flips, strips)
    doubt = np.hypot(*(values.reshape(20, -1).mean(1).std() / 20**0.5 for values in (plain, mixed)))
    assert abs(plain.mean() - mixed.mean()) < 4 * doubt < plain.std() / 2
    assert np.diff(mixed).var() > 1.2 * np.diff(plain).var()


def test_one_chain_on_several_threads_makes_the_same_draws():
    image = noisy(patches((400, 400), size=4), 0.7)
    alone, shared = (ss.sample(image, chains=1, draws=20, rng=0, workers=count) for count in (1, 3))
    energy, labels = ss.Energy(image).fit.energy, alone.draws.flat(0)
    strips = Strips(energy)
    strips.adapt(WarmUp(energy, [labels], [labels]))
    assert len(strips.course.layout.columns) > _COLUMNS_FOR_THREADS
    assert np.array_equal(alone.draws[-1], shared.draws[-1])
    assert np.array_equal(alone.measure("volume", 2).raw, shared.measure("volume", 2).raw)
