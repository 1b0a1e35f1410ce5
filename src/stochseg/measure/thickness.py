"""Local thickness, after Hildebrand and Rüegsegger: the diameter of a region's largest ball that holds a point.

One stray pixel in a draw would halve the ball around it. So a draw is measured as the contour of the probability map
that encloses as many pixels as the draw does, which is smooth.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from stochseg.core.jit import inlined, kernel
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws
from stochseg.measure.blocks import Blocks, Position, Subject, shape_of, within
from stochseg.uncertainty.quantity import POSITIVE, SHARE, Quantity

_LEVELS = np.array([0.97, 0.75, 0.5, 0.25, 0.03])  # of the probability; draws are interpolated between their contours
# Lengths are in shortest pixel sides.
_CLASSES = np.geomspace(0.5, 2**17, 2500)  # the thicknesses that are told apart, 0.5% from each other
_PRECISION = 0.6  # in mean pixel sides: the typical error on discs, balls and slabs at any angle
_DENTS = 0.65  # of the change to the innermost contour; chosen on noisy discs and balls
_RIM = 0.3  # how far a ball is painted beyond its radius, to reach the pixels on a curved outline
_SLACK = 0.1  # by which a ball may jut out of its neighbour's and still be passed over
_MARGINS = {2: (64, 256, 1024), 3: (16, 32, 64)}  # pixels that a block sees beyond its sides, tried in turn

Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from rising thicknesses and their shares of the region


def thickness(subject: Subject, percentile: ArrayLike | None = None) -> Quantity:
    given = np.asarray(50 if percentile is None else percentile)
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not ((given > 0) & (given < 100)).all():
        raise ValueError(f"percentile is {percentile!r}; give a number between 0 and 100, or a list of them")

    def summary(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return values @ shares if percentile is None else values[np.searchsorted(shares.cumsum(), given / 100)]

    return _quantity(subject, summary, subject.scene.unit_to(1), POSITIVE)


def distribution(subject: Subject, bins: ArrayLike | None = None) -> Quantity:
    edges = np.asarray(bins)
    if edges.dtype.kind not in "iuf" or edges.ndim != 1 or len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"bins is {bins!r}; give rising thicknesses that part the classes, such as [0, 2, 4, np.inf]")
    return _quantity(subject, lambda values, shares: np.histogram(values, edges, weights=shares)[0], "", SHARE)


def _quantity(subject: Subject, summary: Summary, unit: str, limits: tuple[float, float]) -> Quantity:
    label, side, found = subject.label, min(subject.scene.lattice.sides), dict[float, np.ndarray]()
    mean_side, variances = float(np.mean(subject.scene.lattice.sides)), list[np.ndarray]()

    def enclosed(blocks: Blocks, position: Position) -> np.ndarray:
        probability = blocks.probability(label, blocks.grid.box(position))
        return np.array([np.count_nonzero(probability > level) for level in _LEVELS])

    def at(blocks: Blocks, level: float, error: float = 0) -> np.ndarray:
        if level not in found:
            found[level] = blocks.summed(partial(_class_sizes, label=label, level=level))
        if not (total := found[level].sum()):
            return summary(_CLASSES, np.ones(len(_CLASSES))) * np.nan
        return summary(_CLASSES * side + error, found[level] / total)

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        blocks = subject.blocks(draws)
        contours, first = np.unique(blocks.summed(enclosed), return_index=True)
        levels = _LEVELS[first[contours > 0]] if contours.any() else _LEVELS[:1]
        places = np.interp(sizes[:, label - 1], contours[-len(levels) :], np.arange(len(levels)))
        weights = (1 - abs(places[:, None] - np.arange(len(levels)))).clip(0)
        used = weights.any(0)
        values = weights[:, used] @ np.array([at(blocks, level) for level in levels[used].tolist()])
        variances.append(values.var(0))
        return values

    def vagueness(draws: Draws) -> np.ndarray:
        """A ball touches the outline where noise has dented it most, so that doubt does not average out."""
        blocks = subject.blocks(draws)
        usual = at(blocks, 0.5)
        by_grid = np.mean([abs(at(blocks, 0.5, sign * _PRECISION * mean_side) - usual) for sign in (1, -1)], 0)
        by_dents = (_DENTS * (usual - at(blocks, float(_LEVELS[0])))) ** 2 - np.max(variances, 0)
        return np.sqrt(np.nan_to_num(by_grid**2) + np.nan_to_num(by_dents).clip(0))

    return Quantity(subject.name, unit, in_each, limits, vagueness=vagueness)


def _class_sizes(blocks: Blocks, position: Position, label: int, level: float) -> np.ndarray:
    """How many of a block's pixels within a contour fall in each class. A region without a boundary has none."""
    grid, whole = blocks.grid, Lattice(blocks.grid.shape, blocks.spacing)
    for margin in _MARGINS[len(whole.axes)]:
        outer = grid.box(position, margin)
        members, shape = blocks.probability(label, outer) > level, [shape_of(outer)[axis] for axis in whole.axes]
        others = (blocks.inside(outer) & ~members).reshape(shape)
        found = local_thickness(members.reshape(shape), others, np.divide(whole.sides, min(whole.sides)))
        core = within(grid.box(position), outer)
        values = found.reshape(members.shape)[core][members[core]]
        if values.max(initial=0) <= margin or members.shape == grid.shape:
            classes = np.log(values[np.isfinite(values)] / _CLASSES[0]) / np.log(_CLASSES[1] / _CLASSES[0])
            return np.bincount(np.rint(classes).astype(int).clip(0, len(_CLASSES) - 1), minlength=len(_CLASSES))
    raise ValueError(
        f"region {blocks.ids[label - 1]} is over {margin} pixels thick in places, more than tiles can measure; "
        "bin the image, or run a crop without output"
    )


def local_thickness(members: np.ndarray, others: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """At each member. Only the `others` bound a ball, so the image's border and the mask's do not."""
    from scipy.ndimage import convolve1d, distance_transform_edt

    if not others.any():
        return np.full(members.shape, np.inf, np.float32)
    around = members.astype(np.float32)
    for axis in range(members.ndim):
        convolve1d(around, [0.25, 0.5, 0.25], axis, around, "nearest")
    nearest = distance_transform_edt(~others, sides, return_distances=False, return_indices=True)
    lead, shape = 3 - members.ndim, (1,) * (3 - members.ndim) + members.shape
    sides, radii = np.append(np.ones(lead), sides), np.zeros(shape, np.float32)
    _measure_radii(members.reshape(shape), nearest.reshape(-1, *shape), around.reshape(shape), sides, radii)
    del nearest
    around[...] = 0
    _paint_balls(radii, sides, around.reshape(shape))
    return around


@kernel
def _measure_radii(
    members: np.ndarray, nearest: np.ndarray, around: np.ndarray, sides: np.ndarray, radii: np.ndarray
) -> None:
    """The distance to the nearest other pixel, less its own depth, which the share of members `around` it shows."""
    for i, j, k in np.ndindex(members.shape):
        if members[i, j, k]:
            a, b, c = nearest[0, i, j, k] if len(nearest) > 2 else 0, nearest[-2, i, j, k], nearest[-1, i, j, k]
            u, v, w = (a - i) * sides[0], (b - j) * sides[1], (c - k) * sides[2]
            distance = math.sqrt(u * u + v * v + w * w)
            side = math.sqrt((u * sides[0]) ** 2 + (v * sides[1]) ** 2 + (w * sides[2]) ** 2) / distance
            depth = 0.5 if around[i, j, k] < 0.5 + 1e-3 else min(max(1 - 2 * around[a, b, c], 0), 0.5)
            radii[i, j, k] = distance - depth * side


@kernel
def _paint_balls(radii: np.ndarray, sides: np.ndarray, diameters: np.ndarray) -> None:
    depth, height, width = radii.shape
    for i, j, k in np.ndindex(radii.shape):
        radius, gain = radii[i, j, k], 0.0
        if radius == 0:
            continue
        is_covered = False
        for a in range(max(i - 1, 0), min(i + 2, depth)):
            for b in range(max(j - 1, 0), min(j + 2, height)):
                for c in range(max(k - 1, 0), min(k + 2, width)):
                    step = math.sqrt(((a - i) * sides[0]) ** 2 + ((b - j) * sides[1]) ** 2 + ((c - k) * sides[2]) ** 2)
                    is_covered |= step > 0 and radii[a, b, c] > radius + step - _SLACK
        if is_covered:
            continue
        # Where the distances fall away on both sides, their ridge lies between pixels, as far off as the sides differ.
        for u, v, w in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0), (0, -1, 0), (0, 0, -1)):
            side = abs(u * sides[0] + v * sides[1] + w * sides[2])
            behind = _radius_at(radii, i - u, j - v, k - w, radius - side / 2)
            ahead = _radius_at(radii, i + u, j + v, k + w, radius - side / 2)
            if behind < ahead <= radius:
                further = _radius_at(radii, i + 2 * u, j + 2 * v, k + 2 * w, ahead - side)
                gain = max(gain, (ahead - max(behind, further)) / 2)
        diameter, reach = np.float32(2 * (radius + gain)), radius + 2 * gain + _RIM
        for a in range(max(i - int(reach / sides[0]), 0), min(i + int(reach / sides[0]) + 1, depth)):
            for b in range(max(j - int(reach / sides[1]), 0), min(j + int(reach / sides[1]) + 1, height)):
                left = reach**2 - ((a - i) * sides[0]) ** 2 - ((b - j) * sides[1]) ** 2
                if left >= 0:
                    half = int(math.sqrt(left) / sides[2])
                    row = diameters[a, b, max(k - half, 0) : k + half + 1]
                    for c in range(len(row)):
                        row[c] = max(row[c], diameter)


@inlined
def _radius_at(radii: np.ndarray, i: int, j: int, k: int, otherwise: float) -> float:
    is_within = 0 <= i < radii.shape[0] and 0 <= j < radii.shape[1] and 0 <= k < radii.shape[2]
    return radii[i, j, k] if is_within and radii[i, j, k] > 0 else otherwise
