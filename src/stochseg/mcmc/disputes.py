"""Patches on which chains lastingly disagree, such as a faint speck that only some of them hold."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import OUTSIDE
from stochseg.energy.lattice import Lattice

_FEWEST_PIXELS = 3  # smaller disputes are settled by single flips
_MARGIN = 1  # layers around the disputed pixels, in which the outline can adjust
_STUCK, _TAKEN = 1, 2


class Disputes(NamedTuple):
    """Patch p has the pixels `pixels[starts[p] : starts[p + 1]]`, which chain c labelled as in `versions[c]`."""

    starts: np.ndarray
    pixels: np.ndarray
    versions: np.ndarray


def find_disputes(lattice: Lattice, labels: list[np.ndarray], steady: list[np.ndarray]) -> Disputes:
    """`steady` holds each chain's labels where they have not changed for a while, and 0 elsewhere."""
    highest, lowest = steady[0].copy(), steady[0] - np.uint8(1)  # 0 wraps round, out of the minimum's way
    differ = np.zeros(lattice.size, bool)
    for held, now in zip(steady[1:], labels[1:], strict=True):
        np.maximum(highest, held, out=highest)
        np.minimum(lowest, held - np.uint8(1), out=lowest)
        differ |= now != labels[0]
    stuck = highest != lowest + np.uint8(1)
    candidates = np.flatnonzero(stuck)
    pixels = np.empty(min(lattice.size, len(candidates) * (2 * _MARGIN + 3) ** len(lattice.sides)), np.int64)
    starts = _gather_patches(candidates, stuck.view(np.uint8), differ, labels[0], lattice.offsets, pixels)
    pixels = pixels[: starts[-1]]
    return Disputes(starts, pixels.astype(np.uint64), np.stack([chain[pixels] for chain in labels]))


@kernel
def _gather_patches(
    candidates: np.ndarray,
    marks: np.ndarray,
    differ: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    pixels: np.ndarray,
) -> np.ndarray:
    """List each connected set of stuck pixels, the differing pixels beside it, and a margin. Returns their starts."""
    starts, patches = np.zeros(len(candidates) + 1, np.int64), 0
    for first in candidates:
        if marks[first] != _STUCK:
            continue
        start = done = starts[patches]
        pixels[start], marks[first], stop = first, _TAKEN, start + 1
        while done < stop:
            for offset in offsets:
                if marks[pixels[done] + offset] == _STUCK:
                    stop = _take(pixels[done] + offset, marks, pixels, stop)
            done += 1
        if stop - start < _FEWEST_PIXELS:
            for i in range(start, stop):
                marks[pixels[i]] = 0
            continue
        for layer in range(1 + _MARGIN):
            for i in range(start, stop):
                for offset in offsets:
                    y = pixels[i] + offset
                    if marks[y] != _TAKEN and labels[y] != OUTSIDE and (layer > 0 or differ[y]):
                        stop = _take(y, marks, pixels, stop)
        patches += 1
        starts[patches] = stop
    return starts[: patches + 1]


@inlined
def _take(x: int, marks: np.ndarray, pixels: np.ndarray, stop: int) -> int:
    marks[x], pixels[stop] = _TAKEN, x
    return stop + 1
