"""The step of Chen and Radke: raise or lower a signed distance phi around one point of its zero level.

A bump is spread along the zero level, and each pixel takes the value at its nearest point there, which extends the bump
along the normals. That leaves phi a distance only to first order, so it is measured anew around the bump. The reverse
step is taken to be the opposite bump on the new zero level, which is only nearly true. So the draws are not exact.
"""

import math

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE, Index, State, Terms
from stochseg.mcmc.moves.baselines.bumps import Proposal, bump_profile, mean_height, random_reach
from stochseg.mcmc.moves.baselines.curve import SHAPE, corners, flip_all, respaced

BAND = 6  # in pixels, where phi levels off. A bump must stay a pixel lower
_OFF_IMAGE = -0.5  # phi beyond the border and the mask, which the shape cannot enter


@kernel
def move_level_set(
    terms: Terms, state: State, phi: np.ndarray, proposal: Proposal, count: int, rng: np.random.Generator
) -> int:
    """Take `count` steps on the flat `phi`, which is positive in the shape. Returns how many were accepted."""
    accepted, curve = 0, respaced(zero_level(phi, proposal.columns))
    for _ in range(count):
        reach, start = random_reach(curve, rng.random()), int(rng.random() * len(curve))
        profile, noise = bump_profile(2 * reach), proposal.spread * rng.standard_normal()
        height = mean_height(terms, state, curve, proposal, profile, start) + noise
        if abs(height) > BAND - 1:
            continue
        arc = _stretch_of(curve, start, 2 * reach)
        pixels, places, _ = nearest_on(arc, arc, BAND, proposal)
        earlier, turned = np.empty(len(pixels)), []
        for i, x in enumerate(pixels):
            earlier[i] = phi[x]
            # A pixel that is nearer to another part of the zero level stays as it is.
            if state.labels[x] != OUTSIDE and abs(_centre(x, proposal) - arc[round(places[i])]) < abs(phi[x]) + 1:
                phi[x] += height * math.sin(math.pi * places[i] / len(profile)) ** 2
                if (phi[x] > 0) != (state.labels[x] == SHAPE):
                    turned.append(Index(x))
        level = zero_level(phi, proposal.columns)
        if len(level):
            new = respaced(level)
            middle = _nearest_point(new, arc[reach])
            misfit = (height + mean_height(terms, state, new, proposal, profile, middle - reach)) ** 2 - noise**2
            # The reverse step must pick the same point on a curve of another length.
            log_ratio = math.log(len(curve) / len(new)) - misfit / (2 * proposal.spread**2)
            if flip_all(terms, state, turned, log_ratio + rng.standard_exponential()):
                redistance(state.labels, phi, level, arc, proposal)
                curve, accepted = new, accepted + 1
                continue
        for i, x in enumerate(pixels):
            phi[x] = earlier[i]
    return accepted


@kernel
def zero_level(phi: np.ndarray, columns: int) -> np.ndarray:
    """The outline of the first 8-connected piece where phi is positive, through its zeros between pixels."""
    first = 0
    while first < len(phi) and phi[first] <= 0:
        first += 1
    points: list[complex] = []
    x, side = first, 0
    steps, directions = (-columns, -1, columns, 1), (-1 + 0j, -1j, 1 + 0j, 1j)  # up, left, down and right
    while first < len(phi) and not (len(points) and x == first and side == 0):
        share = phi[x] / (phi[x] - phi[x + steps[side]])
        points.append(complex(x // columns, x % columns) + share * directions[side])
        ahead = x + steps[(side + 1) % 4]
        if phi[ahead + steps[side]] > 0:
            x, side = ahead + steps[side], (side + 3) % 4
        elif phi[ahead] > 0:
            x = ahead
        else:
            side = (side + 1) % 4
    return np.array(points)


@kernel
def redistance(labels: np.ndarray, phi: np.ndarray, level: np.ndarray, around: np.ndarray, proposal: Proposal) -> None:
    """Make phi the signed distance to the closed curve `level`, in a box around some points."""
    pixels, _, squares = nearest_on(_stretch_of(level, 0, len(level)), around, 2 * BAND, proposal)
    for i, x in enumerate(pixels):
        distance = max(math.sqrt(squares[i]), 1e-3)
        phi[x] = _OFF_IMAGE if labels[x] == OUTSIDE else distance if labels[x] == SHAPE else -distance


@kernel
def nearest_on(
    line: np.ndarray, around: np.ndarray, margin: int, proposal: Proposal
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels of a box around some points, their nearest places on a line, and squared distances within `BAND`."""
    low, high = corners(around)
    top, bottom = _span(low.real, high.real, margin, 0, proposal.rows)
    left, right = _span(low.imag, high.imag, margin, 0, proposal.columns)
    size = (bottom - top) * (right - left)
    pixels, places, squares = np.empty(size, np.int64), np.zeros(size), np.full(size, float(BAND**2))
    for i in range(size):
        pixels[i] = (top + i // (right - left)) * proposal.columns + left + i % (right - left)
    for k in range(len(line) - 1):
        chord = line[k + 1] - line[k]
        scale = 1 / (chord.real**2 + chord.imag**2 + 1e-12)
        first_row, last_row = _span(line[k].real, line[k].real, BAND, top, bottom)
        first_column, last_column = _span(line[k].imag, line[k].imag, BAND, left, right)
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                gap, at = complex(row, column) - line[k], Index((row - top) * (right - left) + column - left)
                along = min(max((gap.real * chord.real + gap.imag * chord.imag) * scale, 0.0), 1.0)
                square = (gap.real - along * chord.real) ** 2 + (gap.imag - along * chord.imag) ** 2
                if square < squares[at]:
                    squares[at], places[at] = square, k + along
    return pixels, places, squares


@kernel
def _stretch_of(curve: np.ndarray, start: int, segments: int) -> np.ndarray:
    points = np.empty(segments + 1, np.complex128)
    for j in range(len(points)):
        points[j] = curve[(start + j) % len(curve)]
    return points


@inlined
def _nearest_point(curve: np.ndarray, point: complex) -> int:
    best, least = 0, math.inf
    for i in range(len(curve)):
        square = (curve[i].real - point.real) ** 2 + (curve[i].imag - point.imag) ** 2
        if square < least:
            best, least = i, square
    return best


@inlined
def _span(low: float, high: float, margin: int, first: int, end: int) -> tuple[int, int]:
    return max(math.floor(low) - margin, first), min(math.ceil(high) + margin + 1, end)


@inlined
def _centre(x: int, proposal: Proposal) -> complex:
    return complex(x // proposal.columns, x % proposal.columns)
