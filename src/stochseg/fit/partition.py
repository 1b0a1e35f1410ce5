"""First guesses at the regions, before any parameters are known: cluster blocks by what their pixels look like."""

from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.features.coherence import coherent_axes
from stochseg.features.palette import Palette

_FEWEST_BLOCKS = 40  # per region; fewer would agree by chance
_COHERENT_ENOUGH = 0.8  # a correlation between neighbouring blocks at which pooling stops
_MOST_BLOCKS = 2**16  # on a level that is considered; larger images begin higher up, which costs them only detail
_MOST_POINTS = 4096  # that k-means sees
_LLOYD_STEPS = 12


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
    for centres in _starts(points, energy.regions):
        clusters = _nearest(points, _lloyd(points[:: len(points) // _MOST_POINTS + 1], centres))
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
    pooled = pyramid.sums(counted, energy.codes, energy.field[:0])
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
        axes, coherence = coherent_axes(averages, covariance + 1e-9 * np.eye(len(covariance)))
        if coherence[0] > best:
            best, chosen = coherence[0], (level, averages, axes, coherence)
        if best > _COHERENT_ENOUGH:
            break
    assert chosen is not None
    level, averages, axes, coherence = chosen
    kept = slice(0, energy.regions - 1)  # K centres span no more directions
    return level, averages @ (axes * coherence.clip(0.01))[:, kept].astype(np.float32)


def _starts(points: np.ndarray, count: int) -> list[np.ndarray]:
    """Centres that share the points equally, and centres far apart, which find a rare region."""
    sample = points[:: len(points) // _MOST_POINTS + 1]
    ranked = sample[np.argsort(sample[:, 0])]
    even = ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]
    apart, gaps = [points.mean(0)], np.inf
    while len(apart) < count:
        gaps = np.minimum(gaps, ((points - apart[-1]) ** 2).sum(1))
        apart.append(points[np.argmax(gaps)])
    far = np.array(apart)
    return [even, far[np.argsort(far[:, 0])]]


def _lloyd(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    for _ in range(_LLOYD_STEPS):
        members = (_nearest(points, centres) == np.arange(len(centres))[:, None]).astype(np.float32)
        sizes = members.sum(1, keepdims=True)
        centres = np.where(sizes, members @ points / sizes.clip(1), centres)
    return centres


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(1) / 2 - points @ centres.T, axis=1)
