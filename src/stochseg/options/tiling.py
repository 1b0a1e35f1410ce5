"""The options for images that do not fit in memory."""

from dataclasses import dataclass
from typing import Any

from stochseg.options.declaration import Options, option


@dataclass(frozen=True, kw_only=True, eq=False)
class Tiling(Options):
    """How a large image is cut up, and where its tiles run."""

    output: Any = option(
        None,
        "A folder to write the result to, as OME-Zarr. The image is then run in tiles, and need not fit in memory. "
        "The same call goes on with a run that was stopped.",
    )
    tile: int | None = option(
        None, "The side of a tile, in pixels. By default at most 160 in 3D and 1024 in 2D.", int, 16, 2**16
    )
    halo: int | None = option(
        None, "How many pixels a tile sees beyond each side. By default 8 in 3D and 32 in 2D, more with blur.", int, 4
    )
    memory: Any = option(
        None,
        'The most memory to plan for on this machine, in bytes or as text such as "8GB". By default all that it '
        "allows. It limits how many tiles run at once.",
        str,
    )
    scheduler: Any = option(
        None,
        "The address of a Dask scheduler, whose workers then do the work. They must see the output folder under the "
        "same path. In Python it may be a distributed.Client. By default all runs on this machine.",
        str,
    )
