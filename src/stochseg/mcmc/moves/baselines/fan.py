"""The step of Fan et al.: move a whole curve along its normals, by bumps that overlap by half.

The reverse step is taken to be the same bumps on the new curve. Respacing and the change of normals make that only
nearly true, and nothing says how much weight each labelling has among curves. So the draws are not exact.
"""

import math

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import State, Terms
from stochseg.mcmc.moves.baselines.bumps import Proposal, bump_profile, mean_height, random_reach
from stochseg.mcmc.moves.baselines.curve import flip_all, normal, respaced, swept_pixels

_LEAST_COSINE = 0.5  # between old and new normals; beyond it the reverse displacement is a poor guess


@kernel
def move_curve(
    terms: Terms, state: State, curve: np.ndarray, proposal: Proposal, room: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Take `count` steps. Returns the curve, which stays within `room` points, and how many steps were accepted."""
    accepted = 0
    for _ in range(count):
        first = int(rng.random() * len(curve))
        curve = np.concatenate((curve[first:], curve[:first]))
        bumps = len(curve) // random_reach(curve, rng.random())
        profile = bump_profile(2 * len(curve) // bumps)
        heights, moved, misfit = np.empty(bumps), curve.copy(), 0.0
        for bump in range(bumps):
            start, noise = bump * len(curve) // bumps, proposal.spread * rng.standard_normal()
            heights[bump] = mean_height(terms, state, curve, proposal, profile, start) + noise
            misfit -= noise**2
            for j in range(len(profile)):
                i = (start + j) % len(curve)
                moved[i] = _confined(moved[i] + heights[bump] * profile[j] * normal(curve, i), proposal)
        for bump in range(bumps):
            start = bump * len(curve) // bumps
            stretch = _stretch(curve, moved, profile, start)
            if stretch == math.inf:
                break
            misfit += (heights[bump] * stretch + mean_height(terms, state, moved, proposal, profile, start)) ** 2
        else:
            new, allowance = respaced(moved), rng.standard_exponential() - misfit / (2 * proposal.spread**2)
            pixels = swept_pixels(state, new, np.concatenate((curve, moved)), proposal.columns)
            if len(new) <= room and flip_all(terms, state, pixels, allowance):
                curve, accepted = new, accepted + 1
    return curve, accepted


@inlined
def _confined(point: complex, proposal: Proposal) -> complex:
    return complex(min(max(point.real, 0.5), proposal.rows - 1.5), min(max(point.imag, 0.5), proposal.columns - 1.5))


@inlined
def _stretch(curve: np.ndarray, moved: np.ndarray, profile: np.ndarray, start: int) -> float:
    """How much higher the bump that leads back along the new normals must be."""
    stretch = weight = 0.0
    for j in range(len(profile)):
        i = (start + j) % len(curve)
        cosine = (normal(curve, i) * normal(moved, i).conjugate()).real
        if not cosine > _LEAST_COSINE:
            return math.inf
        stretch, weight = stretch + profile[j] / cosine, weight + profile[j]
    return stretch / weight
