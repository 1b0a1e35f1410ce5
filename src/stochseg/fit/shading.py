"""Uneven illumination and objects of different brightness: local means, and the image with them divided out."""

from dataclasses import replace

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.energy.pyramid import Pyramid
from stochseg.features.palette import encode
from stochseg.fit.choice import separation
from stochseg.fit.pilot import Pilot, first_pilot
from stochseg.fit.residuals import NOISE_REACH, suited_temperature
from stochseg.fit.smoothness import thicknesses

_WINDOW = 0.6  # a region's means are taken over this share of its thickness
_LEAST_WINDOW = 3.0  # in shortest pixel sides
_PRIOR_WEIGHT = 0.02  # of a region's global mean, against 1 for a window that is full of the region
_GAINS = (0.2, 5.0)
_TEST_SIDE = 12  # of the blocks whose means are compared, at least
_EXCESS = 4.0  # over what noise explains, in the variance of block means, that counts as shading
_VISIBLE = 0.04  # the least shading that matters, as a share of the contrast


def is_shaded(pilot: Pilot, pyramid: Pyramid) -> bool:
    """Whether the regions' means vary from block to block by much more than noise would make them."""
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None
    level = _level_for(pyramid, 2 * _TEST_SIDE)
    if not level:
        return False
    values, counts = energy.palette.means[:, 0], state.counts[:-1, 1:]
    means = values @ counts / counts.sum(0).clip(1)
    variance = ((values[:, None] - means) ** 2 * counts).sum() / counts.sum()
    # A blurred rim would pass for shading, so the pixels near a boundary are left out.
    interior = state.labels * ~energy.lattice.dilated(state.dissent > energy.domain.absence, 1)
    sizes, sums = np.moveaxis(
        pyramid.sums_by_label(values[:, None], energy.codes, interior, energy.regions, level), -1, 0
    )
    squares = ((sums - sizes * means) ** 2 / sizes.clip(1)).sum()
    noise = np.count_nonzero(sizes) * variance * suited_temperature(energy, state, NOISE_REACH)
    return bool(
        squares
        > max(
            min(_EXCESS * noise, variance * sizes.sum() / 2),
            sizes.sum() * (_VISIBLE * np.diff(np.sort(means)).min()) ** 2,
        )
    )


def shaded_pilot(plain: Pilot, pyramid: Pyramid) -> Pilot:
    """The better of two starts: from global means, or, as shading may exceed the contrast, from a high-passed image."""
    energy = plain.energy
    whole = plain._replace(state=energy.state(energy.inside.astype(np.uint8)))
    high_passed = _divided_out(whole, energy, pyramid, np.full(energy.regions, max(energy.lattice.extent) / 10))
    starts = plain, first_pilot(high_passed, pyramid)
    return max((flattened(start, energy, pyramid).improved(pyramid) for start in starts), key=separation)


def flattened(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid) -> Pilot:
    """The pilot on the pixels of `source`, mapped so that the local means of its regions become their global ones."""
    windows = np.maximum(_WINDOW * thicknesses(pilot.energy, pilot.state), _LEAST_WINDOW)
    return pilot.under(_divided_out(pilot, source, pyramid, windows))


def _divided_out(pilot: Pilot, source: BoundEnergy, pyramid: Pyramid, windows: np.ndarray) -> BoundEnergy:
    """Fit offset + gain · global mean to the local means, and undo both."""
    assert source.palette is not None
    level = max(_level_for(pyramid, windows.min()), 1)
    coarse, lattice = pyramid.levels[level].domain.lattice, source.lattice
    totals = pyramid.sums_by_label(source.palette.means, source.codes, pilot.state.labels, source.regions, level)
    overall = totals[..., 1:].sum(0) / totals[..., :1].sum(0).clip(1)
    prior = _PRIOR_WEIGHT * totals[..., 0].sum(1).max()
    pooled = np.stack(
        [
            _blurred(coarse.crop(totals[:, k]), window * min(lattice.sides) / np.array(coarse.sides))
            for k, window in enumerate(windows)
        ],
        -2,
    )
    weights = (pooled[..., :1] + prior) * (totals[..., :1].sum(0) > 0)
    local = (pooled[..., 1:] + prior * overall) / (pooled[..., :1] + prior)
    weights /= weights.sum(-2, keepdims=True)
    centre, middle = (weights * overall).sum(-2, keepdims=True), (weights * local).sum(-2, keepdims=True)
    spread = (weights * (overall - centre) ** 2).sum((-2, -1))
    gain = (((weights * (overall - centre) * (local - middle)).sum((-2, -1)) + 1e-12) / (spread + 1e-12)).clip(*_GAINS)
    offset = middle[..., 0, :] - gain[..., None] * centre[..., 0, :]
    table = np.append(source.palette.means, np.full((1, source.palette.channels), np.nan), axis=0).astype(np.float32)
    values = table[lattice.crop(source.codes)].reshape(*lattice.extent, -1)
    values[~lattice.crop(source.inside).reshape(lattice.extent)] = np.nan
    values -= _enlarged(offset, coarse, lattice)
    values /= _enlarged(gain[..., None], coarse, lattice)
    palette, codes = encode(values, source.palette.sizes * source.palette.brightness @ source.palette.means)
    return replace(pilot.energy, palette=palette, codes=lattice.pad(codes.reshape(lattice.shape), fill=len(palette)))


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
