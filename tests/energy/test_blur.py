"""The blur term against the blurred picture itself, and the moves under it against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import all_labellings, compiled
from hypothesis import given
from hypothesis import strategies as st
from pictures import ball, noisy
from scipy import ndimage

import stochseg as ss
from stochseg.energy.flips import Index, apply_flip, flip_cost
from stochseg.mcmc.moves.flips import Flips
from stochseg.mcmc.moves.move import WarmUp

PLAIN = {"model": "means", "temperature": 1}


def test_the_energy_is_the_misfit_of_the_blurred_labels():
    shapes = [ball((64, 64), radius) for radius in (14, 12, 17)]
    image = noisy(shapes[0], 0.2, blur=1.5)
    energy = ss.Energy(image, **PLAIN, blur=1.5, smoothness=1)
    blur = energy.fit.energy.blur
    values = (image - image.mean()) / image.std()
    misfits = [
        ((values - ndimage.gaussian_filter(blur.means[1 + shape], 1.5)) ** 2).sum() / 2 / blur.variance
        for shape in shapes
    ]
    lengths = ss.Energy.from_costs(np.zeros((2, 64, 64)), smoothness=1)
    ours = [energy(1 + shape) - lengths(1 + shape) for shape in shapes]
    np.testing.assert_allclose(np.subtract(ours[1:], ours[0]), np.subtract(misfits[1:], misfits[0]), rtol=0.05)


@given(st.integers(0, 1000), st.sampled_from([(9, 12), (4, 6, 7)]))
def test_a_flip_costs_the_difference_of_two_energies_also_beside_gaps(seed, shape):
    rng = np.random.default_rng(seed)
    image = np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))
    mask = ball(shape, 5.5)
    energy = ss.Energy(
        image + 3 * ball(shape, 3), **PLAIN, mask=mask, blur=rng.uniform(0.5, 2, len(shape)), smoothness=1
    )
    bound = energy.fit.energy
    state = bound.state(energy.flat(rng.integers(1, 3, shape), "labels"))
    for x in map(Index, rng.choice(np.flatnonzero(bound.inside), 6)):
        new, before = np.uint8(3 - state.labels[x]), energy(bound.lattice.crop(state.labels))
        cost, _ = compiled(flip_cost)(bound.terms, state, x, new)
        assert compiled(apply_flip)(bound.terms, state, x, new) == pytest.approx(cost, abs=1e-4)
        assert cost == pytest.approx(energy(bound.lattice.crop(state.labels)) - before, abs=5e-3)


def test_focused_sweeps_under_blur_match_enumeration():
    rng = np.random.default_rng(0)
    public = ss.Energy(
        np.linspace(0, 1, 10).reshape(2, 5) + rng.normal(0, 0.3, (2, 5)), **PLAIN, blur=1.5, smoothness=0.2
    )
    fitted = public.fit.energy
    energy = replace(fitted, blur=replace(fitted.blur, means=np.float32([0, -1.5, 1.5]), variance=0.3))
    labellings = all_labellings((2, 5), 2)
    energies = np.array([energy.value(energy.state(energy.lattice.pad(labels))) for labels in labellings])
    odds = np.exp(energies.min() - energies)
    state, move = energy.state(energy.lattice.pad(labellings[energies.argmin()])), Flips(energy)
    move.adapt(WarmUp(energy, [state.labels], [0 * state.labels]))
    seen = np.zeros(len(labellings))
    for _ in range(60_000):
        move.run(state, 8, rng)
        seen[(energy.lattice.crop(state.labels).ravel() - 1) @ 2 ** np.arange(9, -1, -1)] += 1
    np.testing.assert_allclose(np.average(labellings, 0, seen), np.average(labellings, 0, odds), atol=0.01)
    assert np.average(energies, weights=seen) == pytest.approx(np.average(energies, weights=odds), abs=0.03)
