"""The palette: an image's distinct values, which is all that a region model ever sees of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.features.coherence import coherent_axes
from stochseg.features.quantise import Tree, gray_codes, vector_codes

# Added to every variance, so that a flat or saturated region has a finite likelihood.
_VARIANCE_FLOOR = 1e-5
# Codes go first to directions in which neighbours agree; this is the weight left for pure noise.
_NOISE_WEIGHT = 0.02
_VECTOR_CODES = 2048
_MOST_AXES = 24  # that are kept of many channels, since each code holds a covariance. Its codes resolve far fewer
_DISTINCT = 0.15  # two means differ once they are this many standard deviations of a pixel apart


@dataclass(frozen=True, eq=False)
class Palette:
    """The values behind each code, in units where the whole image has mean 0 and unit covariance.

    Attributes
    ----------
    means : (codes, channels) array
    scatter : (codes, channels, channels) array
        The covariance of the pixels that share a code.
    sizes : (codes,) array
        How many pixels do.
    brightness : (codes,) array
        Rises with the original channels.
    statistics : (codes, n) array
        The means of further quantities, in their own units, if the features give any.
    """

    means: np.ndarray
    scatter: np.ndarray
    sizes: np.ndarray
    brightness: np.ndarray
    statistics: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def __len__(self) -> int:
        return len(self.means)

    @property
    def channels(self) -> int:
        return self.means.shape[1]

    @cached_property
    def moments(self) -> np.ndarray:
        """(codes, (1 + channels)²): the mean outer product of (1, value) with itself, flattened."""
        extended = np.column_stack([np.ones(len(self)), self.means])
        moments = extended[:, :, None] * extended[:, None, :]
        moments[:, 1:, 1:] += self.scatter
        return moments.reshape(len(self), -1)

    def with_statistics(self, codes: np.ndarray, images: Iterable[np.ndarray]) -> "Palette":
        """With the mean of each image over the pixels of each code."""
        flat = codes.ravel().astype(np.intp)
        sums = np.column_stack([np.bincount(flat, image.ravel(), len(self))[: len(self)] for image in images])
        return replace(self, statistics=sums / self.sizes[:, None])

    def rescaled(self) -> "Palette":
        """Back to mean 0 and unit variance in each channel, after its values or sizes have changed."""
        shares, floor = self.sizes / self.sizes.sum(), _VARIANCE_FLOOR * np.eye(self.channels)
        means = self.means - shares @ self.means
        scale = np.sqrt(shares @ means**2).clip(1e-6)
        return replace(self, means=means / scale, scatter=(self.scatter - floor) / np.outer(scale, scale) + floor)

    def rank(self, counts: np.ndarray) -> np.ndarray:
        """The regions of (codes, regions) counts by rising brightness, by rising variance among those alike in it."""
        shares = counts / counts.sum(0).clip(1)
        level = self.brightness @ shares
        spread = np.sqrt((self.brightness**2 @ shares - level**2).clip(0))
        variance = (self.means**2).sum(1) @ shares - ((shares.T @ self.means) ** 2).sum(1)
        order = np.lexsort((level, counts.sum(0) == 0))
        steps = np.diff(level[order]) > _DISTINCT * np.minimum(spread[order][1:], spread[order][:-1])
        groups = np.concatenate([[0], np.cumsum(steps | (counts.sum(0)[order][1:] == 0))])
        return order[np.lexsort((variance[order], groups))]


def encode(values: np.ndarray, luminance: np.ndarray | None = None) -> tuple[Palette, np.ndarray]:
    """The palette of (*spatial, channels) float32 values, and each pixel's code. NaN gets the code `len(palette)`.

    `luminance` weighs the channels for brightness; by default they count alike.
    """
    rows = turned = values.reshape(-1, values.shape[-1])
    luminance = np.ones(rows.shape[1]) if luminance is None else luminance
    if rows.shape[1] > 1:
        turn, covariance = _turn(values)
        turned = rows @ turn
        if rows.shape[1] > _MOST_AXES:
            luminance = np.linalg.solve(turn.T @ covariance @ turn, turn.T @ covariance @ luminance)
            rows, values = turned, turned.reshape(*values.shape[:-1], -1)
    codes, count = gray_codes(turned[:, 0]) if turned.shape[1] == 1 else vector_codes(turned, _VECTOR_CODES)
    del turned
    sizes, means, scatter = _moments(rows, codes, count)
    _, centre, covariance = _pool(sizes, means, scatter)
    axes = coherent_axes(values, covariance)[0] if rows.shape[1] > 1 else covariance.clip(1e-30) ** -0.5
    scatter = axes.T @ scatter @ axes + _VARIANCE_FLOOR * np.eye(axes.shape[1])
    return Palette((means - centre) @ axes, scatter, sizes, means @ luminance), codes.reshape(values.shape[:-1])


class Codebook(NamedTuple):
    """Codes for pixels that it was not made from. A value beyond those that it knows gets the nearest code."""

    turn: np.ndarray  # (channels, axes of the tree)
    tree: Tree

    @classmethod
    def of(cls, values: np.ndarray) -> "Codebook":
        """With the codes that `encode` finds for these values."""
        turn = _turn(values)[0] if values.shape[-1] > 1 else np.ones((1, 1), np.float32)
        turned = values.reshape(-1, values.shape[-1]) @ turn
        if turned.shape[1] > 1:
            return cls(turn, Tree.grown(turned, _VECTOR_CODES))
        return cls(turn, Tree.nearest(_moments(turned, *gray_codes(turned[:, 0]))[1][:, 0]))

    def codes(self, values: np.ndarray) -> np.ndarray:
        return self.tree.codes(values.reshape(-1, values.shape[-1]) @ self.turn)[0].reshape(values.shape[:-1])


def _turn(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(channels, axes) weights for the directions along which codes are cut, and the channels' covariance."""
    rows = values.reshape(-1, values.shape[-1])
    *_, covariance = _pool(*_moments(rows, np.isnan(rows[:, 0]).astype(np.uint16), 1))
    axes, coherence = coherent_axes(values, covariance)
    return (axes * np.sqrt(coherence.clip(0) + _NOISE_WEIGHT))[:, :_MOST_AXES].astype(np.float32), covariance


def _moments(rows: np.ndarray, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each code's size, mean and covariance."""
    channels = rows.shape[1]
    sizes, sums, products = np.zeros(count), np.zeros((count, channels)), np.zeros((count, channels, channels))
    _accumulate(rows, codes, sizes, sums, products)
    means = sums / sizes.clip(1)[:, None]
    return sizes, means, products / sizes.clip(1)[:, None, None] - means[:, :, None] * means[:, None, :]


def _pool(sizes: np.ndarray, means: np.ndarray, scatter: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    shares = sizes / sizes.sum()
    centre = shares @ means
    return sizes.sum(), centre, np.tensordot(shares, scatter, 1) + (means - centre).T * shares @ (means - centre)


@kernel
def _accumulate(rows: np.ndarray, codes: np.ndarray, sizes: np.ndarray, sums: np.ndarray, products: np.ndarray) -> None:
    for x in range(len(rows)):
        code = codes[x]
        if code < len(sizes):
            sizes[code] += 1
            for i in range(rows.shape[1]):
                value = np.float64(rows[x, i])
                sums[code, i] += value
                for j in range(rows.shape[1]):
                    products[code, i, j] += value * rows[x, j]
