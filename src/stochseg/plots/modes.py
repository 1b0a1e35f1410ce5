"""The modes of a posterior, side by side."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from stochseg.core.geometry import Geometry
from stochseg.plots.colours import tinted
from stochseg.plots.figures import draw_level, new_figure, show
from stochseg.plots.layers import backdrop
from stochseg.plots.planes import turned_by
from stochseg.plots.sections import Section, sections
from stochseg.uncertainty.modes import Mode


def side_by_side(
    modes: list[Mode],
    ids: tuple[int, ...],
    spacing: tuple[float, ...],
    picture: Callable[[Section], np.ndarray],
    geometry: Geometry | None = None,
    background: int = 0,
) -> Figure:
    """A column for each mode. A volume is cut through the planes in which the modes differ most."""
    differences = [mode.labels != modes[0].labels for mode in modes]
    disputed = np.any(differences, axis=0)
    through = tuple(int(np.bincount(along).argmax()) for along in disputed.nonzero()) if disputed.any() else None
    views = [turned_by(geometry, disputed.shape, cut) for cut in sections(disputed.shape, spacing, through)]
    figure = new_figure(3.6 * len(modes), 0.6 + 3.4 * len(views))
    grid = figure.subplots(len(views), len(modes), squeeze=False)
    for number, (column, mode, differs) in enumerate(zip(grid.T, modes, differences, strict=True), 1):
        for axes, section in zip(column, views, strict=True):
            show(axes, section, backdrop(section.upright(picture(section))))
            show(axes, section, np.where(section.upright(section.of(differs)), 0.0, np.nan), cmap="cool", alpha=0.5)
            for place, colour in tinted(len(ids), background).items():
                draw_level(axes, section.upright(section.of(mode.labels)) == ids[place], 0.5, colour, linewidths=1.2)
        column[0].set_title(f"Mode {number}: {mode.share:.0%} of draws")
    if len(modes) > 1:
        figure.supxlabel("Shaded: where a mode differs from the first", fontsize="medium")
    return figure
