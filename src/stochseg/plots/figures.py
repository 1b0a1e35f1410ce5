"""Sections on Matplotlib's axes."""

import sys
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL.Image import Image

from stochseg.plots.sections import Section


def new_figure(width: float, height: float) -> Figure:
    """A figure that pyplot manages if the user has loaded it, so that `plt.show()` and notebooks show it."""
    make = sys.modules["matplotlib.pyplot"].figure if "matplotlib.pyplot" in sys.modules else Figure
    return make(figsize=(width, height), dpi=110, layout="constrained")


def show(axes: Axes, section: Section, picture: Image | np.ndarray, cmap: str = "gray", alpha: float = 1) -> None:
    """A picture of any resolution, in the coordinates of the section's pixels."""
    rows, columns = section.shape
    axes.set(xticks=[], yticks=[], ylabel=section.name, xlabel=section.note)
    box, aspect = (-0.5, columns - 0.5, rows - 0.5, -0.5), section.proportion * columns / rows
    axes.imshow(np.asarray(picture), cmap, vmin=0, vmax=255, alpha=alpha, aspect=aspect, extent=box)


def draw_level(axes: Axes, plane: np.ndarray, level: float, colour: str, **style: Any) -> None:
    """The line on which `plane` crosses `level`, if there is one."""
    if min(plane.shape) > 1 and plane.min() < level < plane.max():
        axes.contour(plane, [level], colors=[colour], **style)
