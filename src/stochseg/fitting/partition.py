"""First guesses at the regions, before any parameters are known: cluster blocks by what their pixels look like."""

import math
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid, counted
from stochseg.features.coherence import coherent_axes
from stochseg.features.kmeans import lloyd, nearest, spread_centres
from stochseg.features.palette import Palette

_FEWEST_BLOCKS = 40  # per region; fewer would agree by chance
_CLEAR_ENOUGH = 0.2  # the share of noise in a block average at which pooling stops, for two regions
_MOST_BLOCKS = 2**16  # that are looked at on one level
_MOST_POINTS = 2048  # that k-means sees


class Guess(NamedTuple):
    labels: np.ndarray  # flat, on the finest lattice
    level: int  # the finest level that could tell the regions apart


def descriptors(palette: Palette, order: int) -> np.ndarray:
    """(codes, n) functions of a pixel's value, whose averages show differences in the first `order` moments."""
    columns = [palette.means]
    if order >= 2:
        squares = palette.means**2 + np.diagonal(palette.scatter, axis1=1, axis2=2)
        columns += [np.sqrt(squares[:, :3]), np.sqrt(squares.sum(1, keepdims=True))]
    if order > 2:
        columns += [np.cos(2 * palette.means[:, :3]), np.sin(2 * palette.means[:, :3])]
    table = np.column_stack(columns)
    return table - palette.sizes @ table / palette.sizes.sum()


def guesses(energy: BoundEnergy, pyramid: Pyramid, table: np.ndarray) -> list[Guess]:
    """Partitions by k-means on block averages of (codes, n) descriptors, at the scale where those are most coherent."""
    level, features = _clearest_level(energy, pyramid, table)
    lattice = pyramid.levels[level].domain.lattice
    known = ~np.isnan(features[..., 0])
    points = features[known]
    found: list[np.ndarray] = []
    for centres in _clusterings(points, energy.regions):
        clusters = np.empty(len(points), np.uint8)
        nearest(points, centres[np.argsort(centres[:, 0])], clusters)
        if not any((clusters == other).mean() > 0.95 for other in found):
            found.append(clusters)
    partitions = []
    for clusters in found:
        labels = np.ones(lattice.shape, np.uint8)
        labels[known] = 1 + clusters
        partitions.append(Guess(energy.obeying(pyramid.spread(lattice.pad(labels), level, 0)), level))
    return partitions


def _clearest_level(energy: BoundEnergy, pyramid: Pyramid, table: np.ndarray) -> tuple[int, np.ndarray]:
    """Pooling first averages noise away and then mixes regions, so agreement between neighbours peaks in between."""
    table = counted(table)
    pooled = pyramid.sums(table, energy.codes)

    def sums_on(level: int, window: tuple[slice, ...] = ()) -> np.ndarray:
        lattice = pyramid.levels[level].domain.lattice
        return lattice.crop(pooled[level - 1])[window] if level else table[lattice.crop(energy.codes)[window]]

    shapes = [level.domain.lattice.shape for level in pyramid.levels]
    first = next(level for level, shape in enumerate(shapes) if math.prod(shape) <= _MOST_BLOCKS)
    level, (axes, coherence) = first, _coherence(sums_on(first))
    # Finer levels are judged by their middle, and only if the coarse ones are unclear: the image may be all detail.
    for other in [*range(first + 1, len(shapes)), *reversed(range(first))]:
        if 1 - coherence[0] < _CLEAR_ENOUGH / (energy.regions - 1) ** 2:
            break
        share = min(_MOST_BLOCKS / math.prod(shapes[other]), 1) ** (1 / len(shapes[other]))
        sums = sums_on(
            other, tuple(slice(int(n * (1 - share) / 2), math.ceil(n * (1 + share) / 2)) for n in shapes[other])
        )
        if (
            np.count_nonzero(sums[..., 0]) >= _FEWEST_BLOCKS * energy.regions
            and (rival := _coherence(sums))[1][0] > coherence[0]
        ):
            level, (axes, coherence) = other, rival
    averages = _averages(sums_on(level))
    kept = slice(0, energy.regions - 1)  # K centres span no more directions
    return level, averages @ (axes * coherence.clip(0.01))[:, kept].astype(np.float32)


def _averages(sums: np.ndarray) -> np.ndarray:
    """Sums over part of a block are scaled to the noise of a whole one, so that the mask's edge does not stand out."""
    return sums[..., 1:] / np.sqrt(np.where(sums[..., :1] > 0, sums[..., :1], np.nan) * sums[..., 0].max())


def _coherence(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    averages = _averages(sums)
    rows = np.where(sums[..., :1] > 0, averages, 0.0).reshape(-1, averages.shape[-1]).astype(float)
    if not rows.any():
        return np.eye(rows.shape[1]), np.full(rows.shape[1], -1.0)
    return coherent_axes(averages, rows.T @ rows / np.count_nonzero(sums[..., 0]))


def _clusterings(points: np.ndarray, count: int) -> list[np.ndarray]:
    """The centres of least squared error, and those of highest likelihood, which may give a rare region its own."""
    rng = np.random.default_rng(0)
    extremes = points[np.concatenate([points.argmin(0), points.argmax(0)])]
    sample = np.concatenate([points[:: len(points) // _MOST_POINTS | 1], extremes])
    starts = [spread_centres(sample, count, rng) for _ in range(min(3 * (count - 1), 16))]
    for end in (0, points.shape[1]):
        starts.append(np.concatenate([spread_centres(sample, count - 1, rng), extremes[[end]]]))
    errors, sizes = (np.array(column) for column in zip(*(lloyd(sample, centres) for centres in starts), strict=True))
    surprise = len(sample) * points.shape[1] / 2 * np.log(errors + 1e-20) - (sizes * np.log(sizes.clip(1))).sum(1)
    return [starts[errors.argmin()], starts[surprise.argmin()]]
