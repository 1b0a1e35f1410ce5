"""An image as a classifier sees it: freed of its exposure, without gaps, and in blocks of a bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.features.standardise import Scale
from stochseg.fitting.learning.filters import LEVELS, strides

Box = tuple[slice, ...]
# What a pixel's position is measured in, if it counts.
Frame = Literal["none", "image", "box"]

_CORE = {2: 768, 3: 96}  # the longest side of a block without its margin; shorter with many channels
_MARGIN = 5  # in the coarsest scale; what lies further off changes hardly any label
_SAMPLE = 2**14  # pixels behind an image's scale


def exposure(pixels: np.ndarray, inside: np.ndarray) -> Scale:
    """Each channel's mean and standard deviation, of (*spatial, channels) pixels. Hot pixels hardly count."""
    bulk = Scale.of(pixels, inside)
    values = ((_sample(pixels, inside) - bulk.middle) / bulk.width).clip(-1, 1)
    return Scale(bulk.middle + bulk.width * values.mean(0), bulk.width * np.where(values.std(0), values.std(0), 1))


def _against_middle(pixels: np.ndarray, usable: np.ndarray, box: Box) -> Scale:
    """An object most likely covers the middle of its box, so all else is measured by how it differs from that."""
    middle = _grown(box, -(_lengths(box) * 3 // 8), usable.shape)
    own = np.median(_sample(pixels[middle], usable[middle]), 0) if usable[middle].any() else exposure(pixels, usable)[0]
    differences = np.quantile(abs(_sample(pixels[box], usable[box]) - own), 0.75, 0) / 2
    return Scale(own, np.where(differences, differences, 1))


def _sample(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    where = np.flatnonzero(inside & np.isfinite(pixels).all(-1))
    if not len(where):
        raise ValueError("every pixel in the box is NaN, inf or outside the mask; check the box and the mask")
    return pixels[np.unravel_index(where[:: len(where) // _SAMPLE | 1], inside.shape)].astype(float)


def margin(sides: tuple[float, ...]) -> np.ndarray:
    """The pixels along each axis that a block needs around it."""
    return np.ceil(_MARGIN * 2 ** (LEVELS[len(sides)] - 1) * min(sides) / np.array(sides)).astype(int)


class Block(NamedTuple):
    values: np.ndarray  # (channels, *spatial) float32, margin included
    sides: tuple[float, ...]  # of a pixel, of which the shortest is 1
    core: Box  # the part that is no margin
    frame: Box  # the image or its box, which may reach beyond the block


@dataclass(frozen=True)
class ClassifiedPart:
    """The part of an image that is classified. A volume of one slice is 2D here."""

    pixels: np.ndarray  # (*spatial, channels)
    usable: np.ndarray
    sides: tuple[float, ...]
    scale: Scale
    frame: Box
    corner: tuple[int, ...]  # in the whole image, to which the coarse grids are aligned
    wanted: Box
    is_boxed: bool

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        inside: np.ndarray,
        spacing: tuple[float, ...],
        box: Box | None = None,
        scale: Scale | None = None,
        corner: tuple[int, ...] | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> Self:
        """Of a whole image, perhaps with a `box`; or of the block at `corner` in an image of this `shape`."""
        whole = Lattice(shape or inside.shape, spacing)
        extent = tuple(inside.shape[axis] for axis in whole.axes)
        start = tuple(corner[axis] if corner else 0 for axis in whole.axes)
        pixels = pixels.reshape(*extent, -1)
        usable = inside.reshape(extent) & np.isfinite(pixels).all(-1)
        sides = tuple(side / min(whole.sides) for side in whole.sides)
        if box is None:
            frame = tuple(slice(-at, length - at) for at, length in zip(start, whole.extent, strict=True))
            wanted = tuple(slice(0, length) for length in extent)
        else:
            frame = wanted = tuple(slice(*box[axis].indices(inside.shape[axis])[:2]) for axis in whole.axes)
            scale = _against_middle(pixels, usable, frame)
            start = tuple(-part.start for part in frame)
        return cls(pixels, usable, sides, scale or exposure(pixels, usable), frame, start, wanted, box is not None)

    def cores(self) -> Iterator[Box]:
        """Boxes of about one size that together are the wanted part."""
        side = _CORE[len(self.sides)] / max(self.pixels.shape[-1] / 6, 1) ** (1 / len(self.sides))
        counts = np.ceil(_lengths(self.wanted) / side).astype(int)
        ends = [
            np.linspace(part.start, part.stop, n + 1).astype(int) for part, n in zip(self.wanted, counts, strict=True)
        ]
        return product(*(list(map(slice, each[:-1].tolist(), each[1:].tolist())) for each in ends))

    def block(self, core: Box) -> Block:
        from scipy.ndimage import distance_transform_edt

        box = _grown(core, margin(self.sides) // (4 if self.is_boxed else 1), self.usable.shape)
        values = self.scale.applied(self.pixels[box], self.usable[box])
        if (gaps := np.isnan(values).any(-1)).all():
            values[:] = 0
        elif gaps.any():
            values = values[tuple(distance_transform_edt(gaps, self.sides, False, True))]
        starts = np.array([part.start for part in box])
        leads = (starts + self.corner) % strides(LEVELS[len(box)] - 1, self.sides)
        values = np.pad(np.moveaxis(values, -1, 0), [(0, 0), *((lead, 0) for lead in leads)], "symmetric")
        return Block(
            np.ascontiguousarray(values), self.sides, *(_moved(each, leads - starts) for each in (core, self.frame))
        )


def _lengths(box: Box) -> np.ndarray:
    return np.array([part.stop - part.start for part in box])


def _grown(box: Box, by: np.ndarray, shape: tuple[int, ...]) -> Box:
    parts = zip(box, by.tolist(), shape, strict=True)
    return tuple(slice(max(part.start - more, 0), min(part.stop + more, length)) for part, more, length in parts)


def _moved(box: Box, by: np.ndarray) -> Box:
    return tuple(slice(part.start + step, part.stop + step) for part, step in zip(box, by.tolist(), strict=True))
