"""Splits, merges and descent, against all the partitions of a tiny graph."""

from itertools import islice, product

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stochseg.core.threads import ALONE
from stochseg.partitions import sampling
from stochseg.partitions.descent import descended
from stochseg.partitions.graph import Adjacency

# Two rows of three nodes, with one diagonal. Removing a middle node or two can take a region apart.
PAIRS = np.array([[0, 1, 3, 4, 0, 1, 2, 0], [1, 2, 4, 5, 3, 4, 5, 4]])
GRAPH = Adjacency.of(PAIRS, 6)
COSTS = np.array([1.2, -0.7, 0.9, 1.5, -0.4, 0.3, 0.8, -0.9])
LIKELY = np.arange(8) % 3 == 0  # any guess must leave the distribution as it is
DRAWS, BATCHES = 10_000, 40


def pieces(graph, cut):
    joined = graph.pairs[:, ~cut]
    return connected_components(coo_array((np.ones(joined.shape[1]), tuple(joined)), (graph.nodes,) * 2), False)[1]


# A set of cut borders is a partition if none of them ends up inside a region.
CUTS = np.array(
    [c for c in map(np.array, product([False, True], repeat=8)) if (GRAPH.cut(pieces(GRAPH, c)) == c).all()]
)


def misfit(start):
    """The mean square of the errors in the partitions' frequencies, in Monte Carlo standard errors."""
    exact = np.exp(-CUTS.astype(float) @ COSTS)
    exact /= exact.sum()
    chain = sampling.partitions(GRAPH, COSTS, LIKELY, start, np.random.default_rng(0))
    drawn = np.array([GRAPH.cut(labels) for labels in islice(chain, DRAWS)])
    hits = (np.packbits(drawn, 1) == np.packbits(CUTS, 1).T).reshape(BATCHES, -1, len(CUTS))
    assert hits.sum() == DRAWS
    variances = np.maximum(hits.mean(1).var(0, ddof=1) / BATCHES, exact * (1 - exact) / DRAWS)
    return np.mean((hits.mean((0, 1)) - exact) ** 2 / variances)


@pytest.mark.parametrize("start", [np.zeros(6, int), np.arange(6)])
def test_partitions_are_drawn_as_often_as_enumeration_says(start):
    assert misfit(start) < 1.6


def test_a_move_that_counts_the_bonds_twice_is_rejected(monkeypatch):
    move = sampling.move_clusters
    monkeypatch.setattr(sampling, "move_clusters", lambda graph, bonds, _, *rest: move(graph, bonds, COSTS, *rest))
    assert misfit(np.arange(6)) > 5


def test_a_move_that_takes_regions_apart_is_rejected(monkeypatch):
    monkeypatch.setattr(sampling, "move_clusters", getattr(sampling.move_clusters, "py_func", sampling.move_clusters))
    monkeypatch.setattr(sampling, "_rest_is_connected", lambda *_: True)
    assert misfit(np.arange(6)) > 5


def test_a_long_faint_boundary_is_found_from_one_region():
    """Cutting the ladder from end to end gains 20, but a third of its rungs resist, and any shorter cut is barred."""
    rails = np.arange(180).reshape(2, 90)
    graph = Adjacency.of(np.hstack([[rails[:, :-1].ravel(), rails[:, 1:].ravel()], rails]), rails.size)
    costs = np.r_[np.full(178, 100.0), np.tile([-2, -2, 10 / 3], 30)]
    likely = graph.cut(descended(graph, costs))
    for guess, share in ((likely, 1), (np.zeros_like(likely), 0)):
        found = sampling.cut_frequencies(graph, costs, guess, [np.random.default_rng(0)], ALONE)
        assert found[0, 178:] == pytest.approx(share)


def test_descent_nearly_always_ends_at_the_lowest_energy():
    costs = np.random.default_rng(0).normal(0.2, 1, (100, len(COSTS)))
    excess = np.array([own @ GRAPH.cut(descended(GRAPH, own)) - (CUTS @ own).min() for own in costs])
    assert np.mean(excess < 1e-9) > 0.9


def test_on_a_grid_descent_leaves_no_merge_and_beats_every_draw():
    numbers, rng = np.arange(225).reshape(15, 15), np.random.default_rng(0)
    pairs = np.hstack([[lines[:-1].ravel(), lines[1:].ravel()] for lines in (numbers, numbers.T)])
    graph, costs = Adjacency.of(pairs, numbers.size), rng.normal(0.3, 1.5, pairs.shape[1])
    labels = descended(graph, costs)
    between = coo_array((costs * graph.cut(labels), tuple(np.sort(labels[pairs], 0))))
    assert between.toarray().max() <= 0
    for drawn in islice(sampling.partitions(graph, costs, graph.cut(labels), labels, rng), 50):
        assert costs @ graph.cut(drawn) > costs @ graph.cut(labels)
        assert len(set(drawn)) == 1 + pieces(graph, graph.cut(drawn)).max()
