"""Which planes of an image are shown, and in what proportions."""

import math
from typing import Any, NamedTuple

import numpy as np

_MOST_SIDE = 1200  # pixels read along an axis; a picture shows no more
_MOST_ASPECT = 10  # a thinner picture would be a mere line, so it is stretched


class Section(NamedTuple):
    axis: int | None  # across which a volume is cut
    cut: tuple[Any, ...]  # an index of the image: the slice's number on that axis, and strides on the others
    shape: tuple[int, int]  # of what the index gives
    extent: tuple[float, float]  # its height and width, in the units of the spacing

    def of(self, array: Any) -> np.ndarray:
        """This plane of a (..., *spatial) array. Of a lazy one, only the plane is read."""
        return np.asarray(array[(slice(None),) * (len(array.shape) - len(self.cut)) + self.cut])

    @property
    def name(self) -> str:
        return "" if self.axis is None else f"axis {self.axis} at {self.cut[self.axis]}"

    @property
    def proportion(self) -> float:
        """Height over width, as drawn."""
        return min(max(self.extent[0] / self.extent[1], 1 / _MOST_ASPECT), _MOST_ASPECT)

    @property
    def note(self) -> str:
        """How the picture departs from the image, if it does."""
        stretch = self.proportion * self.extent[1] / self.extent[0]
        step = max(index.step for index in self.cut if isinstance(index, slice))
        notes = [f"1 pixel in {step} shown"] if step > 1 else []
        if not math.isclose(stretch, 1, rel_tol=0.05):
            notes.append(f"{'height' if stretch > 1 else 'width'} stretched {max(stretch, 1 / stretch):,.1f}×")
        return ", ".join(notes)

    def size(self, width: float, height: float) -> tuple[int, int]:
        """The width and the height of the largest picture of it that fits in a box."""
        width = min(width, height / self.proportion)
        return max(round(width), 1), max(round(width * self.proportion), 1)

    def scale_bar(self) -> tuple[float, float]:
        """A round length, and its share of the picture's width."""
        room = self.extent[1] * min(0.3 * max(self.proportion, 1), 0.9)
        power = 10.0 ** math.floor(math.log10(room))
        length = power * next((digit for digit in (5, 2) if digit * power <= room), 1)
        return length, length / self.extent[1]


def section(
    shape: tuple[int, ...], spacing: tuple[float, ...], axis: int | None, at: int = 0, most_side: int = _MOST_SIDE
) -> Section:
    steps = [-(-n // most_side) for n in shape]
    cut = tuple(at if each == axis else slice(None, None, step) for each, step in enumerate(steps))
    rows, columns = (each for each in range(len(shape)) if each != axis)
    counts = -(-shape[rows] // steps[rows]), -(-shape[columns] // steps[columns])
    extent = counts[0] * steps[rows] * spacing[rows], counts[1] * steps[columns] * spacing[columns]
    return Section(axis, cut, counts, extent)


def cut_axes(shape: tuple[int, ...]) -> list[int | None]:
    return [None] if len(shape) == 2 else [shape.index(1)] if 1 in shape else [0, 1, 2]


def sections(
    shape: tuple[int, ...], spacing: tuple[float, ...], through: tuple[int, ...] | None = None
) -> list[Section]:
    """An image itself, or the three planes of a volume through a point, by default its middle."""
    through = through or tuple(n // 2 for n in shape)
    return [section(shape, spacing, axis, 0 if axis is None else through[axis]) for axis in cut_axes(shape)]
