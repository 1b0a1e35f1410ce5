"""A binary min-heap of pixels on plain arrays, so that a kernel can stop and be resumed."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined
from stochseg.levelset.grid import Indices, Values


class Heap(NamedTuple):
    """Entries start at place 1, so the children of `place` are `2 * place` and the next. The caller keeps the size."""

    keys: Values
    pixels: Indices


def with_capacity(heap: Heap | None, size: int, capacity: int) -> Heap:
    """A heap that holds the `size` entries of `heap` and has room for `capacity`."""
    if heap is not None and heap.keys.size > capacity:
        return heap
    larger = Heap(np.empty(2 * capacity + 1), np.empty(2 * capacity + 1, np.intp))
    if heap is not None:
        larger.keys[: size + 1], larger.pixels[: size + 1] = heap.keys[: size + 1], heap.pixels[: size + 1]
    return larger


@inlined
def push(heap: Heap, size: int, key: float, pixel: int) -> None:
    """Add an entry to a heap of `size` entries."""
    keys, pixels = heap
    place = size + 1
    while place > 1 and keys[np.uintp(place >> 1)] > key:
        keys[np.uintp(place)], pixels[np.uintp(place)] = keys[np.uintp(place >> 1)], pixels[np.uintp(place >> 1)]
        place >>= 1
    keys[np.uintp(place)], pixels[np.uintp(place)] = key, pixel


@inlined
def drop_least(heap: Heap, size: int) -> None:
    """Remove the entry at place 1 from a heap of `size` entries."""
    keys, pixels = heap
    # Sinking the hole to a leaf needs no unpredictable branch, and the last entry seldom rises far from there.
    place = 1
    while 2 * place < size:
        child = 2 * place
        child += keys[np.uintp(child + 1)] < keys[np.uintp(child)]
        keys[np.uintp(place)], pixels[np.uintp(place)] = keys[np.uintp(child)], pixels[np.uintp(child)]
        place = child
    push(heap, place - 1, keys[size], pixels[size])
