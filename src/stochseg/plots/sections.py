"""Images and outlines on axes; a volume is shown by three sections."""

import sys
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.typing import ColorType

_MOST_SIDE = 1500  # pixels drawn along an axis; a figure shows no more
_MOST_ASPECT = 4


class Section(NamedTuple):
    name: str
    cut: tuple[slice | int, ...]
    aspect: float

    def of(self, array: np.ndarray) -> np.ndarray:
        return array[(..., *self.cut)]


def sections(
    shape: tuple[int, ...], spacing: tuple[float, ...], through: tuple[int, ...] | None = None
) -> list[Section]:
    """An image itself, or the three planes of a volume through a point, by default its middle."""
    through = through or tuple(n // 2 for n in shape)
    cuts = [None] if len(shape) == 2 else [shape.index(1)] if 1 in shape else [0, 1, 2]
    found = []
    for cut in cuts:
        steps = [-(-n // _MOST_SIDE) for n in shape]
        index = tuple(through[axis] if axis == cut else slice(None, None, step) for axis, step in enumerate(steps))
        rows, columns = (axis for axis in range(len(shape)) if axis != cut)
        proportion = spacing[rows] * shape[rows] / (spacing[columns] * shape[columns])
        stretch = np.clip(proportion, 1 / _MOST_ASPECT, _MOST_ASPECT) / proportion
        aspect = stretch * spacing[rows] * steps[rows] / (spacing[columns] * steps[columns])
        found.append(Section("" if cut is None else f"axis {cut} at {through[cut]}", index, aspect))
    return found


def new_figure(width: float, height: float) -> Figure:
    """A figure that pyplot manages if the user has loaded it, so that `plt.show()` and notebooks show it."""
    make = sys.modules["matplotlib.pyplot"].figure if "matplotlib.pyplot" in sys.modules else Figure
    return make(figsize=(width, height), dpi=110, layout="constrained")


def colour(place: int) -> ColorType:
    return colormaps["tab10"](place % 10)


def show(axes: Axes, section: Section, plane: np.ndarray, **style: Any) -> AxesImage:
    axes.set(xticks=[], yticks=[], ylabel=section.name)
    return axes.imshow(plane, aspect=section.aspect, **style)


def show_gray(axes: Axes, section: Section, plane: np.ndarray) -> None:
    known = plane[np.isfinite(plane)]
    low, high = np.quantile(known, [0.002, 0.998]) if known.size else (0, 1)
    show(axes, section, plane, cmap="gray", **({"vmin": low, "vmax": high} if high > low else {}))


def draw_level(axes: Axes, plane: np.ndarray, level: float, place: int, **style: Any) -> None:
    """The line on which `plane` crosses `level`, if there is one, in a region's colour."""
    if min(plane.shape) > 1 and plane.min() < level < plane.max():
        axes.contour(plane, [level], colors=[colour(place)], **style)
