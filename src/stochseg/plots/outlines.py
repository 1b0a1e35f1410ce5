"""One segmentation at a glance."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from stochseg.plots.colours import MOST_LISTED, tinted
from stochseg.plots.figures import draw_level, new_figure, show
from stochseg.plots.layers import backdrop, window
from stochseg.plots.planes import Result, middle_sections, plane_of


def outlines(result: Result, level_function: Callable[[np.ndarray], np.ndarray], captions: list[str]) -> Figure:
    """`level_function` is positive within a region and 0 on its outline. `captions` are in the order of the ids."""
    views = middle_sections(result)
    planes = [plane_of(result, section) for section in views]
    limits = window([plane.picture for plane in planes])
    colours = tinted(len(result.ids), planes[0].background)
    figure = new_figure(5 * len(views) + 4.5, 5.2)
    *maps, curve = figure.subplots(1, len(views) + 1, squeeze=False, width_ratios=[5] * len(views) + [4])[0]
    for axes, section, plane in zip(maps, views, planes, strict=True):
        show(axes, section, backdrop(plane.picture, limits))
        for place, colour in colours.items():
            draw_level(axes, level_function(plane.ranks == place + 1), 0, colour, linewidths=1.0)
    if hasattr(result, "history"):
        curve.plot(result.history, color="0.2")
        curve.set(xlabel="step", ylabel="energy")
        curve.locator_params("x", integer=True)
    else:  # each tile had a search of its own
        curve.set_axis_off()
    captions = [captions[place] for place in np.argsort(result.ids)[:MOST_LISTED]]
    keys = [Patch(fill=False, color=colours.get(place, "none")) for place in range(len(captions))]
    legend = curve.legend(keys, captions, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
