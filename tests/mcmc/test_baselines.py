"""The curve baselines. They are not exact, so they are held to what they do promise."""

import numpy as np
import pytest
from scipy import ndimage, spatial
from skimage.measure import find_contours

import stochseg as ss
from stochseg.mcmc.moves.baselines import ChenRadke
from stochseg.mcmc.moves.baselines.chen_radke import BAND

BASELINES = ["fan", "fan-unbiased", "chen-radke", "chen-radke-unbiased"]
Y, X = np.indices((48, 48)) - 23.6
DISC = 1 + (np.hypot(Y, X) < 12)
OVAL = np.hypot(Y / 10, X / 18) < 1


def energy_of(inside, **options):
    image = inside + 0.6 * np.random.default_rng(0).standard_normal(inside.shape)
    return ss.Energy.from_costs(np.array([image, image - 1]) ** 2 / (2 * 0.6**2), smoothness=1.2, **options)


@pytest.mark.parametrize("method", BASELINES)
def test_the_curve_finds_the_outline_but_opens_no_hole(method):
    energy = energy_of(OVAL & (np.hypot(Y, X) > 4))
    post = ss.sample(energy, method=method, init=DISC, chains=1, draws=20, thin=40, rng=0)
    assert ((post.labels == 2) != OVAL).sum() < 0.25 * ((DISC == 2) != OVAL).sum()
    for draw in post.draws:
        assert ndimage.label(draw == 2, np.ones((3, 3)))[1] == ndimage.label(np.pad(draw, 1) != 2)[1] == 1


def test_doubt_about_the_model_opens_no_hole_either():
    radius = np.hypot(*(np.indices((96, 96)) - 47.6))
    image = ((radius > 16) & (radius < 35)) + 0.6 * np.random.default_rng(0).standard_normal(radius.shape)
    post = ss.sample(image, method="chen-radke", init=1 + (radius < 35), chains=1, draws=20, rng=0)
    assert post.measure("volume", 2).budget["definition"] > 0
    assert {ndimage.label(np.pad(draw, 1) != 2)[1] for draw in post.draws} == {1}


def test_chen_and_radkes_level_set_stays_the_signed_distance_to_its_outline():
    problem = energy_of(OVAL)
    energy = problem.fit.energy
    state, move = energy.state(problem.flat(DISC, "init")), ChenRadke(energy)
    move.run(state, 40, np.random.default_rng(0))
    phi, shape = energy.lattice.crop(move.phi), energy.lattice.crop(state.labels) == 2
    assert np.array_equal(phi > 0, shape)
    assert (shape != OVAL).sum() < 0.5 * ((DISC == 2) != OVAL).sum()
    (outline,) = find_contours(phi, 0, fully_connected="high")
    dense = np.concatenate(np.linspace(outline[:-1], outline[1:], 20))
    distances = spatial.KDTree(dense).query(np.moveaxis(np.indices(phi.shape), 0, -1))[0]
    assert abs(abs(phi) - distances.clip(max=BAND)).max() < 0.3


@pytest.mark.parametrize("method", ["fan", "chen-radke"])
def test_a_shape_may_reach_the_border(method):
    post = ss.sample(energy_of(X < 10), method=method, init=1 + (X < 4), chains=1, draws=20, thin=40, rng=0)
    assert ((post.labels == 2) != (X < 10)).mean() < 0.03


@pytest.mark.parametrize("method", ["bfps", "ufps", "gimh", *BASELINES])
def test_seeds_and_mask_hold_against_the_data(method):
    seeds, mask = np.zeros(DISC.shape, int), X > -14
    seeds[12, 23], seeds[23, 38] = 2, 1  # just outside the oval, and inside it
    post = ss.sample(energy_of(OVAL, seeds=seeds, mask=mask), method=method, init=DISC, chains=1, draws=30, rng=0)
    for draw in post.draws:
        assert np.array_equal(draw[seeds > 0], seeds[seeds > 0])
        assert np.array_equal(draw > 0, mask)
    assert ((post.labels == 2) != OVAL)[mask].sum() < 0.7 * ((DISC == 2) != OVAL)[mask].sum()


@pytest.mark.parametrize("method", ["fan", "chen-radke"])
def test_an_extra_term_is_obeyed(method):
    energy = energy_of(OVAL, extra=lambda labels: np.inf if (labels[:, 38:] == 2).any() else 0.0)
    post = ss.sample(energy, method=method, init=DISC, chains=1, draws=20, thin=20, rng=0)
    assert not post.probability[1][:, 38:].any()
    assert post.labels[23, 9] == 2


@pytest.mark.parametrize(
    ("costs", "init"),
    [
        pytest.param(np.zeros((2, 4, 8, 8)), None, id="3D"),
        pytest.param(np.zeros((3, 48, 48)), DISC, id="three regions"),
        pytest.param(np.zeros((2, 48, 48)), DISC - (np.hypot(Y, X) < 4), id="hole"),
        pytest.param(np.zeros((2, 48, 48)), 1 + (abs(X) > 9), id="two pieces"),
        pytest.param(np.zeros((2, 48, 48)), np.ones_like(DISC), id="no shape"),
    ],
)
def test_what_a_curve_cannot_do_is_refused_with_a_method_that_can(costs, init):
    with pytest.raises(ValueError, match='method="bfps"'):
        ss.sample(ss.Energy.from_costs(costs, smoothness=1), method="fan", init=init, rng=0)
