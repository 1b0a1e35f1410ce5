"""Blur in the likelihood, for a gray image y with region means m and a Gaussian blur H.

The term is |y - Hm|² - |y - m|², which turns the table's pixelwise costs into those of the blurred picture. Its
*pull* on a pixel is minus half its gradient, Hy - y - (Q - 1)m with Q = HH. Pixels that lack data, or lie beyond the
border, are taken to look like the data beside them.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from stochseg.core.jit import float32, kernel
from stochseg.energy.footprint import Footprint
from stochseg.energy.lattice import Lattice

_REACH = 3.0  # standard deviations of a Gaussian that are kept
_SHARE = 0.97  # of the term that is applied; the rest covers the cut tails, which could make it unbounded


def gaussian_taps(width: float) -> np.ndarray:
    radius = int(_REACH * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (width or 1)) ** 2)
    return taps / taps.sum()


def convolved(values: np.ndarray, taps: list[np.ndarray]) -> np.ndarray:
    """Float32 values in place: along each leading axis with its own taps, and with zeros beyond the border."""
    from scipy.ndimage import correlate1d

    for axis, row in enumerate(taps):
        if len(row) > 1:
            correlate1d(values, row, axis, output=values, mode="constant")
    return values


class Smear:
    """A Gaussian blur among the pixels that have data. Arrays have the lattice's `extent`."""

    def __init__(self, known: np.ndarray, widths: tuple[float, ...]) -> None:
        self.known, self.taps = known, [gaussian_taps(width) for width in widths]
        self._scale = convolved(known.astype(np.float32), self.taps)
        np.divide(known, self._scale.clip(1e-9, out=self._scale), out=self._scale)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        smeared = convolved(np.multiply(values, self.known, dtype=np.float32), self.taps)
        return np.multiply(smeared, self._scale, out=smeared)


@dataclass(frozen=True, eq=False)
class Blur:
    """Its parameters are fixed, since they have no exact draw."""

    lattice: Lattice
    values: np.ndarray  # of each code
    codes: np.ndarray
    widths: tuple[float, ...]  # standard deviations, in pixels along the lattice's axes
    means: np.ndarray  # float32, by label; 0 for the outside
    variance: float  # of the noise

    @cached_property
    def taps(self) -> list[np.ndarray]:
        """Of Q, along each axis."""
        found = []
        for width in self.widths:
            twice = np.convolve(gaussian_taps(width), gaussian_taps(width))
            twice = twice[twice > twice.max() * np.exp(-(_REACH**2) / 2)]
            found.append(twice / twice.sum())
        return found

    @cached_property
    def _base(self) -> np.ndarray:
        """The pull if all means were 0."""
        image, known = decoded(self.values, self.lattice.boxed(self.codes))
        base = Smear(known, self.widths)(image)
        base *= convolved(known.astype(np.float32), self.taps)
        base -= image
        return self.lattice.pad(base.reshape(self.lattice.shape))

    def footprint(self, temperature: float) -> Footprint:
        stamp = reduce(np.multiply.outer, [np.ones(1)] * (3 - len(self.taps)) + self.taps).astype(np.float32)
        stamp.flat[stamp.size // 2] -= 1
        box = (1,) * (3 - len(self.taps)) + self.lattice.padded
        weight, own = float32(_SHARE / (self.variance * temperature)), float32(stamp.flat[stamp.size // 2] / 2)
        return Footprint(stamp, box, self.means, weight, own, len(self.values))

    @property
    def reach(self) -> int:
        """How far a flip changes the pull, in the flat lattice."""
        return int(self.lattice.strides @ [len(row) // 2 for row in self.taps])

    def costs(self) -> np.ndarray:
        """(codes, regions): the pixelwise costs to which the term is added."""
        return ((self.values[:, None] - self.means[1:]) ** 2 / self.variance + np.log(self.variance)) / 2

    def pull(self, labels: np.ndarray) -> np.ndarray:
        base, means = self._base, looked_up(self.means, labels * (self.codes < len(self.values)))
        pull = base + means
        self.lattice.boxed(pull)[...] -= convolved(self.lattice.boxed(means), self.taps)
        return pull

    def value(self, labels: np.ndarray, pull: np.ndarray) -> float:
        return (
            -_SHARE / (2 * self.variance) * _overlap(self.means, labels, self.codes, len(self.values), pull, self._base)
        )


@kernel
def _overlap(
    means: np.ndarray, labels: np.ndarray, codes: np.ndarray, missing: int, pull: np.ndarray, base: np.ndarray
) -> float:
    """Σ mean · (pull + base) over the pixels that have data."""
    total = 0.0
    for x in range(len(labels)):
        total += means[labels[x]] * float32(codes[x] < missing) * (pull[x] + base[x])
    return total


def decoded(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image that codes stand for, with 0 where there are no data, and where there are."""
    return looked_up(np.concatenate([values, np.zeros_like(values[:1])], dtype=np.float32), codes), codes < len(values)


def looked_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`table[places]`. Indexing is slow, and `take` widens its indices to 8 bytes, so it gets a few at a time."""
    found = np.empty((*places.shape, *table.shape[1:]), table.dtype)
    step = 1 + len(places) * 2**16 // max(places.size, 1)
    for start in range(0, len(places), step):
        table.take(places[start : start + step], 0, found[start : start + step], "clip")
    return found
