"""Uneven illumination and objects of different brightness: local means, and the image with them divided out."""

import numpy as np

from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.light import Light
from stochseg.fitting.pilot import Pilot, first_pilot
from stochseg.fitting.regions import separation
from stochseg.fitting.residuals import NOISE_REACH, noise_area
from stochseg.fitting.smoothness import thicknesses

# These were chosen on half of a set of nuclei, and on phantoms with smooth shading.
_WINDOW = 0.125  # the width of the window for a local mean, over the side of blocks that still hold the shading
_BREADTH = 0.5  # and at least this share of the region's thickness, or it would follow the glow around objects
_WIDE = 2.5  # thicknesses of a region, from which a window follows the light rather than single objects
_OWN = 4.0  # a region's variance over the thickest one's, from which its objects differ in themselves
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


def shaded_pilot(plain: Pilot, pyramid: Pyramid) -> Pilot:
    """The better of two starts: from global means, or, as shading may exceed the contrast, from a high-passed image."""
    energy = plain.energy
    whole = plain._replace(state=energy.state(energy.inside.astype(np.uint8)))
    high_passed = _divided_out(whole, energy, pyramid, np.full(energy.regions, max(energy.lattice.extent) / 10))
    starts = plain, first_pilot(high_passed, pyramid)
    start = max(starts, key=lambda start: separation(start.under(high_passed)))
    return flattened(start, energy, pyramid).improved(pyramid)


def flattened(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> Pilot:
    """The pilot on the pixels of `source`, mapped so that the local means of its regions become their global ones."""
    windows = windows_in(source, pilot, pyramid).clip(max=max(source.lattice.extent))
    return pilot.under(_divided_out(pilot, source, pyramid, windows))


def follows_objects(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> bool:
    """Whether the thinnest region's means are those of single objects, and so take in their blurred rims."""
    assert source.palette is not None
    thickness, counts = thicknesses(pilot.energy, pilot.state), source.state(pilot.state.labels).counts[:-1, 1:]
    values, shares = source.palette.means[:, 0], counts / counts.sum(0).clip(1)
    variance, thin = values**2 @ shares - (values @ shares) ** 2, thickness.argmin()
    # Uneven light would make the other regions vary as much.
    is_its_own = variance[thin] > _OWN * variance[thickness.argmax()]
    return bool(is_its_own and windows_in(source, pilot, pyramid)[thin] < _WIDE * thickness[thin])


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
