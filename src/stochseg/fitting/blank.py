"""Whether an image shows anything but smooth light and noise. No segmentation takes part, so any model gets this.

Noise may be independent with any distribution, as photons are, or correlated and Gaussian. Regions are neither.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stochseg.energy.blur import decoded
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid, counted
from stochseg.energy.windows import windows_around
from stochseg.fitting.light import polynomial

# All were chosen on phantoms, and confirmed on real images, none of which passes for noise.
_DEGREES = (4, 7)  # of the polynomial that stands for light that is weaker than the rest of the image, or stronger
_LIGHT_ERROR = 0.02  # the share of the light's spread that it may miss
_STEP = 0.87  # of the light's variance, from which two levels explain it; they explain 0.75 of a ramp or a vignette
_TWO_LEVELS = 1.65  # a kurtosis below that of any light, which settles most images at once; a ramp has 1.8
_SURE = 5.0  # standard errors. There are dozens of tests, and a plate has hundreds of wells
_FADING = 0.7  # the correlation of neighbouring blocks of noise, once below this, falls to this share on each level
_CORRELATED = 0.08  # from which noise must be Gaussian
_NEARLY_GAUSSIAN = 0.012  # skewness² / 6 + kurtosis² / 24, which real noise may reach
_FEWEST_BLOCKS, _MOST_BLOCKS = 48, 2**12  # on any level that is tested, and on the one that is tested first
_WINDOW_PIXELS = 2**16
_FEWEST_SAMPLES = 100  # independent ones, to say that an image is noise
_TILTS = np.geomspace(0.02, 10, 24)
_DITHER = 0.15  # of the spread: taking out the light moves equal counts apart by less


class _Blocks(NamedTuple):
    """Averages over the blocks of one level, with 0 in the gaps."""

    values: np.ndarray
    known: np.ndarray
    floor: float = 0.0  # the variance in them that may still be light

    def levels(self) -> Iterator["_Blocks"]:
        """These, and ever larger ones."""
        values, shares = self.values, self.known.astype(np.float32)
        while np.count_nonzero(known := shares > 0.5) >= _FEWEST_BLOCKS:
            yield _Blocks(values * known, known, self.floor)
            if max(values.shape) <= 3:
                break
            values, shares = _paired(values, 2), _paired(shares, 2)

    def correlations(self) -> np.ndarray:
        """Between neighbours, along each axis that has any, from the lowest to the highest."""
        found = [
            np.multiply(*_neighbours(self.values, axis)).sum(dtype=float) / pairs
            for axis in range(self.known.ndim)
            if (pairs := np.count_nonzero(np.logical_and(*_neighbours(self.known, axis))))
        ]
        return np.sort(found or [0.0]) / (self.variance() + self.floor + 1e-30)

    def correlation(self) -> float:
        """Along two axes at least. A camera's rows or columns agree along one only."""
        return float(self.correlations()[-2:][0])

    def by_chance(self) -> float:
        """The correlation that independent values may show."""
        return _SURE / math.sqrt(2 * np.count_nonzero(self.known))

    def variance(self) -> float:
        return float(np.vdot(self.values, self.values) / np.count_nonzero(self.known))

    def samples(self, power: int) -> float:
        """How many independent values they are worth, for a moment of this order."""
        shared = self.correlations().clip(0, 0.999) ** power
        return float(np.count_nonzero(self.known) * np.prod((1 - shared) / (1 + shared)))


def is_noise(energy: BoundEnergy, pyramid: Pyramid) -> bool:
    """Coarse blocks and a small window come first, since they are cheap, and show the regions of most images."""
    assert energy.palette is not None
    means, shapes = energy.palette.means, [level.domain.lattice.shape for level in pyramid.levels]
    if len(means) == 1 or energy.palette.sizes.sum() < 2 * _FEWEST_SAMPLES:
        return len(means) == 1
    if level := next(number for number, shape in enumerate(shapes) if math.prod(shape) <= _MOST_BLOCKS):
        pooled = pyramid.sums(counted(means[:, :1]), energy.codes)[level - 1]
        sizes, sums = np.moveaxis(pyramid.levels[level].domain.lattice.boxed(pooled), -1, 0)
        known = sizes > 0.9 * sizes.max()
        if known.sum() >= _FEWEST_BLOCKS and _lone_noise(sums / sizes.clip(1) * known, known) is None:
            return False
    if math.prod(shapes[0]) > 4 * _WINDOW_PIXELS:
        middle = energy.lattice.strides @ (np.array([energy.lattice.padded]).T // 2)
        (window,) = windows_around(energy.lattice, middle, _WINDOW_PIXELS)
        image, known = decoded(means[:, 0], energy.lattice.boxed(energy.codes)[window])
        if known.mean() > 0.5 and _lone_noise(image, known) is None:
            return False
    for column in means.T:
        noise = _lone_noise(*decoded(column, energy.lattice.boxed(energy.codes)))
        if noise is None or not any(level.samples(3) > _FEWEST_SAMPLES for level in noise.levels()):
            return False
        # Regions of equal means may differ in their spread, or in the shape of their distribution.
        for other in abs(noise.values), np.cos(noise.values * (2 / (noise.variance() ** 0.5 + 1e-9))) * noise.known:
            rest, is_step = _without_light(other, noise.known)
            if is_step or _has_second_scale(rest):
                return False
    return True


def _lone_noise(image: np.ndarray, known: np.ndarray) -> _Blocks | None:
    """What is left without the light, or None if that shows regions."""
    whole = _Blocks((image - image[known].mean()) * known, known)
    squares = whole.values[known] ** 2
    if whole.correlation() > _FADING and np.mean(squares**2) < _TWO_LEVELS * np.mean(squares) ** 2:
        return None
    noise, is_step = _without_light(image, known)
    if is_step or _has_second_scale(noise):
        return None
    # Light that is no stronger than the rest may as well be large regions, which taking it out would disguise.
    plain = whole if whole.variance() < 3 * noise.variance() else noise
    for level, shown in zip(noise.levels(), plain.levels(), strict=True):
        if level.correlation() > max(_CORRELATED, level.by_chance()) and not _is_gaussian(shown):
            return None
    return None if _has_outstanding_block(noise) else noise


def _without_light(image: np.ndarray, known: np.ndarray) -> tuple[_Blocks, bool]:
    """The residual, and whether the light is rather a step between two levels."""
    whole = _Blocks((image - image[known].mean()) * known, known)
    for degree in _DEGREES:
        light = _Blocks(polynomial(whole.values, known, degree) * known, known)
        residual = _Blocks(whole.values - light.values, known, _LIGHT_ERROR**2 * light.variance())
        if light.variance() < residual.variance() / 4:
            break
    if light.variance() * residual.samples(1) < 2 * _SURE**2 * residual.variance():
        return whole, False
    coarse = [list(each.levels())[-2:][0] for each in (whole, light, residual)]
    values, fitted, _ = (each.values[each.known] for each in coarse)
    sums, sizes = np.cumsum((values - values.mean())[np.argsort(fitted)])[:-1], np.arange(1, len(values))
    stepped, by_chance = (sums**2 / sizes / sizes[::-1]).max(), coarse[2].variance() / coarse[2].samples(1)
    return residual, bool(stepped > max(_STEP * fitted.var(), 2 * _SURE**2 * by_chance))


def _has_second_scale(noise: _Blocks) -> bool:
    """Once neighbouring blocks of noise begin to differ, larger ones soon have nothing in common."""
    earlier = 1.0
    for level in noise.levels():
        correlation = level.correlation()
        if earlier < _FADING and correlation > _FADING * max(earlier, 0) + level.by_chance():
            return True
        earlier = correlation
    return False


def _is_gaussian(level: _Blocks) -> bool:
    """By Jarque and Bera's test. Regions skew the values or flatten their top, and edges make some steps large."""
    steps = [
        _Blocks(np.subtract(*_neighbours(level.values, axis)) * pairs, pairs)
        for axis in range(level.known.ndim)
        if (pairs := np.logical_and(*_neighbours(level.known, axis))).sum() >= _FEWEST_BLOCKS
    ]
    for each in (level, *steps):
        variance = each.variance() + level.floor + 1e-30
        values = each.values[each.known] / variance**0.5
        squares = values * values
        departure = np.mean(squares * values) ** 2 / 6 + (np.mean(squares**2) - 3 * np.mean(squares) ** 2) ** 2 / 24
        if departure > max(_NEARLY_GAUSSIAN, _SURE**2 * 0.8 / each.samples(3)):
            return False
    return True


def _has_outstanding_block(noise: _Blocks) -> bool:
    """Whether the highest or the lowest block average is beyond chance, by Chernoff's bound: a lone small object."""
    # A bright object must not pass for the noise's own tail, nor for its correlation.
    sample = noise.values[noise.known][:: np.count_nonzero(noise.known) // 2**18 | 1]
    low, high = np.quantile(sample, [0.002, 0.998]).tolist()
    sample = sample.clip(low, high)
    centre, spread = sample.mean(), sample.std() + np.float32(noise.floor**0.5 + 1e-9)
    sizes, edges = np.histogram((sample - centre) / spread, 128)
    tilts = np.append(_TILTS, -_TILTS)
    generating = np.log(np.exp(np.outer(tilts, edges[1:] + edges[:-1]) / 2) @ sizes / sizes.sum())
    generating += (_DITHER * tilts) ** 2 / 2
    for level in _Blocks((noise.values.clip(low, high) - centre) / spread * noise.known, noise.known).levels():
        # Each block goes with its next, so that the grid cuts no object in two.
        means = _paired(level.values, 1)[_paired(level.known.astype(np.float32), 1) == 1]
        if len(means) >= _FEWEST_BLOCKS:
            rate = (np.outer([means.min(), means.max()], tilts) - generating).max()
            variance = np.mean(means**2) * (1 + level.by_chance()) + noise.floor / spread**2 + 1e-30
            if rate / variance > math.log(len(means)) + _SURE**2 / 4:
                return True
    return False


def _paired(values: np.ndarray, step: int) -> np.ndarray:
    """The means of neighbours along all axes but the very short ones."""
    for axis in range(values.ndim):
        values = np.add(*_neighbours(values, axis, step)) / 2 if values.shape[axis] > 3 else values
    return values


def _neighbours(values: np.ndarray, axis: int, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    before = (slice(None),) * axis
    return values[(*before, slice(None, -1, step))], values[(*before, slice(1, None, step))]
