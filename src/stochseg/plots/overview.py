"""A posterior at a glance."""

import textwrap
from collections.abc import Callable

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure

from stochseg.plots import layers
from stochseg.plots.colours import MOST_DOUBT, colour, doubt_ramp
from stochseg.plots.figures import draw_level, new_figure, show
from stochseg.plots.histogram import Histogram
from stochseg.plots.sections import Section
from stochseg.uncertainty.estimate import Estimate

_MOST_HISTOGRAMS = 8
_SIDE = 1000  # of a map, in pixels: enough for print


def overview(
    views: list[Section],
    picture: Callable[[Section], np.ndarray],
    probability: np.ndarray,
    volumes: dict[int, Estimate],
    caption: str,
) -> Figure:
    figure = new_figure(14, 0.6 + 4.8 * len(views) ** 0.8)
    maps, numbers = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 1))[0]
    grid = maps.subplots(len(views), 2, squeeze=False)
    for (left, right), section in zip(grid, views, strict=True):
        planes = section.of(probability)
        plane, size = layers.Plane.probable(picture(section), planes), section.size(_SIDE, _SIDE)
        image = layers.backdrop(plane.picture)
        show(left, section, layers.flat(image, layers.regions(plane, size), size))
        show(right, section, layers.flat(image, layers.doubt(plane), size))
        for place, probable in enumerate(planes[1:], 1):
            for level in (0.05, 0.95):
                draw_level(left, probable, level, place, linestyles="dotted", linewidths=0.6)
    shading = ScalarMappable(Normalize(0, MOST_DOUBT), ListedColormap(doubt_ramp(256) / 255))
    grid[0, 0].set_title("Most probable regions (dotted: 5% and 95%)")
    grid[0, 1].set_title("Chance that the label is wrong")
    maps.colorbar(shading, ax=grid[:, 1], shrink=0.8 / len(views) ** 0.5)
    _histograms(numbers, volumes, "Area" if probability.ndim == 3 else "Volume")
    figure.supxlabel(textwrap.fill(caption, 170), fontsize="medium", parse_math=False)
    return figure


def _histograms(figure: SubFigure, volumes: dict[int, Estimate], noun: str) -> None:
    shown = list(volumes.items())[:_MOST_HISTOGRAMS]
    column = figure.subplots(len(shown), squeeze=False)[:, 0]
    for place, (axes, (region, volume)) in enumerate(zip(column, shown, strict=True)):
        histogram = Histogram.of(volume)
        axes.stairs(histogram.heights, histogram.edges, fill=True, color=colour(place))
        axes.axvspan(*volume.interval(), color="0.88", zorder=0)
        axes.set_title("Region {}: {} ({} to {})".format(region, *volume.rounded()), fontsize="medium")
        axes.set_yticks([])
        axes.locator_params("x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
    column[-1].set_xlabel(f"{noun} in {volume.unit}, with 90% interval", parse_math=False)
