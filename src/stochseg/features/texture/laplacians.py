"""Filter statistics, after Heiler and Schnörr: each band in a window is generalised Laplacian, exp(-|z / s|^a).

The steadiest combinations of log s and log a sort the windows into codes. The region model "laplacian" then takes the
moments of each code's windows in all bands.
"""

from collections.abc import Iterator

import numpy as np

from stochseg.features.texture.factors import steadiest, thinned
from stochseg.features.texture.filters import FAINT, SCALES, Filters, Learnt

_POWERS = np.geomspace(4, 0.3, 64)  # the exponents a that are told apart, by rising kurtosis


def filter_statistics(values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> np.ndarray:
    filters = Filters(values, spacing, learnt)
    return steadiest(filters, _parameters(thinned(filters, _moments(filters))))


def generalised_laplacian(variance: np.ndarray, kurtosis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log s and log a that have these moments."""
    from scipy.special import gammaln

    zeroth, second, fourth = (gammaln(order / _POWERS) for order in (1, 3, 5))
    known, seen = fourth + zeroth - 2 * second, np.log(kurtosis)
    log_scale = (np.log(variance) + np.interp(seen, known, zeroth - second)) / 2
    return log_scale.astype(np.float32), np.interp(seen, known, np.log(_POWERS)).astype(np.float32)


def window_moments(
    values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None
) -> Iterator[np.ndarray]:
    """For each band in turn, the mean square and the mean fourth power in each pixel's window."""
    return _moments(Filters(values, spacing, learnt))


def _moments(filters: Filters) -> Iterator[np.ndarray]:
    for channel in filters.channels():
        for scale in SCALES:
            for band in filters.jet(channel, scale).bands():
                squares = band**2
                yield filters.average(squares) + FAINT**2
                yield filters.average(squares**2) + FAINT**4


def _parameters(moments: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    for second in moments:
        yield from generalised_laplacian(second, next(moments) / second**2)
