"""One chain on several threads: parts of the image that cannot reach each other are changed at the same time."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.flips import State


def in_rounds(
    change: Callable[[State, np.ndarray], None],
    state: State,
    parts: np.ndarray,
    rounds: list[int],
    most: int,
    workers: Workers,
) -> None:
    """Change the state as `change(state, parts)` would. `rounds` cuts `parts` into sets whose order does not matter.

    No call gets more than `most` parts, which bounds the time for which Ctrl-C waits.
    """

    def run(state: State, share: np.ndarray) -> None:
        for first in range(0, len(share), most):
            workers.check()
            change(state, share[first : first + most])

    def count_changes(share: np.ndarray) -> np.ndarray:
        changes = np.zeros_like(state.counts)
        run(state._replace(counts=changes), share)
        return changes

    if workers.threads_per_task == 1:
        return run(state, parts)
    for start, stop in pairwise(rounds):
        if stop - start > 1:
            shares = np.array_split(parts[start:stop], min(workers.threads_per_task, stop - start))
            state.counts[:] += sum(workers.share(count_changes, shares))
        else:
            run(state, parts[start:stop])
