"""Uneven illumination and objects of different brightness: local means, and the image with them divided out."""

import numpy as np

from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.light import Light
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import is_piled_up, region_means
from stochseg.fitting.residuals import NOISE_REACH, noise_area
from stochseg.fitting.smoothness import thicknesses
from stochseg.fitting.starts import first_pilot

# These were chosen on half of a set of nuclei, and on phantoms with smooth shading.
_WINDOW = 0.125  # the width of the window for a local mean, over the side of blocks that still hold the shading
_BREADTH = 0.5  # and at least this share of the region's thickness, or it would follow the glow around objects
_WIDE = 2.5  # thicknesses of a region, from which a window follows the light rather than single objects
_OWN = 8.0  # the variance in a region's cores over the thickest one's; rock and cement stay under 4, nuclei over 12
_CORE = 0.3  # the share of a region that counts as its cores
_HELD = 0.7  # the share of the shading's variance that those blocks hold
_FINEST = 8  # the side of the smallest blocks whose means are compared
_EXCESS = 3.0  # over what noise explains, in the variance of block means, that counts as shading
_VISIBLE = 0.03  # the least shading that matters, as a share of the contrast


def shading_windows(pilot: Pilot, pyramid: Pyramid) -> np.ndarray:
    """For each region, the width over which to average its mean: inf if noise explains how that varies."""
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None
    values = energy.palette.means[:, :1]
    # A blurred rim would pass for shading, so the pixels near a boundary are left out.
    interior = state.labels * ~energy.lattice.dilated(state.dissent > energy.domain.absence, 1)
    pooled = pyramid.sums_by_label(np.hstack([values, values**2]), energy.codes, interior, energy.regions)
    pixels, means, squares = pooled[-1].sum(0, dtype=float).T
    means, pixels = means / pixels.clip(1), pixels.clip(1)
    variance = squares / pixels - means**2
    noise = variance * noise_area(energy, state, NOISE_REACH)
    if is_piled_up(energy, state.counts):  # any stray pixel would stand out from a region without noise
        noise[:] = max(noise.max(), variance.max())
    counts = state.counts[:-1, 1:]
    visible = _VISIBLE * np.diff(np.sort(values[:, 0] @ counts / counts.sum(0).clip(1))).min()
    windows, excess, finest = np.full(energy.regions, np.inf), np.zeros(energy.regions), None
    for level, totals in zip(pyramid.levels[1:], pooled, strict=True):
        if level.side >= _FINEST:
            sizes, sums = totals[..., 0], totals[..., 1]
            between, by_chance = ((sums - sizes * means) ** 2 / sizes.clip(1)).sum(0), (sizes > 0).sum(0) * noise
            shading = (between - by_chance) / pixels
            excess = np.maximum(excess, (shading > visible**2) * between / (by_chance + 1e-30))
            finest = shading if finest is None else finest
            windows[(shading >= _HELD * finest) | np.isinf(windows)] = _WINDOW * level.side
    # Once one region shows shading, another that varies far more than the quietest is taken to have it too.
    is_shaded = ((excess > 1) | (variance > _EXCESS**2 * variance.min())) & (excess.max() > _EXCESS)
    return np.where(is_shaded, np.maximum(windows, narrowest_windows(pilot)), np.inf)


def narrowest_windows(pilot: Pilot) -> np.ndarray:
    thickness = thicknesses(pilot.energy, pilot.state)
    # Among three regions, a narrow window would let the middle one drift into the blur between the others.
    return _BREADTH * thickness if len(thickness) == 2 else np.full(len(thickness), _WIDE * np.median(thickness))


def window_for_light(pilot: Pilot) -> float:
    """The narrowest that follows the light rather than single objects."""
    return _WIDE * float(thicknesses(pilot.energy, pilot.state).min())


def shaded_pilot(plain: Pilot, pyramid: Pyramid) -> Pilot:
    """The better of two starts: from global means, or, as shading may exceed the contrast, from a high-passed image."""
    energy = plain.energy
    whole = plain._replace(state=energy.state(energy.inside.astype(np.uint8)))
    high_passed = _divided_out(whole, energy, pyramid, np.full(energy.regions, max(energy.lattice.extent) / 10))
    starts = plain, first_pilot(high_passed, pyramid)
    start = max(starts, key=lambda start: _edge_evidence(start.under(energy)))
    return flattened(start, energy, pyramid).improved(pyramid)


def _edge_evidence(pilot: Pilot) -> float:
    """How much of the image's steps its outlines explain. A line that only follows the light has none across it."""
    energy, labels = pilot.energy, pilot.state.labels
    assert energy.palette is not None
    values, means = np.append(energy.palette.means[:, 0], np.nan), region_means(energy, pilot.state.counts)
    edge, steps = np.flatnonzero(pilot.state.dissent > energy.domain.absence), []
    for stride in energy.lattice.strides:
        at = edge[(labels[edge] != labels[edge + stride]) & (labels[edge + stride] > 0)]
        before, after = (values[energy.codes.take(at + n * stride, mode="clip")] for n in (-1, 2))
        steps.append((after - before) * np.sign(means[labels[at + stride]] - means[labels[at]]))
    found = np.concatenate(steps)
    return float(np.nansum(found) ** 2 / max(len(found), 1))


def flattened(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> Pilot:
    """The pilot on the pixels of `source`, mapped so that the local means of its regions become their global ones."""
    windows = windows_in(source, pilot, pyramid)
    if not _differs_in_itself(pilot, source):
        windows = np.maximum(windows, window_for_light(pilot))
    windows = windows.clip(max=max(source.lattice.extent))
    return pilot.under(_divided_out(pilot, source, pyramid, windows))


def follows_objects(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> bool:
    """Whether the thinnest region's means are those of single objects, and so take in their blurred rims."""
    thickness = thicknesses(pilot.energy, pilot.state)
    is_narrow = windows_in(source, pilot, pyramid)[thickness.argmin()] < _WIDE * thickness.min()
    return bool(is_narrow) and _differs_in_itself(pilot, source)


def _differs_in_itself(pilot: Pilot, source: BoundEnergy) -> bool:
    """Whether the thinnest region's objects differ in brightness, beyond what blur or uneven light would explain.

    Blur hardly reaches their cores, and uneven light would make the other regions vary as much.
    """
    thickness, labels = thicknesses(pilot.energy, pilot.state), pilot.state.labels
    thin, thick = 1 + thickness.argmin(), 1 + thickness.argmax()
    rim = pilot.state.dissent > source.domain.absence
    is_thin, size = labels == thin, pilot.state.counts[:, thin].sum()
    for _ in range(4):
        deeper = source.lattice.dilated(rim, 1)
        if np.count_nonzero(is_thin & ~rim) < _CORE * size or np.count_nonzero(is_thin & ~deeper) < _CORE**3 * size:
            break
        rim = deeper
    counts = source.counts(labels * ~rim)
    variances = region_means(source, counts, 2) - region_means(source, counts) ** 2
    return bool(variances[thin] > _OWN * variances[thick])


def windows_in(source: BoundEnergy, pilot: Pilot, pyramid: Pyramid) -> np.ndarray:
    return shading_windows(pilot.on_pixels_of(source), pyramid)


def _divided_out(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid, windows: np.ndarray) -> BoundEnergy:
    assert source.palette is not None
    level = max(_level_for(pyramid, windows.min()), 1)
    coarse, lattice = pyramid.levels[level].domain.lattice, source.lattice
    totals = pyramid.sums_by_label(source.palette.means, source.codes, pilot.state.labels, source.regions)[level - 1]
    widths = np.outer(windows, min(lattice.sides) / np.array(coarse.sides))
    values, known = decoded(source.palette.means, lattice.boxed(source.codes))
    values[~known] = np.nan
    Light.of(coarse.crop(totals), widths, np.divide(coarse.sides, lattice.sides)).undo(values)
    return pilot.energy.on_values(values, source.palette.sizes * source.palette.brightness @ source.palette.means)


def _level_for(pyramid: Pyramid, length: float) -> int:
    """The coarsest level on which this length spans two blocks."""
    return max(number for number, level in enumerate(pyramid.levels) if number == 0 or 2 * level.side <= length)
