"""Which planes of an image are shown, and in what proportions."""

import math
from typing import Any, NamedTuple

import numpy as np

_MOST_SIDE = 1200  # pixels read along an axis; a picture shows no more
_MOST_ASPECT = 10  # a thinner picture would be a mere line, so it is stretched
_POLES = "RAS"


class Section(NamedTuple):
    axis: int | None  # across which a volume is cut
    cut: tuple[Any, ...]  # an index of the image: the slice's number on that axis, and strides on the others
    shape: tuple[int, ...]  # in pixels, as drawn
    extent: tuple[float, ...]  # the height and the width, in the units of the spacing
    is_transposed: bool = False
    directions: tuple[int, int] = (1, 1)  # in which rows and columns are drawn
    compass: str = ""

    def of(self, array: Any) -> np.ndarray:
        """This plane of a (..., *spatial) array. Of a lazy one, only the plane is read."""
        return np.asarray(array[(slice(None),) * (len(array.shape) - len(self.cut)) + self.cut])

    def turned(self, affine: np.ndarray) -> "Section":
        """With superior or anterior on top, and right or anterior on the left. `affine` leads to RAS coordinates."""
        steps = [affine[:3, axis] for axis in range(3) if axis != self.axis]
        # Rows follow the later of the two world axes that the plane is nearest to.
        worlds = np.delete([0, 1, 2], abs(np.cross(steps[0], steps[1])).argmax())[::-1]
        leaning = abs(np.array(steps)[:, worlds])
        way = -1 if leaning[0, 1] * leaning[1, 0] > leaning[0, 0] * leaning[1, 1] else 1
        down, across = (-1 if step[world] > 0 else 1 for step, world in zip(steps[::way], worlds, strict=True))
        compass = f"{_POLES[worlds[0]]} up, {_POLES[worlds[1]]} at left"
        return Section(self.axis, self.cut, self.shape[::way], self.extent[::way], way < 0, (down, across), compass)

    def upright(self, plane: np.ndarray) -> np.ndarray:
        """A (rows, columns, ...) plane as it is drawn."""
        return (plane.swapaxes(0, 1) if self.is_transposed else plane)[:: self.directions[0], :: self.directions[1]]

    @property
    def name(self) -> str:
        return "" if self.axis is None else f"axis {self.axis} at {self.cut[self.axis]}"

    @property
    def proportion(self) -> float:
        """Height over width, as drawn."""
        return min(max(self.extent[0] / self.extent[1], 1 / _MOST_ASPECT), _MOST_ASPECT)

    @property
    def note(self) -> str:
        """Which way up the picture is, and how it departs from the image."""
        stretch = self.proportion * self.extent[1] / self.extent[0]
        step = max(index.step for index in self.cut if isinstance(index, slice))
        notes = [self.compass] * bool(self.compass) + [f"at 1/{step} resolution"] * (step > 1)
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
