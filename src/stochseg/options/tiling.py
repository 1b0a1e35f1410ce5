"""The options for images that do not fit in memory."""

from dataclasses import dataclass

from stochseg.options.declaration import Options


@dataclass(frozen=True, kw_only=True, eq=False)
class Tiling(Options):
    """How a large image is cut up, and where its tiles run."""
