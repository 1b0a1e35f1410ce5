"""What is left of an image once its regions' means are taken out."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import OUTSIDE, State
from stochseg.jit import kernel

_MOST_PAIRS = 2**15


def neighbour_correlation(energy: BoundEnergy, state: State) -> float:
    """The highest correlation, over the axes, between the residuals of adjacent pixels in one region."""
    assert energy.palette is not None
    values, counts = np.ascontiguousarray(energy.palette.means[:, 0]), state.counts[:-1]
    means = values @ counts / counts.sum(0).clip(1)
    step = int(counts.sum()) // _MOST_PAIRS | 1
    return max(
        _correlation(energy.codes, state.labels, values, means, stride, step) for stride in energy.lattice.strides
    )


@kernel
def _correlation(
    codes: np.ndarray, labels: np.ndarray, values: np.ndarray, means: np.ndarray, stride: int, step: int
) -> float:
    together, apart = 0.0, 1e-300
    for x in range(0, len(labels) - stride, step):
        label, y = labels[x], x + stride
        if label != OUTSIDE and label == labels[y] and max(codes[x], codes[y]) < len(values):
            first, second = values[codes[x]] - means[label], values[codes[y]] - means[label]
            together += 2 * first * second
            apart += first * first + second * second
    return together / apart
