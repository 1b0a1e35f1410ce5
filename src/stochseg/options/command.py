"""The options of runs on files alone, and which options each command takes."""

from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any

from stochseg.options.declaration import Options, one_of, option
from stochseg.options.picking import Picking
from stochseg.options.problem import Appearance, Problem
from stochseg.options.running import Fitting, Sampling, Segmenting
from stochseg.options.tiling import Tiling


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading(Options):
    """What the inputs are."""

    stack: bool = option(False, "Takes a folder as the slices of one volume, not as a batch of images.", bool)
    unit: str | None = option(None, "The unit of --spacing, such as um or mm.", str)
    probabilities: bool = option(
        False,
        "The inputs are probability maps, as from ilastik or a network: one channel, or one for each region. "
        "If you have the images too, give those, and the maps as --prior.",
        bool,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Teaching(Options):
    """What people have drawn, for `fit` to learn from."""

    labels: Path | None = option(
        None,
        "A folder with strokes or whole outlines for some of the images, under the same names: a region's id at each "
        "marked pixel and 0 elsewhere, or a mask of 0 and 255.",
        Path,
    )
    objects: Path | None = option(
        None,
        "A folder with whole outlines for some of the images: 0 for the background, and a number for each object.",
        Path,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Staining(Options):
    """What each channel shows, for `cells`."""

    nuclei: int = option(0, "The channel of the nuclei, counted from 0. By default the first.", int, 0)
    cells: int | None = option(
        None, "The channel of the whole cells. Without one, the nuclei stand for the cells.", int, 0
    )
    foci: int | None = option(None, "The channel of the foci or spots that are counted in each cell.", int, 0)
    focus_diameter: float | None = option(
        None,
        "The width of the widest focus, in the units of the spacing. Anything wider is taken for glow. "
        "By default it is 5 to 9 pixels, by the size of the cells.",
        float,
        0,
    )
    focus_height: float | None = option(
        None,
        "How far a focus must rise above the glow around it, in the image's values after a blur of one pixel. "
        "By default it must stand out from the noise and the texture of the cells.",
        float,
        0,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Measuring(Options):
    """What the tables hold."""

    objects_of: list[int] | None = option(
        None, "The regions whose objects are counted and tabled. By default all but the background.", list[int]
    )
    measure: list[str] | None = option(
        None,
        'Further quantities to table. "thickness" is the local thickness, with its percentiles. "connected" and '
        '"percolates" are along axis 0, or along another as in "connected_2".',
        list[str],
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        crossings = [name + axis for name in ("connected", "percolates") for axis in ("", "_0", "_1", "_2")]
        for name in self.measure or ():
            one_of("measure", name, ["thickness", *crossings])


@dataclass(frozen=True, kw_only=True, eq=False)
class Writing(Options):
    """How a batch is run, and what else is written."""

    separate_models: bool = option(
        False, "Chooses a model for each image by itself. By default a batch shares one, as comparisons need.", bool
    )
    outlines: bool = option(False, "Also writes the outlines: contours in 2D, and meshes in 3D.", bool)


@dataclass(frozen=True, kw_only=True, eq=False)
class WritingDraws(Writing):
    save_draws: int = option(0, "Also writes this many single draws, as label images.", int, 0)


GROUPS: dict[str, tuple[type[Options], ...]] = {
    "sample": (Reading, Appearance, Problem, Sampling, Tiling, Picking, Measuring, WritingDraws),
    "segment": (Reading, Appearance, Problem, Segmenting, Tiling, Measuring, Writing),
    "cells": (Reading, Staining, Appearance, Problem, Sampling, Picking, Writing),
    "fit": (Reading, Teaching, Appearance, Problem, Fitting),
}
# Most options of a problem describe one channel. These suit all three.
_FOR_ALL_STAINS = {"model", "blur", "channel_axis", "smoothness", "spacing", "mask"}
_LEFT_OUT = {"cells": {"probabilities", "init"} | (Appearance.names() | Problem.names()) - _FOR_ALL_STAINS}
# These say where a run goes on, not what it finds.
UNRECORDED = {"workers", "scheduler", "memory", "output", "callback", "checkpoint"}


def declared(command: str) -> dict[str, Field[Any]]:
    everyone = {each.name: each for group in GROUPS[command] for each in fields(group)}
    return {name: each for name, each in everyone.items() if name not in _LEFT_OUT.get(command, ())}


def among(options: dict[str, Any], *groups: type[Options]) -> dict[str, Any]:
    """Those of the options that these groups declare."""
    names = {name for group in groups for name in group.names()}
    return {name: value for name, value in options.items() if name in names}
