"""A posterior at a glance."""

import textwrap
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure, SubFigure

from stochseg.plots.sections import Section, colour, draw_level, new_figure, show, show_gray
from stochseg.uncertainty.estimate import Estimate

_MOST_HISTOGRAMS = 8
_LEVELS = {0.05: "dotted", 0.5: "solid", 0.95: "dotted"}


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
        show_gray(left, section, picture(section))
        for place, plane in enumerate(planes[1:], 1):
            for level, dashes in _LEVELS.items():
                draw_level(left, plane, level, place, linestyles=dashes, linewidths=1.0 if level == 0.5 else 0.6)
        doubt = np.where(planes.any(0), 1 - planes.max(0), np.nan)
        shading = show(right, section, doubt, cmap="magma", vmin=0, vmax=0.5)
    grid[0, 0].set_title("Outlines at 50% probability (dotted: 5% and 95%)")
    grid[0, 1].set_title("Chance that the label is wrong")
    maps.colorbar(shading, ax=grid[:, 1], shrink=0.8 / len(views) ** 0.5)
    _histograms(numbers, volumes, "Area" if probability.ndim == 3 else "Volume")
    figure.supxlabel(textwrap.fill(caption, 170), fontsize="medium", parse_math=False)
    return figure


def _histograms(figure: SubFigure, volumes: dict[int, Estimate], noun: str) -> None:
    shown = list(volumes.items())[:_MOST_HISTOGRAMS]
    column = figure.subplots(len(shown), squeeze=False)[:, 0]
    for place, (axes, (region, volume)) in enumerate(zip(column, shown, strict=True)):
        axes.hist(volume.draws, bins=min(20, len(np.unique(volume.draws))), color=colour(place))
        axes.axvspan(*volume.interval(), color="0.88", zorder=0)
        axes.set_title("Region {}: {} ({} to {})".format(region, *volume.rounded()), fontsize="medium")
        axes.set_yticks([])
        axes.locator_params("x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
    column[-1].set_xlabel(f"{noun} in {volume.unit}, with 90% interval", parse_math=False)
