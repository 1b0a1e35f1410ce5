"""Uneven illumination and objects of different brightness: local means, and the image with them divided out."""

from dataclasses import replace

import numpy as np

from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.energy.pyramid import Pyramid
from stochseg.fit.choice import separation
from stochseg.fit.pilot import Pilot, first_pilot
from stochseg.fit.residuals import NOISE_REACH, noise_area
from stochseg.fit.smoothness import thicknesses

# These were chosen on half of a set of nuclei, and on phantoms with smooth shading.
_WINDOW = 0.125  # the width of the window for a local mean, over the side of blocks that still hold the shading
_BREADTH = 0.5  # and at least this share of the region's thickness, or it would follow the glow around objects
_WIDE = 2.5  # thicknesses of a region, from which a window follows the light rather than single objects
_OWN = 4.0  # a region's variance over the thickest one's, from which its objects differ in themselves
_HELD = 0.7  # the share of the shading's variance that those blocks hold
_PRIOR_WEIGHT = 0.05  # of a region's global mean, against 1 for a window that is full of the region
_FAINT, _FAINTEST = 1.5, 0.7  # in standard deviations of the local means; at most this share of the way to the others
_GAINS = (0.25, 5.0)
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
    thickness = thicknesses(energy, state)
    # Among three regions, a narrow window would let the middle one drift into the blur between the others.
    narrowest = _BREADTH * thickness if energy.regions == 2 else _WIDE * np.median(thickness)
    return np.where(is_shaded, np.maximum(windows, narrowest), np.inf)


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
    windows = _windows_in(source, pilot, pyramid).clip(max=max(source.lattice.extent))
    return pilot.under(_divided_out(pilot, source, pyramid, windows))


def follows_objects(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> bool:
    """Whether the thinnest region's means are those of single objects, and so take in their blurred rims."""
    assert source.palette is not None
    thickness, counts = thicknesses(pilot.energy, pilot.state), source.state(pilot.state.labels).counts[:-1, 1:]
    values, shares = source.palette.means[:, 0], counts / counts.sum(0).clip(1)
    variance, thin = values**2 @ shares - (values @ shares) ** 2, thickness.argmin()
    # Uneven light would make the other regions vary as much.
    is_its_own = variance[thin] > _OWN * variance[thickness.argmax()]
    return bool(is_its_own and _windows_in(source, pilot, pyramid)[thin] < _WIDE * thickness[thin])


def _windows_in(source: BoundEnergy, pilot: Pilot, pyramid: Pyramid) -> np.ndarray:
    return shading_windows(pilot.under(replace(pilot.energy, palette=source.palette, codes=source.codes)), pyramid)


def _divided_out(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid, windows: np.ndarray) -> BoundEnergy:
    """Fit offset + gain · global mean to the local means, and undo both."""
    assert source.palette is not None
    level = max(_level_for(pyramid, windows.min()), 1)
    coarse, lattice = pyramid.levels[level].domain.lattice, source.lattice
    totals = pyramid.sums_by_label(source.palette.means, source.codes, pilot.state.labels, source.regions)[level - 1]
    overall = totals[..., 1:].sum(0) / totals[..., :1].sum(0).clip(1)
    steps = min(lattice.sides) / np.array(coarse.sides)
    pooled = np.stack([_blurred(coarse.crop(totals[:, k]), window * steps) for k, window in enumerate(windows)], -2)
    pooled /= totals[..., 0].sum(1).max()
    local = _local_means(pooled[..., :1], pooled[..., 1:], overall)
    weights = (pooled[..., :1] + _PRIOR_WEIGHT) * (totals[..., :1].sum(0) > 0)
    weights /= weights.sum(-2, keepdims=True)
    centre, middle = (weights * overall).sum(-2, keepdims=True), (weights * local).sum(-2, keepdims=True)
    spread = (weights * (overall - centre) ** 2).sum((-2, -1))
    gain = ((weights * (overall - centre) * (local - middle)).sum((-2, -1)) + 1e-12) / (spread + 1e-12)
    # Regions that meet in brightness would keep each other's outlines alive, so the strays are drawn back.
    kept = (1 - _GAINS[0]) / np.maximum(1 - gain, 1 - _GAINS[0])
    middle, gain = centre + kept[..., None, None] * (middle - centre), gain.clip(*_GAINS)
    values, known = decoded(lattice, source.palette.means, source.codes)
    values[~known] = np.nan
    values -= _enlarged(middle[..., 0, :] - gain[..., None] * centre[..., 0, :], coarse, lattice)
    values /= _enlarged(gain[..., None], coarse, lattice)
    return pilot.energy.on_values(values, source.palette.sizes * source.palette.brightness @ source.palette.means)


def _local_means(shares: np.ndarray, sums: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """(*spatial, regions, channels) means, from each region's share of each window and its sum there.

    Where a region is scarce it drifts as the largest does, and is as faint as its fainter pieces, or those would never
    be found.
    """
    cells = tuple(range(sums.ndim - 2))
    largest = [shares.sum(cells).argmax()]
    drift = (sums - shares * overall)[..., largest, :] / (shares[..., largest, :] + _PRIOR_WEIGHT / 10)
    deviations = (sums - shares * (overall + drift)) / (shares + _PRIOR_WEIGHT)
    scatter = (shares * deviations**2).sum((*cells, -1)) / (shares.sum((*cells, -1)) + 1e-12)
    towards = overall.mean(0) - overall
    faintness = np.minimum(_FAINT * np.sqrt(scatter / ((towards**2).sum(1) + 1e-12)), _FAINTEST)
    return (sums + _PRIOR_WEIGHT * (overall + drift + towards * faintness[:, None])) / (shares + _PRIOR_WEIGHT)


def _level_for(pyramid: Pyramid, length: float) -> int:
    """The coarsest level on which this length spans two blocks."""
    return max(number for number, level in enumerate(pyramid.levels) if number == 0 or 2 * level.side <= length)


def _blurred(values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A Gaussian blur of (*spatial, channels) values, at a cost that does not grow with the width."""
    from scipy.ndimage import uniform_filter

    for _ in range(3):
        values = uniform_filter(values, [*(2 * np.rint(widths).astype(int) + 1), 1], mode="reflect")
    return values


def _enlarged(values: np.ndarray, coarse: Lattice, fine: Lattice) -> np.ndarray:
    """Linear interpolation of (*spatial, channels) values from block centres."""
    values = values.astype(np.float32)
    for axis, (length, ratio) in enumerate(zip(fine.extent, np.divide(fine.sides, coarse.sides), strict=True)):
        at = ((np.arange(length) + 0.5) * ratio - 0.5).clip(0, values.shape[axis] - 1)
        share = (at % 1).astype(np.float32).reshape(-1, *(1,) * (values.ndim - axis - 1))
        lower = values.take(at.astype(int), axis)
        lower += share * (values.take(np.ceil(at).astype(int), axis) - lower)
        values = lower
    return values
