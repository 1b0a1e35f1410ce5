"""Filter statistics, after Heiler and Schnörr: each band in a window is generalised Laplacian, exp(-|z / s|^a).

Their cost is the divergence from a window's distributions to its region's. To second order that is a quadratic form
in (log s, log a), which a Gaussian region model on these features learns.
"""

from collections.abc import Iterator

import numpy as np

from stochseg.features.texture.factors import steadiest
from stochseg.features.texture.filters import FAINT, SCALES, Filters, Learnt

_POWERS = np.geomspace(4, 0.3, 64)  # the exponents a that are told apart, by rising kurtosis


def filter_statistics(values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> np.ndarray:
    filters = Filters(values, spacing, learnt)
    return steadiest(filters, _statistics(filters))


def generalised_laplacian(variance: np.ndarray, kurtosis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log s and log a that have these moments."""
    from scipy.special import gammaln

    zeroth, second, fourth = (gammaln(order / _POWERS) for order in (1, 3, 5))
    known, seen = fourth + zeroth - 2 * second, np.log(kurtosis)
    log_scale = (np.log(variance) + np.interp(seen, known, zeroth - second)) / 2
    return log_scale.astype(np.float32), np.interp(seen, known, np.log(_POWERS)).astype(np.float32)


def _statistics(filters: Filters) -> Iterator[np.ndarray]:
    for channel in filters.channels():
        for scale in SCALES:
            for band in filters.jet(channel, scale).bands():
                squares = band**2
                variance = filters.average(squares) + FAINT**2
                yield from generalised_laplacian(variance, (filters.average(squares**2) + FAINT**4) / variance**2)
