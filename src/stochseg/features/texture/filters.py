"""Gaussian derivatives and window averages, for 2D and 3D images with any spacing and with gaps."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

_TRUNCATE = 3.0  # standard deviations, beyond which a Gaussian is cut off
_NO_WEIGHT = 1e-6  # keeps an average finite deep inside a gap
_MOST_CHANNELS = 3  # principal components whose texture is described

# Widths in shortest pixel sides, chosen by the error on mosaics of brick, grass and gravel. A wider window
# blurs the outline and raises the temperature, until a small object no longer pays for its boundary.
SCALES = (0.5, 1.0, 2.0, 4.0)
WINDOW = 1.5
FAINT = 1e-3  # a response, in standard deviations of the image, that counts as none; it keeps logarithms finite

# What features take from the image as a whole. The first call fills it, and calls for its other parts then reuse it.
Learnt = dict[str, np.ndarray]


class Jet(NamedTuple):
    """A blurred image's derivatives, per width of the blur, so that all scales respond alike."""

    gradient: np.ndarray  # (axes, *spatial)
    hessian: np.ndarray  # (axes, axes, *spatial)

    def bands(self) -> Iterator[np.ndarray]:
        """The first and then the second derivative along each axis and along each diagonal of two axes."""
        for order in (1, 2):
            for i, j in combinations_with_replacement(range(len(self.gradient)), 2):
                if i == j:
                    yield self.gradient[i] if order == 1 else self.hessian[i, i]
                for sign in (1, -1) if i != j else ():
                    if order == 1:
                        yield (self.gradient[i] + sign * self.gradient[j]) * 0.5**0.5
                    else:
                        yield (self.hessian[i, i] + self.hessian[j, j]) / 2 + sign * self.hessian[i, j]


class Filters:
    """The filters of one image. Lengths are in shortest pixel sides, and only known pixels count in an average."""

    def __init__(self, values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> None:
        """`values` are (*spatial, channels), with NaN in the gaps."""
        self.learnt = {} if learnt is None else learnt
        self.values, self.known = values, ~np.isnan(values[..., 0])
        self.axes = [axis for axis, length in enumerate(self.known.shape) if length > 1]
        self.sides = np.array(spacing) / min(spacing[axis] for axis in self.axes)
        self._weights: dict[float, np.ndarray] = {}

    def channels(self) -> Iterator[np.ndarray]:
        """The leading principal components, in standard deviations of the first."""
        if "covariance" not in self.learnt:
            self.learnt["covariance"] = np.atleast_2d(np.cov(self.values[self.known].T))
        variances, axes = np.linalg.eigh(self.learnt["covariance"])
        for variance, axis in zip(variances[::-1][:_MOST_CHANNELS], axes.T[::-1], strict=False):
            if variance > FAINT**2 * variances[-1]:
                yield self.values @ (axis * np.copysign(variances[-1] ** -0.5, axis.sum())).astype(np.float32)

    def average(self, values: np.ndarray, width: float = WINDOW) -> np.ndarray:
        """The mean of the known values in a Gaussian window."""
        if self.known.all():
            return self._blur(values, width)
        if width not in self._weights:
            self._weights[width] = self._blur(self.known, width) + _NO_WEIGHT
        return self._blur(np.where(self.known, values, 0), width) / self._weights[width]

    def jet(self, values: np.ndarray, scale: float) -> Jet:
        """Gaps are bridged by the blur, so that their rims do not pass for edges."""
        smooth = self.average(values, scale)
        gradient = np.stack([self._difference(smooth, axis, 1, scale) for axis in self.axes])
        hessian = np.empty((len(gradient), *gradient.shape), np.float32)
        for i, j in combinations_with_replacement(range(len(gradient)), 2):
            source, order = (smooth, 2) if i == j else (gradient[i], 1)
            hessian[i, j] = hessian[j, i] = self._difference(source, self.axes[j], order, scale)
        return Jet(gradient, hessian)

    def _blur(self, values: np.ndarray, width: float) -> np.ndarray:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(values, width / self.sides, output=np.float32, truncate=_TRUNCATE)

    def _difference(self, values: np.ndarray, axis: int, order: int, scale: float) -> np.ndarray:
        from scipy.ndimage import correlate1d

        stencil = np.array([-0.5, 0, 0.5] if order == 1 else [1, -2, 1])
        return correlate1d(values, stencil * (scale / self.sides[axis]) ** order, axis)
