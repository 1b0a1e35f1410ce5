"""A fixed topology: the rule for one flip against independent counts, and the samplers under it against enumeration."""

import numpy as np
import pytest
from enumeration import CASES, Tiny, all_labellings, compiled, distribution, run_alone
from scipy import ndimage
from skimage.measure import euler_number

import stochseg as ss
from stochseg.energy.flips import Index, may_flip
from stochseg.mcmc.moves.flips import Flips


def counts(inside):
    """Pieces, pieces of the surround, and the Euler number, which in 3D then tells the tunnels."""
    inside = np.pad(inside, 1)
    pieces = ndimage.label(inside, np.ones((3,) * inside.ndim))[1]
    return pieces, ndimage.label(~inside)[1], euler_number(inside, inside.ndim)


def neighbourhoods(ndim):
    if ndim == 2:
        return all_labellings((3, 3), 2)
    rng = np.random.default_rng(0)
    return 1 + (rng.random((1500, 3, 3, 3)) < rng.random((1500, 1, 1, 1)))


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_flip_is_allowed_just_when_it_keeps_the_counts(ndim):
    shape, centre = (3,) * ndim, (1,) * ndim
    energy = ss.Energy.from_costs(np.zeros((2, *shape)), smoothness=1, topology="fixed").fit.energy
    pixel, verdicts = Index(2 * energy.lattice.strides.sum()), []
    for labels in neighbourhoods(ndim):
        flipped = labels.copy()
        flipped[centre] = 3 - labels[centre]
        state = energy.state(energy.lattice.pad(labels, np.uint8))
        verdicts.append(compiled(may_flip)(energy.terms, state, pixel, np.uint8(flipped[centre])))
        assert verdicts[-1] == (counts(labels == 2) == counts(flipped == 2)), labels
    assert 0.2 < np.mean(verdicts) < 0.8


@pytest.mark.parametrize("tiny", CASES[:3], ids=str)
def test_single_flips_match_enumeration(tiny):
    verdict = run_alone(Flips, tiny, copies=130_000, rounds=3, topology="fixed")
    assert verdict.is_exact
    assert verdict.mobility > 0.01


@pytest.mark.parametrize("method", ["auto", "bfps", "gimh"])
def test_draws_cover_the_shapes_of_one_piece_in_the_right_proportions(method):
    tiny, init = Tiny((3, 3), smoothness=0.3), np.full((3, 3), 2)
    labellings, chances = distribution(tiny.energy(), lambda labels: counts(labels == 2) == (1, 1, 1))
    post = ss.sample(tiny.energy(topology="fixed"), method=method, init=init, chains=1, draws=4000, thin=16, rng=0)
    assert abs(post.probability[1] - np.tensordot(chances, labellings == 2, 1)).max() < 0.035
    assert {counts(draw == 2) for draw in np.unique(post.draws[:], axis=0)} == {(1, 1, 1)}


@pytest.mark.parametrize("method", ["auto", "bfps", "gimh"])
def test_a_torus_stays_one_in_noise(method):
    z, y, x = np.indices((8, 16, 16)) - np.reshape([3.5, 7.5, 7.5], (3, 1, 1, 1))
    init = 1 + (np.hypot(np.hypot(y, x) - 5, z) < 2.2)
    costs = np.random.default_rng(0).normal(size=(2, *init.shape))
    energy = ss.Energy.from_costs(costs, smoothness=0.3, topology="fixed")
    post = ss.sample(energy, method=method, init=init, chains=1, draws=10, rng=0)
    assert {counts(draw == 2) for draw in post.draws} == {(1, 1, 0)}
    assert (post.draws[-1] != init).mean() > 0.05


def test_a_fixed_topology_needs_an_init():
    with pytest.raises(ValueError, match="give init"):
        ss.sample(Tiny((3, 3)).energy(topology="fixed"))
