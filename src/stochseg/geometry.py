"""Where an image's pixels lie in the world."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Geometry:
    """What it takes to write a result so that it lies on its image. `dataclasses.asdict` makes plain JSON of it.

    Attributes
    ----------
    format : str
        The kind of file that results are written as.
    affine : list of lists or None
        4 x 4, from a pixel's index along the spatial axes, in the array's order, to RAS coordinates.
    header : dict
        What else that format needs.
    """

    format: str
    affine: list[list[float]] | None = None
    header: dict[str, Any] = field(default_factory=dict)
