"""Gaussian regions, with a conjugate normal-inverse-Wishart prior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stochseg.features.palette import Palette

# In the palette's units the image has mean 0 and unit covariance, so the prior scales with the data.
PRIOR_PIXELS = 0.001  # the weight of the prior on a mean, which is centred on the image's mean
PRIOR_SCATTER = 0.01  # the inverse-Wishart scale, times the identity
PRIOR_FREEDOM = 1  # its degrees of freedom, beyond the number of channels


class Normals(NamedTuple):
    means: np.ndarray  # (regions, channels)
    roots: np.ndarray  # (regions or 1, channels, channels): root @ root.T is the precision


@dataclass(frozen=True)
class Gaussian:
    """Each region has its own mean and, unless `shared`, its own covariance."""

    shared: bool = False

    @property
    def order(self) -> int:
        return 1 if self.shared else 2

    def fit(self, palette: Palette, counts: np.ndarray) -> Normals:
        _, means, freedom, roots = self._posterior(palette, counts)
        return Normals(means, roots * np.sqrt(freedom)[:, None, None])

    def draw(self, palette: Palette, counts: np.ndarray, rng: np.random.Generator) -> Normals:
        pixels, means, freedom, roots = self._posterior(palette, counts)
        diagonal = np.arange(palette.channels)
        bartlett = rng.standard_normal(roots.shape) * (diagonal[:, None] > diagonal)
        bartlett[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom[:, None] - diagonal))
        roots = roots @ bartlett
        noise = np.linalg.solve(roots.mT, rng.standard_normal((*means.shape, 1)))[..., 0]
        return Normals(means + noise / np.sqrt(pixels)[:, None], roots)

    def costs(self, palette: Palette, parameters: Normals) -> np.ndarray:
        means, roots = parameters
        # Maps (1, value) to a standard normal; the mean cost over a code is then linear in the code's moments.
        whiten = np.empty((len(means), 1 + palette.channels, palette.channels))
        whiten[:, :1], whiten[:, 1:] = -means[:, None] @ roots, roots
        forms = whiten @ whiten.mT / 2
        forms[:, 0, 0] -= np.linalg.slogdet(roots)[1]
        return palette.moments @ forms.reshape(len(means), -1).T

    def _posterior(self, palette: Palette, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """The weight and centre of each mean, then the freedom and the root of the scale of each precision."""
        moments = (counts.T @ palette.moments).reshape(-1, 1 + palette.channels, 1 + palette.channels)
        sizes, sums = moments[:, 0, 0], moments[:, 0, 1:]
        pixels = sizes + PRIOR_PIXELS
        means = sums / pixels[:, None]
        scatter = moments[:, 1:, 1:] - sums[:, :, None] * means[:, None, :]
        if self.shared:
            sizes, scatter = sizes.sum(keepdims=True), scatter.sum(0, keepdims=True)
        roots = np.linalg.inv(np.linalg.cholesky(scatter + PRIOR_SCATTER * np.eye(palette.channels))).mT
        return pixels, means, sizes + (palette.channels + PRIOR_FREEDOM), roots


@dataclass(frozen=True)
class LocalMeans(Gaussian):
    """Regions with one covariance, whose means drift across the image. The pilot fit divides the drift out."""

    shared: bool = True
