"""One segmentation at a glance."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from stochseg.plots.colours import REGIONS, colour
from stochseg.plots.figures import draw_level, new_figure, show
from stochseg.plots.layers import backdrop
from stochseg.plots.sections import Section

_MOST_ENTRIES = 1 + len(REGIONS)  # of the legend; colours repeat beyond


def outlines(
    views: list[Section],
    picture: Callable[[Section], np.ndarray],
    levels: Callable[[Section], list[np.ndarray]],
    history: np.ndarray,
    captions: list[str],
) -> Figure:
    """`levels` are positive in each region but the first, which has no outline of its own."""
    figure = new_figure(5 * len(views) + 4.5, 5.2)
    *maps, curve = figure.subplots(1, len(views) + 1, squeeze=False, width_ratios=[5] * len(views) + [4])[0]
    for axes, section in zip(maps, views, strict=True):
        show(axes, section, backdrop(picture(section)))
        for place, plane in enumerate(levels(section), 1):
            draw_level(axes, plane, 0, place, linewidths=1.0)
    curve.plot(history, color="0.2")
    curve.set(xlabel="step", ylabel="energy")
    curve.locator_params("x", integer=True)
    captions = captions[:_MOST_ENTRIES]
    keys = [Patch(fill=False, color=colour(place) if place else "none") for place in range(len(captions))]
    legend = curve.legend(keys, captions, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
