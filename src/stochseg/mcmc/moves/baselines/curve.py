"""A closed curve as complex points, row + i · column in the padded lattice, with the inside on its left."""

import cmath
import math

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE, Index, State, Terms, apply_flip, may_flip

BACKGROUND, SHAPE = np.uint8(1), np.uint8(2)


def outlines(inside: np.ndarray) -> list[np.ndarray]:
    """A curve for each 8-connected piece, and one for each hole, of a shape that stays off the array's border."""
    from skimage.measure import find_contours

    found = find_contours(inside, 0.5, fully_connected="high", positive_orientation="high")
    return [points[:-1] @ np.array([1, 1j]) for points in found]


@inlined
def normal(curve: np.ndarray, i: int) -> complex:
    """The outward unit normal, from a chord long enough to see past the pixels' steps."""
    chord = curve[(i + 2) % len(curve)] - curve[i - 2]
    return -1j * chord / (_length(chord) + 1e-12)


@inlined
def turn(curve: np.ndarray, i: int) -> float:
    """The angle by which the curve turns inwards at a point."""
    return cmath.phase((curve[(i + 1) % len(curve)] - curve[i]) * (curve[i] - curve[i - 1]).conjugate())


@inlined
def _length(chord: complex) -> float:
    return math.sqrt(chord.real**2 + chord.imag**2)


@inlined
def corners(points: np.ndarray) -> tuple[complex, complex]:
    """Of the box around some points."""
    low = high = points[0]
    for point in points:
        low = complex(min(low.real, point.real), min(low.imag, point.imag))
        high = complex(max(high.real, point.real), max(high.imag, point.imag))
    return low, high


@kernel
def respaced(curve: np.ndarray) -> np.ndarray:
    """The curve cut anew into equal segments, about a pixel long."""
    arc = np.zeros(len(curve) + 1)
    for i in range(len(curve)):
        arc[i + 1] = arc[i] + _length(curve[(i + 1) % len(curve)] - curve[i])
    result, i = np.empty(max(round(arc[-1]), 4), np.complex128), 0
    for k in range(len(result)):
        place = k * arc[-1] / len(result)
        while i + 1 < len(curve) and arc[i + 1] <= place:
            i += 1
        result[k] = curve[i] + (curve[(i + 1) % len(curve)] - curve[i]) * (place - arc[i]) / (arc[i + 1] - arc[i])
    return result


@kernel
def swept_pixels(state: State, curve: np.ndarray, near: np.ndarray, width: int) -> list[Index]:
    """The pixels whose label the curve contradicts, within the box around the points `near`."""
    low, high = corners(near)
    row, column = math.ceil(low.real), math.ceil(low.imag)
    rows, columns = int(high.real) + 1 - row, int(high.imag) + 1 - column
    crossings = np.zeros((rows, columns + 1), np.int8)
    for i in range(len(curve)):
        a, b = curve[i - 1], curve[i]
        for y in range(max(math.ceil(min(a.real, b.real)), row), min(math.ceil(max(a.real, b.real)), row + rows)):
            x = math.ceil(a.imag + (y - a.real) * (b.imag - a.imag) / (b.real - a.real))
            crossings[y - row, min(max(x - column, 0), columns)] += 1 if b.real > a.real else -1
    pixels = []
    for y in range(rows):
        winding = 0
        for x in range(columns):
            winding += crossings[Index(y), Index(x)]
            pixel = Index((row + y) * width + column + x)
            if state.labels[pixel] != OUTSIDE and (winding > 0) != (state.labels[pixel] == SHAPE):
                pixels.append(pixel)
    return pixels


@kernel
def flip_all(terms: Terms, state: State, pixels: list[Index], allowance: float) -> bool:
    """Flip these pixels, if some order of them is allowed and the energy rises by less than `allowance`."""
    done, before, rise = 0, -1, 0.0
    while before < done < len(pixels):
        before = done
        for i in range(done, len(pixels)):
            x = pixels[i]
            if may_flip(terms, state, x, _other(state, x)):
                rise += apply_flip(terms, state, x, _other(state, x))
                pixels[done], pixels[i] = x, pixels[done]
                done += 1
    if done == len(pixels) and rise < allowance:
        return True
    for i in range(done):
        apply_flip(terms, state, pixels[i], _other(state, pixels[i]))
    return False


@inlined
def _other(state: State, x: Index) -> np.uint8:
    return np.uint8(BACKGROUND + SHAPE - state.labels[x])
