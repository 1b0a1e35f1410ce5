"""First guesses at the regions, before any parameters are known: cluster blocks by what their pixels look like."""

import math
from itertools import product

import numpy as np

from stochseg.energy.blur import looked_up
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid, counted
from stochseg.features.coherence import coherent_axes
from stochseg.features.kmeans import lloyd, nearest, spread_centres
from stochseg.features.palette import Palette
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import contrast_to_noise, has_one_variance
from stochseg.fitting.residuals import neighbour_correlation, outline_variance, suited_temperature
from stochseg.fitting.smoothness import thicknesses

_FEWEST_BLOCKS = 40  # per region; fewer would agree by chance
_CLEAR_ENOUGH = 0.2  # the share of noise in a block average at which pooling stops, for two regions
_MOST_BLOCKS = 2**16  # that are looked at on one level
_MOST_POINTS = 2048  # that k-means sees
_DETAIL = 2  # levels that a pilot refines below the one at which regions first show
_RESOLVED = 5  # blocks across the thickness of a region, with fewer of which its mean takes in its neighbours'
_FINE_LEVELS = 2  # pixels and blocks of two, on which a plain threshold is tried too
_UNEXPLAINED = 0.05  # a correlation of neighbours that independent noise stays below
# Contrast-to-noise ratios: below the first, a pilot has found nothing; from the second, single pixels show thin parts.
_FAINT, _VISIBLE = 0.3, 1.4
_THIN = 3.0  # pixels
_ANOTHER = 0.25  # the disagreement from which a start may lead to another answer


def first_pilot(energy: BoundEnergy, pyramid: Pyramid) -> Pilot:
    """From the marks if there are any, and otherwise from the best of a few clusterings."""
    if energy.model is None or energy.palette is None:
        return Pilot(energy, energy.state(energy.inside.astype(np.uint8)), 0)
    blocks = _BlockAverages(energy, pyramid, _descriptors(energy.palette, getattr(energy.model, "order", 4)))
    level, axes = blocks.clearest()
    if energy.seeds is None:
        partitions = blocks.partitions(level, axes)
    else:
        partitions = [_around_seeds(energy, energy.seeds, int(pyramid.levels[level].side) // 3)]
    pilots = [_refined(energy, labels, level, pyramid) for labels in partitions]
    best = min(pilots, key=lambda pilot: energy.value(pilot.under(energy).state))
    # Pooling can hide fine detail, which then shows as correlation within the regions.
    for finer in range(min(level, _FINE_LEVELS) if energy.seeds is None and has_one_variance(energy) else 0)[::-1]:
        if neighbour_correlation(best.energy, best.state, robust=False) < _UNEXPLAINED:
            break
        labels = blocks.partitions(finer, axes)[0]
        if _disagreement(energy, labels, best.state.labels) > _ANOTHER:
            best = _best([best, _refined(energy, labels, finer, pyramid)])
    if energy.seeds is not None or energy.regions > 2 or not has_one_variance(energy):
        return best
    if (contrast := contrast_to_noise(best)) < _FAINT:
        return _best([best, _refined(energy, *blocks.lone_object(), pyramid)])
    if contrast > _VISIBLE and thicknesses(energy, best.state).min() < _THIN:
        return _best([best, _sharpened(best, pyramid)])
    return best


def _sharpened(pilot: Pilot, pyramid: Pyramid) -> Pilot:
    """A search with more contrast. A thin region that has taken in its surroundings is too faint to shed them."""
    energy, counts = pilot.energy, pilot.state.counts.copy()
    thin = 1 + thicknesses(energy, pilot.state).argmin()
    lead = pilot.state.costs[:, 3 - thin] - pilot.state.costs[:, thin]
    doubtful = counts[:, thin] * (lead < 0)
    counts[:, thin] -= doubtful
    counts[:, 3 - thin] += doubtful
    state = pilot.state._replace(costs=energy.fitted_costs(counts))
    return Pilot(energy, state, 0).improved(pyramid).improved(pyramid)


def _best(pilots: list[Pilot]) -> Pilot:
    """Of least energy at one temperature.

    What a pilot fails to explain passes for correlated noise, so the temperature is the lowest that any of them needs.
    """
    temperature = min(suited_temperature(pilot.energy, pilot.state) for pilot in pilots)
    temperature = max(temperature, *(outline_variance(pilot.energy, pilot.state) for pilot in pilots))
    judged = [pilot.changed(temperature=temperature) for pilot in pilots]
    return pilots[int(np.argmin([pilot.energy.value(pilot.state) for pilot in judged]))]


def _refined(energy: BoundEnergy, labels: np.ndarray, level: int, pyramid: Pyramid) -> Pilot:
    """A search from a partition of blocks, down to a level that resolves the thinnest region that it finds."""
    pilot = Pilot(energy, energy.state(labels), max(level - _DETAIL, 0))
    for _ in range(2):
        pilot = pilot.changed(temperature=outline_variance(pilot.energy, pilot.state)).improved(pyramid)
        if not pilot.depth or contrast_to_noise(pilot) < _VISIBLE:
            break
        if thicknesses(energy, pilot.state).min() > _RESOLVED * pyramid.levels[pilot.depth].side:
            break
        pilot = pilot._replace(depth=pilot.depth - 1)
    return pilot


def _disagreement(energy: BoundEnergy, first: np.ndarray, second: np.ndarray) -> float:
    """The pixels on which two labellings differ, over those outside the largest region of either."""
    sizes = [np.count_nonzero(each == label) for each in (first, second) for label in range(1, 1 + energy.regions)]
    return np.count_nonzero(first != second) / max(sum(sizes) / 2 - max(sizes), 1)


def _around_seeds(energy: BoundEnergy, seeds: np.ndarray, radius: int) -> np.ndarray:
    """Labels for the marks and for rays from them, to average noise away; 0 elsewhere."""
    marks, labels = np.flatnonzero(seeds), seeds.copy()
    for distance in range(1, radius + 1):
        for offset in energy.lattice.offsets:
            labels[(marks + distance * offset).clip(0, len(labels) - 1)] = seeds[marks]
    return energy.obeying(labels)


def _descriptors(palette: Palette, order: int) -> np.ndarray:
    """(codes, n) functions of a pixel's value, whose averages show differences in the first `order` moments."""
    columns = [palette.means]
    if order >= 2:
        squares = palette.means**2 + np.diagonal(palette.scatter, axis1=1, axis2=2)
        columns += [np.sqrt(squares[:, :3]), np.sqrt(squares.sum(1, keepdims=True))]
    if order > 2:
        columns += [np.cos(2 * palette.means[:, :3]), np.sin(2 * palette.means[:, :3])]
    table = np.column_stack(columns)
    return table - palette.sizes @ table / palette.sizes.sum()


class _BlockAverages:
    """Of (codes, n) descriptors, on each level of a pyramid."""

    def __init__(self, energy: BoundEnergy, pyramid: Pyramid, table: np.ndarray) -> None:
        self.energy, self.pyramid, self.table = energy, pyramid, counted(table)
        self.pooled = pyramid.sums(self.table, energy.codes)

    def sums(self, level: int, window: tuple[slice, ...] = ()) -> np.ndarray:
        lattice = self.pyramid.levels[level].domain.lattice
        if level:
            return lattice.crop(self.pooled[level - 1])[window]
        return looked_up(self.table, lattice.crop(self.energy.codes)[window])

    def clearest(self) -> tuple[int, np.ndarray]:
        """The level on which neighbours agree most, and the directions in which they do.

        Pooling first averages noise away and then mixes regions, so agreement peaks in between.
        """
        shapes, regions = [level.domain.lattice.shape for level in self.pyramid.levels], self.energy.regions
        first = next(level for level, shape in enumerate(shapes) if math.prod(shape) <= _MOST_BLOCKS)
        level, (axes, coherence) = first, _coherence(self.sums(first))
        # Finer levels are judged by their middle, and only if the coarse ones are unclear: the image may be all detail.
        for other in [*range(first + 1, len(shapes)), *reversed(range(first))]:
            if 1 - coherence[0] < _CLEAR_ENOUGH / (regions - 1) ** 2:
                break
            share = min(_MOST_BLOCKS / math.prod(shapes[other]), 1) ** (1 / len(shapes[other]))
            middle = tuple(slice(int(n * (1 - share) / 2), math.ceil(n * (1 + share) / 2)) for n in shapes[other])
            sums = self.sums(other, middle)
            if np.count_nonzero(sums[..., 0]) >= _FEWEST_BLOCKS * regions:
                found = _coherence(sums)
                level, (axes, coherence) = (other, found) if found[1][0] > coherence[0] else (level, (axes, coherence))
        return level, (axes * coherence.clip(0.01))[:, : regions - 1].astype(np.float32)  # K centres span no more

    def lone_object(self) -> tuple[np.ndarray, int]:
        """Flat labels for the square of blocks, two on a side, that stands out most, and their level."""
        found = []
        for level, sums in enumerate(self.pooled, 1):
            strides = self.pyramid.levels[level].domain.lattice.strides
            for stride in strides:
                sums = sums + np.roll(sums, -stride, 0)
            scores = abs(sums[:, 1]) / np.sqrt(sums[:, 0].clip(1))
            blocks = scores.argmax() + np.array([*product((0, 1), repeat=len(strides))]) @ strides
            found.append((scores.max() - math.sqrt(2 * math.log(len(scores))), level, blocks))
        _, level, blocks = max(found, key=lambda each: each[0])
        labels = np.ones(len(self.pooled[level - 1]), np.uint8)
        labels.put(blocks, 2, mode="clip")
        return self.energy.obeying(self.pyramid.spread(labels, level, 0)), level

    def partitions(self, level: int, axes: np.ndarray) -> list[np.ndarray]:
        """Flat labels on the finest lattice, by k-means on one level."""
        lattice, averages = self.pyramid.levels[level].domain.lattice, _averages(self.sums(level))
        known = ~np.isnan(averages[..., 0])
        points, found = averages.reshape(known.size, -1).compress(known.ravel(), 0).dot(axes), list[np.ndarray]()
        for centres in _clusterings(points, self.energy.regions):
            clusters = np.empty(len(points), np.uint8)
            nearest(points, centres[np.argsort(centres[:, 0])], clusters)
            labels = np.ones(lattice.shape, np.uint8)
            labels[known] = 1 + clusters
            if not any((labels == other).mean() > 0.95 for other in found):
                found.append(labels)
        return [self.energy.obeying(self.pyramid.spread(lattice.pad(labels), level, 0)) for labels in found]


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
