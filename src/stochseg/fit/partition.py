"""First guesses at the regions, before any parameters are known: cluster blocks by what their pixels look like."""

from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.features.coherence import coherent_axes
from stochseg.features.kmeans import lloyd, nearest, spread_centres
from stochseg.features.palette import Palette

_FEWEST_BLOCKS = 40  # per region; fewer would agree by chance
_CLEAR_ENOUGH = 0.2  # the share of noise in a block average at which pooling stops, for two regions
_MOST_BLOCKS = 2**16  # on a level that is considered; larger images begin higher up, which costs them only detail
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
    counted = np.zeros((len(table) + 1, 1 + table.shape[1]), np.float32)
    counted[:-1, 0], counted[:-1, 1:] = 1, table
    pooled = pyramid.sums(counted, energy.codes)
    best, chosen = -np.inf, None
    for level, lattice in enumerate(level.domain.lattice for level in pyramid.levels):
        if lattice.size > 1.1 * _MOST_BLOCKS:
            continue
        sums = lattice.crop(pooled[level - 1] if level else counted[energy.codes])
        sizes = np.where(sums[..., :1] > 0, sums[..., :1], np.nan)
        blocks = np.count_nonzero(sums[..., 0])
        if chosen is not None and blocks < _FEWEST_BLOCKS * energy.regions:
            break
        # Sums over part of a block are scaled to the noise of a whole one, so that the mask's edge does not stand out.
        averages = sums[..., 1:] / np.sqrt(sizes * sums[..., 0].max())
        rows = averages.reshape(-1, table.shape[1])
        rows = rows[np.flatnonzero(sums[..., 0])].astype(float) if blocks < len(rows) else rows.astype(float)
        covariance = rows.T @ rows / blocks
        if chosen is not None and not covariance.any():
            break
        axes, coherence = coherent_axes(averages, covariance if covariance.any() else np.eye(len(covariance)))
        if coherence[0] > best:
            best, chosen = coherence[0], (level, averages, axes, coherence)
        if 1 - best < _CLEAR_ENOUGH / (energy.regions - 1) ** 2:
            break
    assert chosen is not None
    level, averages, axes, coherence = chosen
    kept = slice(0, energy.regions - 1)  # K centres span no more directions
    return level, averages @ (axes * coherence.clip(0.01))[:, kept].astype(np.float32)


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
