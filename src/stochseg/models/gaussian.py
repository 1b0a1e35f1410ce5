"""Gaussian regions, with a conjugate normal-inverse-Wishart prior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.features.palette import Palette

# In the palette's units the image has mean 0 and unit covariance, so the prior scales with the data.
PRIOR_PIXELS = 0.001  # the weight of the prior on a mean, which is centred on the image's mean
PRIOR_SCATTER = 0.01  # the inverse-Wishart scale, times the identity
PRIOR_FREEDOM = 1  # its degrees of freedom, beyond the number of channels


class Normals(NamedTuple):
    means: np.ndarray  # (regions, channels)
    roots: np.ndarray  # (regions or 1, channels, channels): upper triangles; root @ root.T is the precision


@dataclass(frozen=True)
class Gaussian:
    """Each region has its own mean and, unless `shared`, its own covariance."""

    shared: bool = False

    @property
    def order(self) -> int:
        return 1 if self.shared else 2

    def fit(self, palette: Palette, counts: np.ndarray) -> Normals:
        moments, freedom = self._evidence(palette, counts)
        return Normals(*_normals(moments, np.zeros_like(moments), freedom.repeat(palette.channels, 1)))

    def draw(self, palette: Palette, counts: np.ndarray, rng: np.random.Generator) -> Normals:
        moments, freedom = self._evidence(palette, counts)
        squares = rng.chisquare(freedom - np.arange(palette.channels - 1, -1, -1))
        return Normals(*_normals(moments, rng.standard_normal(moments.shape), squares))

    def costs(self, palette: Palette, parameters: Normals) -> np.ndarray:
        return palette.moments @ _cost_forms(*parameters)

    def _evidence(self, palette: Palette, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each region's sum of the outer products of (1, value), and a column of each precision's freedom."""
        moments = (counts.T @ palette.moments).reshape(-1, 1 + palette.channels, 1 + palette.channels)
        sizes = moments[:, 0, :1].sum(keepdims=True) if self.shared else moments[:, 0, :1]
        return moments, sizes + (palette.channels + PRIOR_FREEDOM)


@dataclass(frozen=True)
class LocalMeans(Gaussian):
    """Regions with one covariance, whose means drift across the image. The pilot fit divides the drift out."""

    shared: bool = True


# Chains draw parameters at every step, and NumPy's calls on such small matrices would take longer than a sweep.
@kernel
def _normals(moments: np.ndarray, noise: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's means, and a root of each row's precision, shaken by standard normals and by χ² variates."""
    regions, channels = len(moments), squares.shape[1]
    means, roots = np.empty((regions, channels)), np.zeros((len(squares), channels, channels))
    for k in range(regions):
        for i in range(channels):
            means[k, i] = moments[k, 0, 1 + i] / (moments[k, 0, 0] + PRIOR_PIXELS)
            for j in range(channels):
                roots[k % len(roots), i, j] += moments[k, 1 + i, 1 + j] - means[k, i] * moments[k, 0, 1 + j]
    for k in range(len(roots)):
        root = roots[k]
        # Cholesky's factor of the scatter goes to the lower triangle, and then its inverse to the upper.
        for i in range(channels):
            for j in range(i + 1):
                rest = root[i, j] + PRIOR_SCATTER * (i == j)
                for m in range(j):
                    rest -= root[i, m] * root[j, m]
                root[i, j] = 1 / np.sqrt(rest) if i == j else rest * root[j, j]
            for j in range(i):
                rest = 0.0
                for m in range(j, i):
                    rest -= root[i, m] * root[j, m]
                root[j, i] = rest * root[i, i]
        for i in range(channels):  # times Bartlett's triangle
            for j in range(channels - 1, -1, -1):
                root[i, j] *= np.sqrt(squares[k, j]) * (j >= i)
                for m in range(i, j):
                    root[i, j] += root[i, m] * noise[k, 1 + m, j]
    for k in range(regions):
        root, shift = roots[k % len(roots)], noise[k, 0]
        for j in range(channels):
            for m in range(j):
                shift[j] -= root[m, j] * shift[m]
            shift[j] /= root[j, j]
            means[k, j] += shift[j] / np.sqrt(moments[k, 0, 0] + PRIOR_PIXELS)
    return means, roots


@kernel
def _cost_forms(means: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """((1 + channels)², regions): a cost is a quadratic form of (1, value), and so linear in a code's moments."""
    regions, side = len(means), 1 + means.shape[1]
    forms, whiten = np.zeros((side * side, regions)), np.empty(side)
    for k in range(regions):
        root = roots[k % len(roots)]
        for j in range(side - 1):
            whiten[0] = 0.0
            for i in range(j + 1):
                whiten[0], whiten[1 + i] = whiten[0] - means[k, i] * root[i, j], root[i, j]
            for i in range(j + 2):
                for m in range(j + 2):
                    forms[i * side + m, k] += whiten[i] * whiten[m] / 2
            forms[0, k] -= np.log(root[j, j])
    return forms
