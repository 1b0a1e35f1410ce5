"""The step of both baselines: move a curve along its normals by smooth bumps of Gaussian height.

The reverse step is taken to be the same bumps on the new curve. Respacing and the change of normals make that only
nearly true, and nothing says how much weight each labelling has among curves. So the draws are not exact.
"""

import math
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, data_cost
from stochseg.mcmc.moves.baselines.curve import BACKGROUND, SHAPE, flip_all, normal, respaced, swept_pixels, turn

_REACHES = (4, 8, 16, 32)  # half a bump's length in pixels, drawn evenly, so that no one choice decides the comparison
_LEAST_COSINE = 0.5  # between old and new normals; beyond it the reverse displacement is a poor guess


class Proposal(NamedTuple):
    is_local: bool  # one bump, or overlapping ones all around
    smoothing: float  # the weight of the curvature in a bump's mean
    bias: float  # that of the data term's gradient
    spread: float  # of a bump's height, in pixels
    rows: int  # of the padded lattice
    columns: int


@kernel
def move_curve(
    terms: Terms, state: State, curve: np.ndarray, proposal: Proposal, room: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Take `count` steps. Returns the curve, which stays within `room` points, and how many steps were accepted."""
    accepted = 0
    for _ in range(count):
        curve = _rolled(curve, int(rng.random() * len(curve)))
        reach = min(_REACHES[int(rng.random() * len(_REACHES))], len(curve) // 2)
        bumps = 1 if proposal.is_local else len(curve) // reach
        span = 2 * reach if proposal.is_local else len(curve)
        profile = _profile(span, bumps)
        means = _means(terms, state, curve, proposal, profile, bumps)
        heights, moved = np.empty(bumps), curve.copy()
        for bump in range(bumps):
            heights[bump] = means[bump] + proposal.spread * rng.standard_normal()
            for j in range(len(profile)):
                i = _place(bump, j, span, bumps)
                moved[i] = _confined(moved[i] + heights[bump] * profile[j] * normal(curve, i), proposal)
        log_ratio = _log_ratio(
            curve,
            moved,
            heights,
            means,
            _means(terms, state, moved, proposal, profile, bumps),
            span,
            profile,
            proposal.spread,
        )
        if log_ratio == -math.inf:
            continue
        new = respaced(moved, span)
        if proposal.is_local:
            log_ratio += math.log(len(curve) / len(new))  # the reverse must pick the same point of another length
        near = np.concatenate((curve[: span + 1], moved[: span + 1]))
        pixels = swept_pixels(state, new, near, proposal.columns)
        if len(new) <= room and flip_all(terms, state, pixels, log_ratio + rng.standard_exponential()):
            curve, accepted = new, accepted + 1
    return curve, accepted


@kernel
def _rolled(curve: np.ndarray, start: int) -> np.ndarray:
    return np.concatenate((curve[start:], curve[:start]))


@kernel
def _profile(span: int, bumps: int) -> np.ndarray:
    """One bump along the curve. Several overlap by half."""
    profile = np.empty(min(span, 2 * span // bumps))
    for j in range(len(profile)):
        profile[j] = math.sin(math.pi * j / len(profile)) ** 2
    return profile


@inlined
def _place(bump: int, j: int, span: int, bumps: int) -> int:
    """Where on the curve point `j` of a bump lies."""
    return (bump * span // bumps + j) % span


@inlined
def _confined(point: complex, proposal: Proposal) -> complex:
    return complex(min(max(point.real, 0.5), proposal.rows - 1.5), min(max(point.imag, 0.5), proposal.columns - 1.5))


@kernel
def _means(
    terms: Terms, state: State, curve: np.ndarray, proposal: Proposal, profile: np.ndarray, bumps: int
) -> np.ndarray:
    """Each bump's mean height: a Langevin drift, held within the spread."""
    means, span = np.empty(bumps), len(profile) if proposal.is_local else len(curve)
    for bump in range(bumps):
        force = 0.0
        for j in range(len(profile)):
            i = _place(bump, j, span, bumps)
            # Inflation by the mean curvature keeps the smoothing from shrinking the shape.
            speed = proposal.smoothing * (2 * math.pi / len(curve) - turn(curve, i))
            x = Index(round(curve[i].real) * proposal.columns + round(curve[i].imag))
            if state.labels[x] != OUTSIDE:
                gain = data_cost(terms, state.costs, x, BACKGROUND) - data_cost(terms, state.costs, x, SHAPE)
                speed += proposal.bias * gain
            force += profile[j] * speed
        means[bump] = proposal.spread * min(max(proposal.spread * force / 2, -1.0), 1.0)
    return means


@inlined
def _log_ratio(
    curve: np.ndarray,
    moved: np.ndarray,
    heights: np.ndarray,
    means: np.ndarray,
    reverse_means: np.ndarray,
    span: int,
    profile: np.ndarray,
    spread: float,
) -> float:
    """The log density of the heights that lead back along the new normals, less that of these."""
    misfit = 0.0
    for bump in range(len(heights)):
        stretch = weight = 0.0
        for j in range(len(profile)):
            i = _place(bump, j, span, len(heights))
            cosine = (normal(curve, i) * normal(moved, i).conjugate()).real
            if not cosine > _LEAST_COSINE:
                return -math.inf
            stretch, weight = stretch + profile[j] / cosine, weight + profile[j]
        misfit += (heights[bump] * stretch / weight + reverse_means[bump]) ** 2 - (heights[bump] - means[bump]) ** 2
    return -misfit / (2 * spread**2)
