"""Draws from p(partition) ∝ exp(-the sum of the costs of its cut borders), by Swendsen-Wang cuts.

A partition divides a graph's nodes into any number of connected regions. The moves are after Barbu and Zhu (2005):
bonds join random clusters inside the regions, and each cluster then stays, joins a region beside it, or becomes a
region of its own. The last is a split, and a whole region that joins another is the merge that undoes it.
"""

import math
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from stochseg.core.jit import kernel
from stochseg.core.threads import Workers
from stochseg.partitions.graph import Adjacency

# Bonds carry a random share of their border's cost, from this to all of it, so that clusters come in all sizes.
_LEAST_SHARE = 0.3
_WARM_UP, _DRAWS = 100, 100  # sweeps of each chain


def cut_frequencies(
    graph: Adjacency, costs: np.ndarray, likely: np.ndarray, rngs: list[np.random.Generator], workers: Workers
) -> np.ndarray:
    """(chains, borders): the share of the draws that cut each border. Chains start in turn from one region and all."""

    def frequency(chain: int) -> np.ndarray:
        draws = partitions(graph, costs, likely, chain % 2 * np.arange(graph.nodes), rngs[chain])
        return np.mean([graph.cut(labels) for labels in islice(draws, _WARM_UP, _WARM_UP + _DRAWS)], 0)

    return np.array(workers.map(frequency, range(len(rngs))))


def partitions(
    graph: Adjacency, costs: np.ndarray, likely: np.ndarray, start: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each node's label after each sweep, from labels below the number of nodes that each name a connected region.

    Every second sweep bonds none of the borders that are `likely` to be cut. That leaves the distribution as it is,
    and offers splits along long, faint boundaries, all of whose bonds would seldom break at once.
    """
    labels = start.copy()
    for attractions in cycle([costs.clip(0) * ~likely, costs.clip(0)]):
        carried = _LEAST_SHARE ** rng.random() * attractions
        bonds = (rng.standard_exponential(len(costs)) < carried) & ~graph.cut(labels)
        # Given the bonds, only the part of each cost that they do not carry is left to weigh.
        move_clusters(graph, bonds, costs - carried, rng.random(len(labels)), labels)
        yield labels.copy()


@kernel
def move_clusters(
    graph: Adjacency, bonds: np.ndarray, costs: np.ndarray, uniforms: np.ndarray, labels: np.ndarray
) -> None:
    """Give each cluster of bonded nodes a Gibbs draw of its region. One that holds its region together stays."""
    nodes = len(labels)
    sizes = np.bincount(labels, minlength=nodes + 1)
    unused = [label for label in range(nodes + 1) if sizes[label] == 0]
    clusters, members, queue = np.full(nodes, -1), np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    choices, weights, places = np.empty(nodes + 1, np.int64), np.empty(nodes + 1), np.full(nodes + 1, -1)
    marks = np.zeros(nodes, np.int64)
    for root in range(nodes):
        if clusters[root] >= 0:
            continue
        cluster, own = members[: _grow(graph, bonds, root, clusters, members)], labels[root]
        # A choice's log weight is the cost of the borders that it leaves uncut.
        choices[0], weights[0], places[own], count = own, 0.0, 0, 1
        for node in cluster:
            for k in range(graph.starts[node], graph.starts[node + 1]):
                if clusters[graph.neighbours[k]] != root:
                    label = labels[graph.neighbours[k]]
                    if places[label] < 0:
                        choices[count], weights[count], places[label], count = label, 0.0, count, count + 1
                    weights[places[label]] += costs[graph.borders[k]]
        for k in range(count):
            places[choices[k]] = -1
        is_whole = len(cluster) == sizes[own]
        if not is_whole:
            choices[count], weights[count], count = unused[-1], 0.0, count + 1
        chosen = choices[_pick(weights[:count], uniforms[root])]
        if chosen == own or not (is_whole or _rest_is_connected(graph, cluster, clusters, labels, marks, queue)):
            continue
        if sizes[chosen] == 0:
            unused.pop()
        if is_whole:
            unused.append(own)
        for node in cluster:
            labels[node] = chosen
        sizes[own] -= len(cluster)
        sizes[chosen] += len(cluster)


@kernel
def _grow(graph: Adjacency, bonds: np.ndarray, root: int, clusters: np.ndarray, members: np.ndarray) -> int:
    """List in `members` the nodes that are bonded to `root`, name their cluster after it, and return their number."""
    members[0], clusters[root], done, count = root, root, 0, 1
    while done < count:
        node, done = members[done], done + 1
        for k in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[k]
            if bonds[graph.borders[k]] and clusters[other] < 0:
                members[count], clusters[other], count = other, root, count + 1
    return count


@kernel
def _pick(weights: np.ndarray, uniform: float) -> int:
    """An index with odds exp(weights), which are overwritten."""
    highest, total = weights.max(), 0.0
    for k in range(len(weights)):
        total += math.exp(weights[k] - highest)
        weights[k] = total
    k = 0
    while weights[k] <= uniform * total and k + 1 < len(weights):
        k += 1
    return k


@kernel
def _rest_is_connected(
    graph: Adjacency,
    cluster: np.ndarray,
    clusters: np.ndarray,
    labels: np.ndarray,
    marks: np.ndarray,
    queue: np.ndarray,
) -> bool:
    """Whether the nodes of its region that touch a cluster can reach each other without it."""
    root = cluster[0]
    sought, reached, missing = 2 * root + 1, 2 * root + 2, 0  # marks that no other cluster uses
    for node in cluster:
        for k in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[k]
            if labels[other] == labels[root] and clusters[other] != root and marks[other] != sought:
                marks[other], queue[0], missing = sought, other, missing + 1
    marks[queue[0]], missing, done, count = reached, missing - 1, 0, 1
    while missing and done < count:
        node, done = queue[done], done + 1
        for k in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[k]
            if labels[other] == labels[root] and clusters[other] != root and marks[other] != reached:
                missing -= marks[other] == sought
                marks[other], queue[count], count = reached, other, count + 1
    return missing == 0
