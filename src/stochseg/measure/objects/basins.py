"""The watershed of one block: its basins are the smallest parts that objects are made of."""

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.flips import Index
from stochseg.measure.objects.graph import ball_radius, ball_size, best_by, sum_by
from stochseg.measure.objects.view import Landscape, RegionBlock

FRINGE = 0.02  # the least probability in a basin; a Gaussian outline leaves 0.007 of its sd beyond it
FAINTEST = 0.2  # by which an unlikely object's probability must stand out; the specks of noise seldom reach it
_SLIGHTEST = 0.01  # the share by which a peak of depth times brightness must pass its saddle, to be a candidate
_NOISE = 0.3  # what that share grows by, for each unit of noise in the brightness
_WEAKEST = 0.05  # the same for a peak of the probability, in a region that is not cut
_DIMMEST = 0.2  # the least brightness that is told apart, in units of the contrast
_BLUR = 0.7  # pixels, of the brightness; nuclei are counted worse with 0.5 and with 1
# By how much an outline may be longer than its ellipse's, and still be that of one object or of a round hole in one.
_SMOOTH = 1.12
_LEAST_HOLE = 2.5  # the radius, in pixels, from which a hole's shape shows


def landscape(view: RegionBlock, *, for_cuts: bool) -> Landscape:
    """Probable pixels lie above all others. For cuts, they rise further with their depth and their brightness."""
    from scipy.ndimage import gaussian_filter

    lattice, probability, depth = view.lattice, view.probability, np.zeros(view.lattice.size, np.float32)
    brightness = np.broadcast_to(np.float32(1), lattice.size)
    if for_cuts:
        holes = _speckles(view, probability > 0.5)
        probability, brightness = probability.copy(), view.brightness(fades=True)
        probability[holes] = brightness[holes] = 1
        gaussian_filter(lattice.boxed(brightness), _BLUR / view.sides, output=lattice.boxed(brightness))
        boxed = depths(np.ascontiguousarray(lattice.boxed((probability > 0.5) | ~view.inside)), tuple(view.sides))
        gaussian_filter(np.minimum(boxed, view.reach, out=boxed), 1 / view.sides, output=lattice.boxed(depth))
    heights, probable = probability / np.float32(FAINTEST), np.flatnonzero(probability > 0.5)
    if for_cuts:
        noise = view.contrast.noise_level * view.contrast.fading if view.contrast else 0
        light = np.log(brightness[probable].clip(_DIMMEST) / _DIMMEST)
        rise = (np.log1p(depth[probable]) + light) / (_SLIGHTEST + _NOISE * noise)
    else:  # a draw may break an object where it is less certain
        rise = probability[probable] / _WEAKEST
    heights[probable] = 1 + 1 / FAINTEST + rise
    return Landscape(heights, depth, brightness, probability, np.zeros(0, int))


def basins(view: RegionBlock, heights: np.ndarray) -> tuple[np.ndarray, int]:
    """Flat numbers from 1 up for the pixels of the core, by the peak that the steepest way up leads to; and how many.

    scikit-image's watershed floods from a heap, which takes longer than all the rest of a table of objects.
    """
    pixels = np.flatnonzero((heights >= np.float32(FRINGE / FAINTEST)) & view.in_core)
    numbers = np.full(view.lattice.size, -1, np.int32)
    numbers[pixels] = np.arange(len(pixels), dtype=np.int32)
    steps = view.lattice.stencil.steps * view.sides
    ways = _ascents(pixels, numbers, heights, view.lattice.offsets, 1 / np.linalg.norm(steps, axis=1))
    is_peak = ways == np.arange(len(pixels))
    numbers += 1
    numbers[pixels] = np.cumsum(is_peak, dtype=np.int32)[ways]
    return numbers, int(is_peak.sum())


def holes_of(view: RegionBlock, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat pixels that the members enclose, and for each the number of its hole, from 0 up."""
    from scipy.ndimage import label

    numbers = label(~members[: np.prod(view.lattice.padded)].reshape(view.lattice.padded))[0].ravel()
    pixels = np.flatnonzero(numbers > 1)  # the first is the one that holds the lattice's rim
    pixels = pixels[view.inside[pixels]]
    return pixels, numbers[pixels] - 2


def _speckles(view: RegionBlock, members: np.ndarray) -> np.ndarray:
    """Nucleoli and speckles are filled, and the gaps between objects stay: those have corners, as their clump has."""
    from scipy.ndimage import label

    pixels, holes = holes_of(view, members)
    if not len(pixels):
        return pixels
    numbers = np.zeros(view.lattice.size, np.int32)
    label(view.lattice.boxed(members), np.ones((3,) * len(view.sides)), view.lattice.boxed(numbers))
    # A hole's first pixel follows one of the clump around it. A hole that has another clump inside is left alone.
    before, count = numbers[pixels - 1], holes.max() + 1
    clumps = before[best_by(holes, -pixels, count)][holes]
    is_empty = sum_by(holes, (before > 0) & (before != clumps), count)[holes] == 0
    pixels, holes, clumps = (each[is_empty & (clumps > 0)] for each in (pixels, holes, clumps))
    if not len(pixels):
        return pixels
    numbers[pixels] = clumps
    filled = numbers > 0
    in_clumps = np.flatnonzero(np.isin(numbers, numbers[pixels], kind="table"))
    is_lone = _roughness(view, in_clumps, numbers[in_clumps], filled) < _SMOOTH
    is_large = ball_radius(np.bincount(holes) * view.sides.prod(), len(view.sides)) >= _LEAST_HOLE
    is_round = is_large & (_roughness(view, pixels, holes, ~members) < _SMOOTH)
    return pixels[is_lone[numbers[pixels]] | is_round[holes]]


def _roughness(view: RegionBlock, pixels: np.ndarray, pieces: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each piece's boundary over that of the ellipse with its size and proportions, by Thomsen's formula."""
    count, ndim = pieces.max() + 1, len(view.sides)
    parts = view.parts(pixels, pieces, count, np.ones(len(pixels)))
    axes = parts.semi_axes(view.sides)
    stretch = np.mean((axes.prod(1, keepdims=True) ** (1 / ndim) / axes) ** 1.6, 1) ** (1 / 1.6)
    radius = ball_radius(parts.mass.clip(1) * view.sides.prod(), ndim)
    return sum_by(pieces, view.faces(pixels, ~members), count) / (stretch * ndim * ball_size(radius, ndim) / radius)


def depths(within: np.ndarray, sides: tuple[float, ...]) -> np.ndarray:
    """Each pixel's distance to the nearest that is not `within`, in 4 bytes a pixel where SciPy's takes over 30."""
    squares = within * np.float32(np.sum(np.multiply(within.shape, sides) ** 2))
    for axis, side in enumerate(sides):
        _lower_to_parabolas(squares.reshape(int(np.prod(within.shape[:axis])), within.shape[axis], -1), side**2)
    return np.sqrt(squares, out=squares)


@kernel
def _ascents(
    pixels: np.ndarray, places: np.ndarray, heights: np.ndarray, offsets: np.ndarray, nearness: np.ndarray
) -> np.ndarray:
    """For each of the pixels, the place among them of its peak. On level ground the way leads to earlier pixels."""
    ways = np.empty(len(pixels), np.int32)
    for place in range(len(pixels)):
        x, steepest, ways[place] = pixels[place], -1.0, place
        for step in range(len(offsets)):
            y = Index(x + offsets[step])
            slope = (heights[y] - heights[Index(x)]) * nearness[step]
            if places[y] >= 0 and slope > steepest and (slope > 0 or (slope == 0 and offsets[step] < 0)):
                steepest, ways[place] = slope, places[y]
    for place in range(len(pixels)):
        peak = ways[place]
        while ways[Index(peak)] != peak:
            peak = ways[Index(peak)]
        on_the_way = place
        while on_the_way != peak:
            ways[Index(on_the_way)], on_the_way = peak, ways[Index(on_the_way)]
    return ways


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
