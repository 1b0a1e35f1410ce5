"""What `sample` and `segment` do alike before they start."""

from typing import Any

import numpy as np

from stochseg.api.energy import Energy
from stochseg.energy.flips import State
from stochseg.options import Running


def generator(rng: Any) -> np.random.Generator:
    """A fresh generator, seeded by `rng`. A Generator that is passed in moves on."""
    try:
        return np.random.default_rng(np.random.default_rng(rng).integers(2**63, size=2))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"rng is {rng!r}, which seeds nothing; give an integer of 0 or more, or a Generator"
        ) from error


def initial_state(problem: Energy, run: Running) -> State | None:
    """The state of `init`, with the seeds put in and parameters fitted to it."""
    energy = problem.fit.energy
    if run.init is None:
        if energy.keeps_topology:
            raise ValueError('topology="fixed" keeps the pieces and holes of init, but there is none; give init labels')
        return None
    given = problem.flat(run.init, "init")
    labels = energy.obeying(given)
    if energy.keeps_topology and (broken := np.count_nonzero(labels != given)):
        raise ValueError(
            f"init contradicts {broken} of the seeds, and putting them in could change its topology; "
            "draw init so that it agrees with them"
        )
    return energy.state(labels)
