"""Lay windows along an outline, one for each column of pixels that it crosses."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE

WINDOW = 15  # pixels across the outline, which makes 16 heights: a whole number of SIMD vectors
STEEPEST = 2  # rise from one column to the next
MIDDLE = WINDOW // 2
_SERVED = 2  # an outline this close to a window's middle needs no other window
_PATIENCE = 8  # columns that a strip goes on for without a new face; with less overlap, the joints mix slowly
_RIM_PATIENCE = 24  # the same beside the border, along which an outline comes and goes cheaply
_FEWEST_FACES = 3
_CELL = 16  # the side of the squares by which strips are kept apart
_APART = 1  # as far as a flip reads and writes


class StripLayout(NamedTuple):
    """Strip s has the columns from `starts[s]` to `starts[s + 1]`, with `labels[s, 0]` below `labels[s, 1]`."""

    starts: np.ndarray
    labels: np.ndarray
    columns: np.ndarray  # rows of: the window's first pixel, its height, and the range of it that is inside
    axes: np.ndarray  # of each strip: the one that its windows lie along
    strides: np.ndarray  # by axis


PIXEL, LEVEL, FIRST, STOP = range(4)


def lay_out(versions: list[np.ndarray], strides: np.ndarray) -> StripLayout:
    """Strips for the outlines in any of the flat label arrays."""
    parts, (served, is_face) = [], np.zeros((2, len(versions[0])), bool)
    for axis, (across, along) in enumerate(permutations(strides.tolist())):
        for labels in versions:
            differs = np.not_equal(labels[:-across], labels[across:], out=is_face[:-across])
            faces = np.flatnonzero(differs)
            faces = faces[~served[faces]]
            lengths, pairs, columns = _link_faces(labels, faces, across, along, served)
            parts.append((lengths, pairs, columns, np.full(len(lengths), axis)))
    lengths, pairs, columns, axes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return StripLayout(np.concatenate([[0], np.cumsum(lengths)]), pairs, columns, axes, strides)


def rounds_of(layout: StripLayout, size: int) -> tuple[np.ndarray, list[int]]:
    """The strips' numbers, and the edges that cut those into sets of strips that are out of each other's reach."""
    width = layout.strides[0]
    rounds = _first_free_rounds(layout, np.zeros((size // width // _CELL + 1, width // _CELL + 1), np.int64))
    return np.argsort(rounds, kind="stable"), [0, *np.cumsum(np.bincount(rounds)).tolist()]


@kernel
def _first_free_rounds(layout: StripLayout, taken: np.ndarray) -> np.ndarray:
    """`taken` has a bit for each round in which a square is used. A strip that finds none free gets its own."""
    rounds = np.zeros(len(layout.labels), np.int64)
    for strip in range(len(rounds)):
        height, length = (WINDOW, 1) if layout.axes[strip] == 0 else (1, WINDOW)
        used = 0
        for claim in range(2):
            for c in range(layout.starts[strip], layout.starts[strip + 1]):
                y, x = divmod(layout.columns[c, PIXEL] + MIDDLE * layout.strides[layout.axes[strip]], layout.strides[0])
                for i in range(
                    max(y - height // 2 - _APART, 0) // _CELL, min((y + height // 2 + _APART) // _CELL + 1, len(taken))
                ):
                    for j in range(
                        max(x - length // 2 - _APART, 0) // _CELL,
                        min((x + length // 2 + _APART) // _CELL + 1, taken.shape[1]),
                    ):
                        taken[i, j] |= claim * (~used & (used + 1))
                        used |= taken[i, j] * (1 - claim)
        rounds[strip] = trailing_zeros(~used) if ~used else 64 + strip
    return rounds


@kernel
def _link_faces(
    labels: np.ndarray, faces: np.ndarray, across: int, along: int, served: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A face is a pixel that differs from the next one across. Returns the strips' lengths, labels and columns."""
    lengths, pairs = np.empty(len(faces), np.int64), np.empty((len(faces), 2), np.uint8)
    longest = len(labels) // along if along > across else across  # a strip spans the image at most
    columns = np.empty((len(faces) + longest, 4), np.int64)
    strips = used = 0
    for seed in faces:
        low, high = labels[seed], labels[seed + across]
        if low == OUTSIDE or high == OUTSIDE or not _is_new(labels, seed, across, along, served):
            continue
        if used + longest > len(columns):
            full, columns = columns, np.empty((2 * len(columns), 4), np.int64)
            for i in range(used):
                for j in range(4):
                    columns[i, j] = full[i, j]
        start, found = used, 0
        for step in (-along, along):
            x, level, idle = seed - (step if step < 0 else 0), 0, 0
            while labels[x + step] != OUTSIDE:
                rise = _rise_to_face(labels, x + step, across, low, high)
                is_face = rise <= STEEPEST
                x, level = x + step + rise * is_face * across, level + rise * is_face
                first, stop = _inside_range(labels, x, across)
                idle += 1
                if is_face and _is_new(labels, x, across, along, served):
                    idle, found = 0, found + 1
                    for i in range(max(first - MIDDLE, -_SERVED), min(stop - MIDDLE, _SERVED + 1)):
                        served[x + i * across] = True
                if idle > (_PATIENCE if stop - first == WINDOW else _RIM_PATIENCE):
                    break
                columns[used, PIXEL], columns[used, LEVEL] = x - MIDDLE * across, level
                columns[used, FIRST], columns[used, STOP] = first, stop
                used += 1
            for i in range((used - start) // 2 if step < 0 else 0):
                for j in range(4):
                    columns[start + i, j], columns[used - 1 - i, j] = columns[used - 1 - i, j], columns[start + i, j]
        if found < _FEWEST_FACES:
            used = start
        else:
            lengths[strips], pairs[strips, 0], pairs[strips, 1] = used - start, low, high
            strips += 1
    return lengths[:strips], pairs[:strips], columns[:used]


@inlined
def _rise_to_face(labels: np.ndarray, x: int, across: int, low: int, high: int) -> int:
    """From `x` to the nearest face between these labels in its column, or more than is allowed."""
    for distance in range(STEEPEST + 1):
        for rise in (distance, -distance):
            y = x + rise * across
            if 0 <= y < len(labels) - across and labels[y] == low and labels[y + across] == high:
                return rise
    return STEEPEST + 1


@inlined
def _is_new(labels: np.ndarray, x: int, across: int, along: int, served: np.ndarray) -> bool:
    """Whether a face lacks a window, and its outline runs no less along than across."""
    if served[x]:
        return False
    steps_across = steps_along = 0
    for i in range(-2, 4):
        for j in range(-3, 4):
            y = x + i * across + j * along
            if 0 <= y < len(labels) - across - along:
                steps_across += (labels[y] == labels[x]) & (labels[y + across] == labels[x + across])
                steps_along += (
                    (labels[y] != labels[y + along]) & (labels[y] != OUTSIDE) & (labels[y + along] != OUTSIDE)
                )
    return steps_across >= steps_along


@inlined
def _inside_range(labels: np.ndarray, x: int, across: int) -> tuple[int, int]:
    """The part of the window around `x` that the mask and the border leave."""
    first = stop = MIDDLE
    while first > 0 and labels[x + (first - 1 - MIDDLE) * across] != OUTSIDE:
        first -= 1
    while stop < WINDOW and labels[x + (stop - MIDDLE) * across] != OUTSIDE:
        stop += 1
    return first, stop
