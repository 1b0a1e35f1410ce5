"""Second-order fast marching (Sethian, 1999), outwards from the rim. The pixels that it reaches are the narrow band."""

import math

import numpy as np
from numpy.typing import NDArray

from stochseg.core.jit import inlined, kernel
from stochseg.levelset.grid import PIXELS_PER_CALL, Grid, Indices, Values, at, chunks, offset
from stochseg.levelset.heap import Heap, drop_least, push, with_capacity

Flags = NDArray[np.bool_]


def march(grid: Grid, phi: Values, known: Flags, rim: Indices, width: float) -> Indices:
    """Extend the distances on `rim` as far as `width`, and return the pixels that then hold one, in rising order.

    Off the rim `phi` must be `width` or `-width`. `known` is work space: all False, before and after.
    """
    known[rim] = True
    reached, heap, size = [rim], None, 0
    scratch = np.empty((2, len(grid.shape)))
    waiting = [rim[part] for part in chunks(rim.size)]
    # A band holds about six times its rim, so that most marches take a single call.
    batch = min(8 * rim.size, PIXELS_PER_CALL)
    while waiting or size:
        starts = waiting.pop() if waiting else rim[:0]
        settled = np.empty(0 if waiting else batch, np.intp)
        heap = with_capacity(heap, size, size + 2 * len(grid.shape) * (starts.size + settled.size))
        size, count = _march(grid, phi, known, width, heap, size, starts, settled, scratch)
        reached.append(settled[:count])
    band = np.sort(np.concatenate(reached))
    known[band] = False
    return band


@kernel
def _march(
    grid: Grid,
    phi: Values,
    known: Flags,
    width: float,
    heap: Heap,
    size: int,
    starts: Indices,
    settled: Indices,
    scratch: Values,
) -> tuple[int, int]:
    """Spread from `starts`, then settle the nearest pixels until `settled` is full. Returns the two new sizes."""
    started = count = 0
    while started < starts.size or (size > 0 and count < settled.size):
        if started < starts.size:
            pixel = starts[started]
            started += 1
        else:
            key, pixel = heap.keys[1], heap.pixels[1]
            drop_least(heap, size)
            size -= 1
            if known[pixel] or key != abs(phi[pixel]):  # superseded by a later entry
                continue
            known[pixel] = True
            settled[count] = pixel
            count += 1
        for direction in range(2 * len(grid.strides)):
            neighbour = pixel + offset(grid, pixel, direction >> 1, 2 * (direction & 1) - 1)
            if known[neighbour]:
                continue
            sign = 1.0 if phi[neighbour] > 0.0 else -1.0
            distance = min(_eikonal(grid, phi, known, neighbour, sign, scratch), width)
            if distance != abs(phi[neighbour]):
                phi[neighbour] = sign * distance
                if distance < width:
                    push(heap, size, distance, neighbour)
                    size += 1
    return size, count


@inlined
def _eikonal(grid: Grid, phi: Values, known: Flags, pixel: int, sign: float, scratch: Values) -> float:
    """The distance d that solves sum(((d - base) / step)²) = 1 over the axes with a known neighbour below d."""
    distance = math.inf
    for axis in range(len(grid.strides)):
        back, forth = offset(grid, pixel, axis, -1), offset(grid, pixel, axis, 1)
        before = sign * at(phi, pixel + back) if known[np.uintp(pixel + back)] else math.inf
        after = sign * at(phi, pixel + forth) if known[np.uintp(pixel + forth)] else math.inf
        base, step = min(before, after), grid.spacing[axis]
        near = pixel + (back if before < after else forth)
        far = pixel + (offset(grid, pixel, axis, -2) if before < after else offset(grid, pixel, axis, 2))
        if far != near and known[np.uintp(far)] and sign * at(phi, far) <= base < math.inf:
            base, step = (4.0 * base - sign * at(phi, far)) / 3.0, step * (2.0 / 3.0)
        scratch[0, axis], scratch[1, axis] = base, 1.0 / (step * step)
        distance = min(distance, base + step)
    # Each round can only lower d, and so drops any axis that turns out to be downwind.
    for _ in range(len(grid.strides) - 1):
        weights = first = second = 0.0
        highest = -math.inf
        for axis in range(len(grid.strides)):
            gap, weight = scratch[0, axis] - distance, scratch[1, axis]
            if gap < 0.0:
                weights, first, second = weights + weight, first + weight * gap, second + weight * gap * gap
                highest = max(highest, gap)
        change = (first + math.sqrt(max(first * first - weights * (second - 1.0), 0.0))) / weights
        distance += change
        if change >= highest:
            break
    return distance
