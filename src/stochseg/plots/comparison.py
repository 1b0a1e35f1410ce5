"""Two measurements or groups, and their difference."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stochseg.plots.colours import colour
from stochseg.plots.figures import new_figure
from stochseg.uncertainty.estimate import Estimate


def estimation_plot(
    replicates: tuple[list[Estimate], list[Estimate]],
    means: tuple[Estimate, Estimate],
    difference: Estimate,
    verdict: str,
    names: tuple[str, str],
) -> Figure:
    figure = new_figure(8, 3.6)
    left, right = figure.subplots(1, 2)
    unit = f" ({difference.unit})" if difference.unit else ""
    for place, (group, mean) in enumerate(zip(replicates, means, strict=True)):
        if len(group) > 1:
            for shift, each in zip(np.linspace(-0.35, -0.1, len(group)), group, strict=True):
                _mark(left, place + shift, each, color=colour(1 + place), alpha=0.6, linewidth=1, markersize=4)
        _mark(left, place, mean, color=colour(1 + place), linewidth=2.5, markersize=8)
    is_grouped = len(replicates[0]) > 1
    ticks = [
        f"{name} (n = {len(group)})" if is_grouped else name for name, group in zip(names, replicates, strict=True)
    ]
    left.set_xticks([0, 1], ticks, parse_math=False)
    left.set_xlim(-0.6, 1.5)
    left.set_ylabel(means[0].quantity + unit, parse_math=False)
    left.set_title(f"{'Replicates and means' if is_grouped else 'Measurements'}, with 90% intervals", size="medium")

    first, last = difference.interval(0.99)
    is_few = difference.is_whole and last - first < 50
    bins = np.arange(first - 0.5, last + 1) if is_few else np.histogram_bin_edges([first, last], 40)
    right.hist(difference.draws, bins.tolist(), color="0.7")
    right.axvspan(*difference.interval(), color=colour(3), alpha=0.15)
    right.axvline(difference.mean, color=colour(3))
    right.axvline(0, color="black", linestyle=":")
    right.set_yticks([])
    right.set_xlabel(f"{names[1]} − {names[0]}{unit}", parse_math=False)
    right.set_title("Difference {} ({} to {})\n".format(*difference.rounded()) + verdict, size="medium")
    return figure


def _mark(axes: Axes, x: float, estimate: Estimate, **style: Any) -> None:
    axes.plot([x, x], estimate.interval(), **style)
    axes.plot(x, estimate.mean, "o", **style)
