"""How far the pixels' evidence is from independent, and the temperature that makes up for it."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.jit import kernel

# Variation over longer distances is shading, which moves no outline by itself. In pixels.
NOISE_REACH = 5
_MOST_PAIRS = 2**14
_LAGS = 5
_LEAST_TEMPERATURE = 1.35  # estimates from independent noise stay below it


def variogram(energy: BoundEnergy, state: State, reach: int = NOISE_REACH) -> tuple[np.ndarray, np.ndarray]:
    """Lags up to `reach`, and the (axes, lags) semivariance of the evidence inside regions, over its variance."""
    counts, costs = state.counts[:-1, 1:], state.costs[:-1, 1:].astype(float)
    shares = counts / counts.sum(0).clip(1)
    margins = shares.T @ costs - np.diag(shares.T @ costs)[:, None]
    rivals = np.where(np.eye(energy.regions) + (counts.sum(0) == 0), np.inf, margins + margins.T).argmin(1)
    evidence = costs[:, rivals] - costs
    evidence -= (shares * evidence).sum(0)
    table = np.full(state.costs.shape, np.nan)
    table[:-1, 1:] = evidence / np.sqrt((shares * evidence**2).sum(0) + 1e-30)
    lags = np.unique(np.linspace(1, reach, _LAGS).round().astype(int))
    step = int(counts.sum()) // _MOST_PAIRS | 1
    offsets = energy.lattice.strides[:, None] * lags
    sums, pairs = _differences(energy.codes, state, table, offsets.ravel(), step)
    return lags, np.where(pairs, sums / pairs.clip(1), 1.0).reshape(offsets.shape)


def neighbour_correlation(energy: BoundEnergy, state: State) -> float:
    """The highest correlation, over the axes, between the evidence of adjacent pixels in one region."""
    return float(1 - variogram(energy, state, 1)[1].min())


def noise_area(energy: BoundEnergy, state: State, reach: int) -> float:
    """The area under the autocovariance of the evidence, without its shading, over its whole variance."""
    lags, halves = variogram(energy, state, reach)
    sills = halves.max(1, keepdims=True).clip(1e-9)
    correlation = [np.interp(np.arange(1, reach + 1), lags, 1 - row) for row in halves / sills]
    return float(min(sills.max(), 1) * np.prod(1 + 2 * np.sum(correlation, axis=1)))


def suited_temperature(energy: BoundEnergy, state: State, reach: int) -> float:
    """How many pixels it takes to give the evidence that the model expects of one."""
    area = noise_area(energy, state, reach)
    return round(area, 1) if area > _LEAST_TEMPERATURE else 1.0


@kernel
def _differences(
    codes: np.ndarray, state: State, table: np.ndarray, offsets: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """Over pairs of pixels in one region that touch no other. NaN in `table` marks what takes no part."""
    sums, pairs = np.zeros(len(offsets)), np.zeros(len(offsets))
    for x in range(0, len(codes), step):
        label = state.labels[x]
        for j in range(len(offsets) if state.dissent[x] == 0 else 0):
            y = x + offsets[j]
            if y < len(codes) and state.labels[y] == label and state.dissent[y] == 0:
                difference = table[codes[x], label] - table[codes[y], label]
                if not np.isnan(difference):
                    sums[j] += difference * difference / 2
                    pairs[j] += 1
    return sums, pairs
