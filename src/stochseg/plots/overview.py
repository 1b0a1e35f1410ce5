"""A posterior at a glance."""

import textwrap

from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure

from stochseg.plots import layers
from stochseg.plots.colours import MOST_DOUBT, MOST_LISTED, colour, doubt_ramp, tinted
from stochseg.plots.figures import draw_level, new_figure, show
from stochseg.plots.histogram import Histogram
from stochseg.plots.planes import Result, middle_sections, plane_of

_SIDE = 1000  # of a map, in pixels: enough for print


def overview(posterior: Result) -> Figure:
    views = middle_sections(posterior)
    planes = [plane_of(posterior, section) for section in views]
    limits = layers.window([plane.picture for plane in planes])
    figure = new_figure(14, 0.6 + 4.8 * len(views) ** 0.8)
    maps, numbers = figure.subfigures(1, 2, squeeze=False, width_ratios=(3, 1))[0]
    grid = maps.subplots(len(views), 2, squeeze=False)
    for (left, right), section, plane in zip(grid, views, planes, strict=True):
        image, size = layers.backdrop(plane.picture, limits), section.size(_SIDE, _SIDE)
        show(left, section, layers.flat(image, layers.regions(plane, size), size))
        show(right, section, layers.flat(image, layers.doubt(plane), size))
        probability = section.of(posterior.probability)
        for place, ink in tinted(len(probability), plane.background).items():
            for level in (0.05, 0.95):
                draw_level(left, section.upright(probability[place]), level, ink, linestyles="dotted", linewidths=0.6)
    grid[0, 0].set_title("Most probable regions (dotted: 5% and 95%)")
    grid[0, 1].set_title("Chance that the label is wrong")
    shading = ScalarMappable(Normalize(0, MOST_DOUBT), ListedColormap(doubt_ramp(256) / 255))
    maps.colorbar(shading, ax=grid[:, 1], shrink=0.8 / len(views) ** 0.5)
    _histograms(numbers, posterior)
    caption = " ".join([*posterior.cautions, str(posterior.diagnostics)])
    ink = "black" if posterior.diagnostics.converged else "firebrick"
    figure.supxlabel(textwrap.fill(caption, 170), fontsize="medium", color=ink, parse_math=False)
    return figure


def _histograms(figure: SubFigure, posterior: Result) -> None:
    shown = sorted(posterior.ids)[:MOST_LISTED]
    column = figure.subplots(len(shown), squeeze=False)[:, 0]
    for place, (axes, region) in enumerate(zip(column, shown, strict=True)):
        volume = posterior.measure("volume", region)
        histogram = Histogram.of(volume)
        axes.stairs(
            histogram.heights, histogram.edges, fill=True, color=colour(place, posterior.scene.background_label - 1)
        )
        axes.axvspan(*volume.interval(), color="0.88", zorder=0)
        axes.set_title("Region {}: {} ({} to {})".format(region, *volume.rounded()), fontsize="medium")
        axes.set_yticks([])
        axes.locator_params("x", nbins=3)
        axes.ticklabel_format(axis="x", useOffset=False)
    noun = "Area" if len(posterior.scene.lattice.shape) == 2 else "Volume"
    column[-1].set_xlabel(f"{noun} in {volume.unit}, with 90% interval", parse_math=False)
