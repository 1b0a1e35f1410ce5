"""A landscape's hills, and the landscape of depths below a region's boundary."""

import numpy as np

from stochseg.core.jit import int64, kernel
from stochseg.energy.flips import Index
from stochseg.energy.lattice import Lattice
from stochseg.measure.components import root


def hills(lattice: Lattice, pixels: np.ndarray, heights: np.ndarray, least_pixels: int) -> np.ndarray:
    """Number the hills on these flat pixels from 0 up, in the order of their first pixels.

    A hill stands apart from a higher one if it rises at least 1 above the pass between them, and holds `least_pixels`.
    """
    order = np.argsort(-heights, kind="stable")
    ranks = np.full(lattice.size, len(pixels), np.int32)
    ranks[pixels[order]] = np.arange(len(pixels), dtype=np.int32)
    tops = np.empty(len(pixels), np.int32)
    _descend(pixels[order], heights[order], ranks, lattice.offsets, least_pixels, tops, np.zeros_like(tops))
    tops = tops[ranks[pixels]]
    firsts = np.full(len(pixels), len(pixels), np.int32)
    np.minimum.at(firsts, tops, np.arange(len(pixels), dtype=np.int32))
    return (np.cumsum(firsts[tops] == np.arange(len(pixels)), dtype=np.int32) - 1)[firsts[tops]]


def depths(within: np.ndarray, sides: tuple[float, ...]) -> np.ndarray:
    """Each pixel's distance to the nearest that is not `within`, in 4 bytes a pixel where SciPy's takes over 30."""
    squares = within * np.float32(np.sum(np.multiply(within.shape, sides) ** 2))
    for axis, side in enumerate(sides):
        _lower_to_parabolas(squares.reshape(int(np.prod(within.shape[:axis])), within.shape[axis], -1), side**2)
    return np.sqrt(squares, out=squares)


@kernel
def _descend(
    pixels: np.ndarray,
    heights: np.ndarray,
    ranks: np.ndarray,
    offsets: np.ndarray,
    least_pixels: int,
    tops: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """From the highest pixel down, each joins its highest neighbour. `tops` gets the rank of each one's summit."""
    for rank in range(len(pixels)):
        highest = rank
        for offset in offsets:
            highest = min(highest, ranks[Index(pixels[rank] + offset)])
        tops[rank] = highest
        own = root(tops, rank)
        for offset in offsets:
            near = ranks[Index(pixels[rank] + offset)]
            if near >= rank or tops[Index(near)] == own:
                continue
            other = root(tops, int64(near))
            upper, lower = min(own, other), max(own, other)
            is_slight = heights[lower] - heights[rank] < 1 or min(sizes[lower], sizes[upper]) < least_pixels
            if other != own and is_slight:
                tops[lower], own = upper, upper
                sizes[upper] += sizes[lower]
        sizes[own] += 1
    for rank in range(len(pixels)):
        tops[rank] = tops[tops[rank]]


@kernel
def _lower_to_parabolas(squares: np.ndarray, step: float) -> None:
    """Along the middle axis, f(i) becomes the least of f(j) + step (i - j)², by the parabolas' lower envelope."""
    length = squares.shape[1]
    apexes, lifted, begins = np.empty(length, np.int64), np.empty(length), np.empty(length)
    for a in range(squares.shape[0]):
        for b in range(squares.shape[2]):
            last = -1
            for j in range(length):
                lift, begin = squares[a, j, b] + step * j * j, -1.0
                while last >= 0:
                    begin = (lift - lifted[last]) / (2 * step * (j - apexes[last]))
                    if begin > begins[last]:
                        break
                    last, begin = last - 1, -1.0
                last += 1
                apexes[last], lifted[last], begins[last] = j, lift, begin
            for i in range(length - 1, -1, -1):
                while begins[last] > i:
                    last -= 1
                squares[a, i, b] = max(lifted[last] + step * i * (i - 2 * apexes[last]), 0.0)
