"""One partition of low energy, found without chance: greedy merges, and moves of single nodes."""

import heapq

import numpy as np

from stochseg.partitions.graph import Adjacency
from stochseg.partitions.sampling import move_clusters

_COLD = 1e9  # times the costs, which turns a Gibbs draw into the best choice


def descended(graph: Adjacency, costs: np.ndarray) -> np.ndarray:
    """Labels whose energy falls by no merge, and by no move of a node that leaves its region connected."""
    labels, energy = np.arange(graph.nodes), np.inf
    while (lower := costs @ graph.cut(labels)) < energy:
        labels, energy = _merged(graph, costs, labels), lower
        move_clusters(graph, np.zeros(len(costs), bool), _COLD * costs, np.full(graph.nodes, 0.5), labels)
    return labels


def _merged(graph: Adjacency, costs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Merge the two regions whose boundary costs most, for as long as any boundary has a positive cost."""
    between: list[dict[int, float]] = [{} for _ in range(graph.nodes + 1)]
    for (one, other), cost in zip(labels[graph.pairs].T.tolist(), costs.tolist(), strict=True):
        if one != other:
            between[one][other] = between[other][one] = between[one].get(other, 0.0) + cost
    heap = sorted((-cost, one, other) for one, row in enumerate(between) for other, cost in row.items() if one < other)
    labels = labels.copy()
    while heap and heap[0][0] < 0:
        change, kept, gone = heapq.heappop(heap)
        if between[kept].get(gone) != -change:  # an entry from before one of the two grew
            continue
        if len(between[kept]) < len(between[gone]):
            kept, gone = gone, kept
        for other, cost in between[gone].items():
            del between[other][gone]
            if other != kept:
                between[kept][other] = between[other][kept] = between[kept].get(other, 0.0) + cost
                heapq.heappush(heap, (-between[kept][other], kept, other))
        between[gone], labels[labels == gone] = {}, kept
    return labels
