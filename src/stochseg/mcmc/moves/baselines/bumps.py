"""What both baselines propose: smooth bumps of Gaussian height along a curve."""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, data_cost
from stochseg.mcmc.moves.baselines.curve import BACKGROUND, SHAPE, turn

_REACHES = (4, 8, 16, 32)  # half a bump's length in pixels, drawn evenly, so that no one choice decides the comparison


class Proposal(NamedTuple):
    smoothing: float  # the weight of the curvature in a bump's mean
    bias: float  # that of the data term's gradient
    spread: float  # of a bump's height, in pixels
    rows: int  # of the padded lattice
    columns: int


@inlined
def random_reach(curve: np.ndarray, ticket: float) -> int:
    return min(_REACHES[int(ticket * len(_REACHES))], len(curve) // 2)


@kernel
def bump_profile(length: int) -> np.ndarray:
    profile = np.empty(length)
    for j in range(length):
        profile[j] = math.sin(math.pi * j / length) ** 2
    return profile


@inlined
def mean_height(
    terms: Terms, state: State, curve: np.ndarray, proposal: Proposal, profile: np.ndarray, start: int
) -> float:
    """Of a bump that begins at this point of the curve: a Langevin drift, held within the spread."""
    force = 0.0
    for j in range(len(profile)):
        i = (start + j) % len(curve)
        # Inflation by the mean curvature keeps the smoothing from shrinking the shape.
        speed = proposal.smoothing * (2 * math.pi / len(curve) - turn(curve, i))
        x = Index(round(curve[i].real) * proposal.columns + round(curve[i].imag))
        if state.labels[x] != OUTSIDE:
            gain = data_cost(terms, state.costs, x, BACKGROUND) - data_cost(terms, state.costs, x, SHAPE)
            speed += proposal.bias * gain
        force += profile[j] * speed
    return proposal.spread * min(max(proposal.spread * force / 2, -1.0), 1.0)
