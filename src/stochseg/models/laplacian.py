"""Heiler and Schnörr's cost: the divergence from a window's filter responses to those of its region.

Each band of responses follows a generalised Laplacian, p(z) ∝ exp(-|z / s|^a), fitted by its variance and kurtosis.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stochseg.features.palette import Palette
from stochseg.features.texture.laplacians import generalised_laplacian

_PRIOR_PIXELS = 1.0  # like the whole image, and added to each region, so that an empty one has parameters
# Overlapping filters repeat each other, so all bands together count as this many. Chosen by the error on mosaics of
# brick, grass and gravel: with more, the joints of a brick wall become regions of their own.
_INDEPENDENT_BANDS = 4


class Laplacians(NamedTuple):
    """Each field is (..., bands)."""

    log_scale: np.ndarray
    power: np.ndarray

    @classmethod
    def of(cls, moments: np.ndarray) -> "Laplacians":
        """From (..., 2 * bands): the mean square and the mean fourth power of each band in turn."""
        second, fourth = moments[..., 0::2], moments[..., 1::2]
        log_scale, log_power = generalised_laplacian(second, fourth / second**2)
        return cls(log_scale.astype(float), np.exp(log_power, dtype=float))

    def divergence_to(self, other: "Laplacians") -> np.ndarray:
        """Kullback and Leibler's, for each band."""
        from scipy.special import gammaln

        log_ratio, own = self.log_scale - other.log_scale, gammaln(1 / self.power)
        normalisers = np.log(self.power / other.power) - log_ratio + gammaln(1 / other.power) - own
        moment = np.exp(other.power * log_ratio + gammaln((other.power + 1) / self.power) - own)
        return normalisers + moment - 1 / self.power


@dataclass(frozen=True)
class LaplacianDivergence:
    """Windows that share a code are pooled, as the values of pixels are under other models."""

    def fit(self, palette: Palette, counts: np.ndarray) -> Laplacians:
        if not palette.statistics.size:
            raise ValueError(
                'model="laplacian" compares the responses of filters, which only features="filter-statistics" gives; '
                "choose those features, or another model"
            )
        counts = counts + _PRIOR_PIXELS * palette.sizes[:, None] / palette.sizes.sum()
        return Laplacians.of((counts / counts.sum(0)).T @ palette.statistics)

    def costs(self, palette: Palette, parameters: Laplacians) -> np.ndarray:
        return _INDEPENDENT_BANDS * Laplacians.of(palette.statistics[:, None]).divergence_to(parameters).mean(-1)
