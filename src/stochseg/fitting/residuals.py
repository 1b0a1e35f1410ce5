"""How far the pixels' evidence is from independent, and the temperature that makes up for it."""

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.fitting.regions import code_shares, divergences, has_one_variance, is_piled_up, region_means

# Variation over longer distances is shading, which moves no outline by itself. In pixels.
NOISE_REACH = 5
_BLURRED_SPECK = 4  # widths of the blur
_MOST_PAIRS = 2**14
_LAGS = 5
_CRESSIE = 0.914
_LEAST_CORRELATION = 0.06  # of neighbours along an axis; less is within the error of the estimate
_LEAST_TEMPERATURE = 1.35  # estimates from independent noise stay below it


def neighbour_correlation(energy: BoundEnergy, state: State, robust: bool = True) -> float:
    """The highest correlation, over the axes, between the evidence of adjacent pixels in one region."""
    return float(1 - _variogram(energy, state.labels, _evidence(energy, state), np.ones(1, int), robust).min())


def noise_area(energy: BoundEnergy, state: State, reach: int) -> float:
    """The area under the autocovariance of the evidence, without its shading, over its whole variance."""
    return correlation_area(energy, state.labels, _evidence(energy, state), reach)


def suited_temperature(energy: BoundEnergy, state: State, reach: int = NOISE_REACH) -> float:
    """How many pixels it takes to give the evidence that the model expects of one."""
    return as_temperature(noise_area(energy, state, reach))


def outline_variance(energy: BoundEnergy, state: State) -> float:
    """The noisiest region's variance over the one that all are taken to share, where one has next to no noise.

    A background without photons would otherwise make each photon look like an object.
    """
    if not has_one_variance(energy) or not is_piled_up(energy, state.counts):
        return 1.0
    variances = region_means(energy, state.counts, 2) - region_means(energy, state.counts) ** 2
    return max(float(variances[1:].max() / (np.average(variances, weights=state.counts[:-1].sum(0)) + 1e-5)), 1.0)


def residual_temperature(energy: BoundEnergy, state: State, residuals: np.ndarray) -> float:
    """The same from the residuals of a fit to the image, with NaN where there are no data."""
    flat = energy.lattice.pad(
        residuals.reshape(energy.lattice.shape) / (np.nanstd(residuals) + 1e-30), np.float32, np.nan
    )
    flat[state.dissent > 0] = np.nan
    # Under a wide blur, a speck can explain ripples as wide as its own image, so those count as noise too.
    reach = max(NOISE_REACH, int(_BLURRED_SPECK * max(energy.blur.widths if energy.blur else [0])))
    return as_temperature(correlation_area(energy, state.labels, flat, reach))


def as_temperature(area: float) -> float:
    return round(area, 1) if area > _LEAST_TEMPERATURE else 1.0


def _evidence(energy: BoundEnergy, state: State) -> np.ndarray:
    """Each pixel's lead over its region's nearest rival, standardised within the region. NaN on any boundary."""
    counts, costs = state.counts[:-1, 1:], state.costs[:-1, 1:].astype(float)
    shares = code_shares(counts)
    rivals = np.where(np.eye(energy.regions) + (counts.sum(0) == 0), np.inf, divergences(counts, costs)).argmin(1)
    leads = costs[:, rivals] - costs
    leads -= (shares * leads).sum(0)
    table, evidence = np.full(state.costs.shape, np.nan, np.float32), np.empty(len(state.labels), np.float32)
    spreads = np.sqrt((shares * leads**2).sum(0))
    table[:-1, 1:] = leads / np.where(spreads > 0.03 * spreads.max(), spreads, np.nan)  # a flat region tells nothing
    _look_up(table, energy.codes, state.labels, state.dissent, evidence)
    return evidence


def correlation_area(energy: BoundEnergy, labels: np.ndarray, values: np.ndarray, reach: int) -> float:
    lags = np.unique(np.linspace(1, reach, _LAGS).round().astype(int))
    halves = _variogram(energy, labels, values, lags)
    sills = halves[:, -2:].mean(1, keepdims=True).clip(1e-9)
    correlation = np.array([np.interp(np.arange(1, reach), lags, 1 - row) for row in halves / sills]).clip(0)
    return float(min(sills.max(), 1) * np.prod(1 + 2 * correlation.sum(1) * (correlation[:, 0] > _LEAST_CORRELATION)))


def _variogram(
    energy: BoundEnergy, labels: np.ndarray, values: np.ndarray, lags: np.ndarray, robust: bool = True
) -> np.ndarray:
    """(axes, lags): half the mean squared difference of flat `values`, over pairs of pixels in one region."""
    offsets, step = energy.lattice.strides[:, None] * lags, int(np.count_nonzero(labels)) // _MOST_PAIRS | 1
    roots, squares, pairs = _differences(labels, values, offsets.ravel(), step)
    halves = squares / pairs.clip(1) / 2
    if robust and has_one_variance(energy):
        # Such evidence should be Gaussian. Cressie's estimate then overlooks objects that the labels have missed,
        # which would otherwise raise the temperature until more were missed.
        halves = (roots / pairs.clip(1)) ** 4 / _CRESSIE
    return np.where(pairs, halves, 1.0).reshape(offsets.shape)


@kernel
def _look_up(table: np.ndarray, codes: np.ndarray, labels: np.ndarray, dissent: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = table[codes[x], np.uint8(labels[x] * (dissent[x] == 0))]  # column 0 is NaN


@kernel
def _differences(labels: np.ndarray, values: np.ndarray, offsets: np.ndarray, step: int) -> np.ndarray:
    """For each offset, the sums of the root and of the square of the differences' sizes, and their number."""
    sums = np.zeros((3, len(offsets)))
    for x in range(0, len(labels), step):
        for j in range(len(offsets)):
            y = x + offsets[j]
            if y < len(labels) and labels[y] == labels[x] and not np.isnan(values[x] - values[y]):
                sums[0, j] += np.sqrt(abs(values[x] - values[y]))
                sums[1, j] += (values[x] - values[y]) ** 2
                sums[2, j] += 1
    return sums
