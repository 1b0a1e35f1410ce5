"""The local form of blur: a running field that each flip updates within the blur's reach."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64


class Footprint(NamedTuple):
    """Always with three axes; an image has a first one of length 1."""

    stamp: np.ndarray  # float32: what a unit rise in one pixel's mean takes from the pull around it
    box: tuple[int, ...]  # the lattice's padded shape
    means: np.ndarray  # float32, by label
    weight: float
    own: float  # half the middle of `stamp`
    missing: int  # the code of pixels that take no part


@inlined
def blur_change(
    footprint: Footprint | None, pull: np.ndarray, x: np.uint64, code: int, old: int, new: np.uint8
) -> float:
    if footprint is not None:
        step = (footprint.means[new] - footprint.means[old]) * float32(code != footprint.missing)
        return footprint.weight * step * (step * footprint.own - pull[x])
    return float32(0)


@inlined
def update_pull(
    footprint: Footprint | None, pull: np.ndarray, x: np.uint64, code: int, old: int, new: np.uint8
) -> None:
    if footprint is not None:
        step, stamp = (
            (footprint.means[new] - footprint.means[old]) * float32(code != footprint.missing),
            footprint.stamp,
        )
        slices, rows, columns = footprint.box
        line = int64(x) // columns
        top, row, left = (
            line // rows - len(stamp) // 2,
            line % rows - stamp.shape[1] // 2,
            int64(x) % columns - stamp.shape[2] // 2,
        )
        first = max(-left, 0)
        width = np.uint64(min(stamp.shape[2], columns - left) - first)
        for i in range(max(-top, 0), min(len(stamp), slices - top)):
            for j in range(max(-row, 0), min(stamp.shape[1], rows - row)):
                start = np.uint64(((top + i) * rows + row + j) * columns + left + first)
                for k in range(width):
                    pull[start + k] -= step * stamp[np.uint64(i), np.uint64(j), np.uint64(first) + k]
