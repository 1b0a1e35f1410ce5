"""Approximate marginals of a Potts model on a graph, by loopy belief propagation."""

import numpy as np

from stochseg.core.jit import kernel

_PASSES = 12  # forwards and backwards in turn; more change no pilot segmentation that was tried
_MOST_COUPLING, _MOST_COST = 15.0, 60.0  # higher ones decide nothing more, and their products would underflow


def beliefs(costs: np.ndarray, pairs: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """(nodes, labels) probabilities. Each of the (2, n) pairs pays its coupling if its labels differ."""
    odds = np.exp(np.maximum(costs.min(1, keepdims=True) - costs, -_MOST_COST))
    _propagate(odds, pairs, np.exp(-np.minimum(couplings, _MOST_COUPLING)))
    return odds / odds.sum(1, keepdims=True)


@kernel
def _propagate(odds: np.ndarray, pairs: np.ndarray, leaks: np.ndarray) -> None:
    """Multiply each node's odds by the messages from its neighbours."""
    labels = odds.shape[1]
    messages, cavity = np.ones((len(leaks), 2, labels)), np.empty(labels)
    for number in range(_PASSES):
        sender = number % 2
        for step in range(len(leaks)):
            pair = len(leaks) - 1 - step if sender else step
            source, target = pairs[sender, pair], pairs[1 - sender, pair]
            total = 0.0
            for k in range(labels):
                cavity[k] = odds[source, k] / messages[pair, 1 - sender, k]
                total += cavity[k]
            scale, highest = (1 - leaks[pair]) / total, 0.0
            for k in range(labels):
                message = leaks[pair] + scale * cavity[k]
                odds[target, k] *= message / messages[pair, sender, k]
                messages[pair, sender, k] = message
                highest = max(highest, odds[target, k])
            for k in range(labels):
                odds[target, k] = max(odds[target, k] / highest, 1e-200)
