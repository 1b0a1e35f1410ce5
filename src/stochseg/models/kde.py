"""A kernel density in each region, after Kim, Fisher, Yezzi, Cetin and Willsky."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from stochseg.features.palette import Palette

_PRIOR_PIXELS = 1.0  # spread like the whole image and added to each region, so that no value is impossible in it
_kernels: WeakKeyDictionary[Palette, dict[float, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True)
class KernelDensity:
    """Each region's density is its own pixels, smoothed. The fit is the mutual information of label and value.

    Parameters
    ----------
    bandwidth : float, optional
        Of the Gaussian kernel, in standard deviations of the image. By default half of what Scott's rule gives.
    """

    bandwidth: float | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None and not 0 < self.bandwidth < np.inf:
            raise ValueError(f"bandwidth is {self.bandwidth}, but it is a width; give a positive one, such as 0.1")

    def fit(self, palette: Palette, counts: np.ndarray) -> np.ndarray:
        counts = counts + _PRIOR_PIXELS * palette.sizes[:, None] / palette.sizes.sum()
        return counts / counts.sum(0)

    def costs(self, palette: Palette, parameters: np.ndarray) -> np.ndarray:
        width = self.bandwidth or palette.sizes.sum() ** (-1 / (palette.channels + 4)) / 2
        kernels = _kernels.setdefault(palette, {})
        if width not in kernels:
            points = (palette.means / width).astype(np.float32)
            squares = sum((column[:, None] - column) ** 2 for column in points.T)
            kernels[width] = np.exp(-np.minimum(squares, 60) / 2)
        return palette.channels * np.log(width) - np.log(kernels[width] @ parameters.astype(np.float32))
