"""The options of the command line alone, and which options each command takes."""

from dataclasses import Field, dataclass, fields
from typing import Any

from stochseg.options.declaration import Options, option
from stochseg.options.picking import Picking
from stochseg.options.problem import Appearance, Problem
from stochseg.options.running import Sampling, Segmenting
from stochseg.options.tiling import Tiling


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading(Options):
    """What the inputs are."""

    stack: bool = option(False, "Takes a folder as the slices of one volume, not as a batch of images.", bool)
    unit: str | None = option(None, "The unit of --spacing for files that have none, such as um or mm.", str)
    probabilities: bool = option(
        False,
        "The inputs are probability maps, as from ilastik or a network: one channel, or one for each region.",
        bool,
    )
    separate_models: bool = option(
        False, "Chooses a model for each image by itself. By default a batch shares one, as comparisons need.", bool
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Writing(Options):
    """What else to write."""

    outlines: bool = option(False, "Also writes the outlines: contours in 2D, and meshes in 3D.", bool)


@dataclass(frozen=True, kw_only=True, eq=False)
class WritingDraws(Writing):
    save_draws: int = option(0, "Also writes this many single draws, as label images.", int, 0)


GROUPS: dict[str, tuple[type[Options], ...]] = {
    "sample": (Reading, Appearance, Problem, Sampling, Tiling, Picking, WritingDraws),
    "segment": (Reading, Appearance, Problem, Segmenting, Tiling, Writing),
}
# These say where a run goes on, not what it finds.
UNRECORDED = {"workers", "scheduler", "memory", "output", "callback", "checkpoint"}


def declared(command: str) -> dict[str, Field[Any]]:
    return {each.name: each for group in GROUPS[command] for each in fields(group)}


def among(options: dict[str, Any], *groups: type[Options]) -> dict[str, Any]:
    """Those of the options that these groups declare."""
    names = {name for group in groups for name in group.names()}
    return {name: value for name, value in options.items() if name in names}
