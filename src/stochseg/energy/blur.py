"""Blur in the likelihood, for a gray image y with region means m and a Gaussian blur H.

The term is |y - Hm|² - |y - m|², which turns the table's pixelwise costs into those of the blurred picture. Its
*pull* on a pixel is minus half its gradient, Hy - y - (Q - 1)m with Q = HH. Pixels that lack data, or lie beyond the
border, are taken to look like the data beside them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stochseg.core.jit import float32, inlined, kernel
from stochseg.energy.footprint import LANES, Footprint
from stochseg.energy.lattice import Lattice

_REACH = 3.0  # standard deviations of a Gaussian that are kept
_COLUMNS_AT_ONCE, _SUMS_AT_ONCE = 128, 2048  # so that they stay in the cache
_SHARE = 0.97  # of the term that is applied; the rest covers the cut tails, which could make it unbounded


def gaussian_taps(width: float) -> np.ndarray:
    radius = int(_REACH * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (width or 1)) ** 2)
    return taps / taps.sum()


def convolved(values: np.ndarray, taps: list[np.ndarray]) -> np.ndarray:
    """Contiguous float32 values in place: along each leading axis with its own taps, and zeros beyond the border."""
    for axis, row in enumerate(taps):
        if len(row) > 1:
            _convolve(
                values.reshape(-1), values.shape[axis], math.prod(values.shape[axis + 1 :]), row.astype(np.float32)
            )
    return values


@kernel
def _convolve(values: np.ndarray, length: int, stride: int, taps: np.ndarray) -> None:
    """Along an axis of this length and stride. Five to ten times as fast as SciPy's, which was most of a fit."""
    width = min(stride, _COLUMNS_AT_ONCE)
    margin, size = len(taps) // 2 * width, length * width
    before, after = np.zeros(size + 2 * margin, np.float32), np.empty(size, np.float32)
    pieces = 1 if width == stride else length
    for start in range(0, len(values), length * stride):
        for first in range(0, stride, width):
            count = size if width == stride else min(width, stride - first)
            for i in range(pieces):
                _scaled(before, margin + i * width, values, start + first + i * stride, count, float32(1), False)
            for at in range(0, size, _SUMS_AT_ONCE):
                for k in range(len(taps)):
                    _scaled(after, at, before, at + k * width, min(_SUMS_AT_ONCE, size - at), taps[k], k > 0)
            for i in range(pieces):
                _scaled(values, start + first + i * stride, after, i * width, count, float32(1), False)


@inlined
def _scaled(target: np.ndarray, at: int, source: np.ndarray, start: int, count: int, scale: float, adds: bool) -> None:
    for i in range(count):
        place = np.uint64(at + i)
        target[place] = scale * source[np.uint64(start + i)] + (target[place] if adds else float32(0))


class Smear:
    """A Gaussian blur among the pixels that have data. Arrays have the lattice's `extent`."""

    def __init__(self, known: np.ndarray, widths: tuple[float, ...]) -> None:
        self.known, self.taps = known, [gaussian_taps(width) for width in widths]
        self._scale = convolved(known.astype(np.float32, "C"), self.taps)
        np.divide(known, self._scale.clip(1e-9, out=self._scale), out=self._scale)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        smeared = convolved(np.multiply(values, self.known, dtype=np.float32, order="C"), self.taps)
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
        base *= convolved(known.astype(np.float32, "C"), self.taps)
        base -= image
        return self.lattice.pad(base.reshape(self.lattice.shape))

    @cached_property
    def _columns(self) -> np.ndarray:
        taps, count = self.taps[-1], self.lattice.padded[-1]
        radius, column = len(taps) // 2, np.arange(count)[:, None]
        reached = (column - radius).clip(0) + np.arange(-(-len(taps) // LANES) * LANES)
        is_inside = (reached < count) & (reached - column <= radius)
        return (taps.take(reached - column + radius, mode="clip") * is_inside).astype(np.float32)

    def footprint(self, temperature: float) -> Footprint:
        planes, rows, along = (row.astype(np.float32) for row in [np.ones(1), *self.taps][-3:])
        weight, own = _SHARE / (self.variance * temperature), (math.prod(row.max() for row in self.taps) - 1) / 2
        reach, height = len(along) // 2, self.lattice.padded[-2]
        numbers = self.means, float32(weight), float32(own), len(self.values)
        return Footprint(self._base, planes, rows, self._columns, reach, height, *numbers)

    @property
    def reach(self) -> int:
        """How far a flip changes the pull, in the flat lattice."""
        return int(self.lattice.strides @ [len(row) // 2 for row in self.taps])

    def costs(self) -> np.ndarray:
        """(codes, regions): the pixelwise costs to which the term is added."""
        return ((self.values[:, None] - self.means[1:]) ** 2 / self.variance + np.log(self.variance)) / 2

    def in_planes(self, labels: np.ndarray) -> np.ndarray:
        """The means of flat labels, blurred within each plane, and with room for a row's last lanes to overrun."""
        blurred = np.zeros(len(labels) + self._columns.shape[1], np.float32)
        _means_of(self.means, labels, self.codes, len(self.values), blurred)
        planes = blurred[: math.prod(self.lattice.padded)].reshape(-1, *self.lattice.padded[-2:])
        convolved(planes, [np.ones(1), *self.taps[-2:]])
        return blurred

    def value(self, labels: np.ndarray, blurred: np.ndarray, footprint: Footprint) -> float:
        return -_SHARE / (2 * self.variance) * _overlap(footprint, labels, self.codes, blurred)


@kernel
def _means_of(means: np.ndarray, labels: np.ndarray, codes: np.ndarray, missing: int, found: np.ndarray) -> None:
    for x in range(len(labels)):
        found[x] = means[labels[x]] * float32(codes[x] < missing)


@kernel
def _overlap(footprint: Footprint, labels: np.ndarray, codes: np.ndarray, blurred: np.ndarray) -> float:
    """Σ mean · (pull + base) over the pixels that have data."""
    total, stride, pulls = 0.0, footprint.height * len(footprint.columns), np.empty(_SUMS_AT_ONCE, np.float32)
    for start in range(0, len(labels), _SUMS_AT_ONCE):
        count = min(_SUMS_AT_ONCE, len(labels) - start)
        _scaled(pulls, 0, footprint.base, start, count, float32(2), False)
        for i in range(len(footprint.planes)):
            at = start + (i - len(footprint.planes) // 2) * stride
            skipped = max(-at, 0)
            inside = max(min(count, len(labels) - at) - skipped, 0)
            _scaled(pulls, skipped, blurred, at + skipped, inside, -footprint.planes[i], True)
        for j in range(count):
            x = np.uint64(start + j)
            mean = footprint.means[labels[x]] * float32(codes[x] != footprint.missing)
            total += mean * (mean + pulls[np.uint64(j)])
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
