"""The parts behind the rough outline from marks, each against something independent."""

from itertools import product

import numpy as np
import pytest
from skimage import color, data

from stochseg.api.setup import blank_energy
from stochseg.features.colour import perceptual
from stochseg.features.superpixels import superpixels
from stochseg.fitting.marks.belief_propagation import beliefs
from stochseg.fitting.marks.graph import superpixel_graph
from stochseg.options import Problem


def test_beliefs_are_exact_on_a_tree():
    rng = np.random.default_rng(0)
    costs, couplings = rng.normal(size=(6, 3)), rng.uniform(0, 3, 5)
    pairs = np.array([[0, 0, 1, 3, 2], [1, 4, 3, 5, 5]], np.int32)
    labellings = np.array(list(product(range(3), repeat=6)))
    differ = labellings[:, pairs[0]] != labellings[:, pairs[1]]
    odds = np.exp(-costs[np.arange(6), labellings].sum(1) - differ @ couplings)
    exact = np.tensordot(odds / odds.sum(), labellings[..., None] == np.arange(3), 1)
    assert beliefs(costs, pairs, couplings) == pytest.approx(exact, abs=1e-9)


def test_colours_follow_cielab():
    image = data.astronaut()[::4, ::4]
    ours, theirs = perceptual(image, np.ones(image.shape[:2], bool)), color.rgb2lab(image)
    for channel in range(3):
        assert np.corrcoef(ours[..., channel].ravel(), theirs[..., channel].ravel())[0, 1] > 0.995


def test_superpixels_do_not_straddle_an_edge():
    rows, columns = np.indices((90, 90))
    disc = (rows - 44) ** 2 + (columns - 41) ** 2 < 30**2
    image = disc + np.random.default_rng(0).normal(0, 0.1, disc.shape)
    cells = superpixels(image[..., None].astype(np.float32), (1, 1), 80)
    assert len(np.unique(cells)) >= 70
    assert not np.intersect1d(cells[disc], cells[~disc]).size


def test_superpixels_are_cubes_in_physical_units():
    cells = superpixels(np.zeros((12, 48, 48, 1), np.float32), (4, 1, 1), 64)
    assert np.ptp(np.argwhere(cells == cells[5, 20, 20]), axis=0).tolist() == [2, 11, 11]


def test_a_path_goes_round_a_wall_with_a_gap():
    seeds = np.zeros((96, 96), int)
    seeds[20, 30], seeds[20, 66] = 2, 1
    energy, distances = blank_energy(seeds.shape, Problem(seeds=seeds))[0], []
    for length in (0, 48, 96):
        image = np.zeros((96, 96, 1), np.float32)
        image[:length, 44:52] = 1
        graph = superpixel_graph(energy, image, 0)
        distances.append(graph.distances(graph.marks == 2)[graph.marks == 1].item())
    assert distances[1] / distances[0] == pytest.approx((2 * np.hypot(14, 28) + 8) / 36, rel=0.3)
    assert distances[2] > 2 * distances[1]
