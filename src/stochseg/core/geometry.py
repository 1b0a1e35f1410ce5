"""Where an image's pixels lie in the world."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # turns RAS coordinates into those of ITK and DICOM, and back
METRES = {"A": 1e-10, "pm": 1e-12, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "inch": 0.0254}
_SPELLINGS = {
    **dict.fromkeys(("micron", "micrometer", "micrometre", "µm", "μm"), "um"),
    **{
        prefix + word: f"{prefix[:1]}m"
        for prefix in ("pico", "nano", "milli", "centi", "")
        for word in ("meter", "metre")
    },
    **dict.fromkeys(("angstrom", "ångström", "å"), "A"),
    **dict.fromkeys(("in", "inche"), "inch"),
    **dict.fromkeys(("pixel", "px", "reference frame", ""), None),
}


@dataclass(frozen=True)
class Geometry:
    """What it takes to write a result so that it lies on its image. `dataclasses.asdict` makes plain JSON of it.

    Attributes
    ----------
    format : str
        The kind of file that results are written as: "tiff", "nifti", "nrrd" or "metaimage".
    affine : list of lists or None
        4 x 4, from a pixel's index along the spatial axes, in the array's order, to RAS coordinates as 3D Slicer has
        them. In 2D the third column is the step to the next slice. None where the file gives no orientation.
    header : dict
        "spacing": the spacing that `affine` stands for. "origin", where there is no affine: the first pixel's position
        along each of the array's axes, in the image's unit. The rest is what that format needs.
    """

    format: str
    affine: list[list[float]] | None = None
    header: dict[str, Any] = field(default_factory=dict)

    def stretch(self, spacing: Sequence[float]) -> np.ndarray:
        """What an affine is multiplied by, on the right, when the user gives another spacing than the file did."""
        ratios = np.ones(4)
        ratios[: len(spacing)] = np.divide(spacing, self.header.get("spacing", spacing))
        return np.diag(ratios)


def to_world(geometry: Geometry | None, spacing: Sequence[float]) -> np.ndarray:
    """4 x 4, from an index to LPS coordinates. With no orientation, x, y and z follow the axes from last to first."""
    if geometry is not None and geometry.affine is not None:
        return LPS @ geometry.affine @ geometry.stretch(spacing)
    ndim, affine = len(spacing), np.eye(4)
    affine[:ndim, :ndim] = np.diag(spacing)[::-1]
    affine[:ndim, 3] = origin_of(geometry, ndim)[::-1]
    return affine


def origin_of(geometry: Geometry | None, ndim: int) -> list[float]:
    """The first pixel's position along each axis, for formats that have no orientation."""
    return (geometry.header if geometry else {}).get("origin", [0.0] * ndim)


def sides_of(steps: np.ndarray) -> np.ndarray:
    """A voxel's sides, from its steps along x, y and z as columns.

    Each is measured at right angles to those before it, so that a voxel sheared by gantry tilt keeps its volume.
    """
    sides = np.abs(np.diag(np.linalg.qr(steps, "r")))
    if not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"its header gives a voxel the sides {sides.tolist()}; mend the header, or export it again")
    return np.array([float(f"{side:.12g}") for side in sides])


def short_unit(name: str | None) -> str | None:
    """One spelling for each unit of length. One that is not known stays as it is."""
    word = (name or "").strip()
    return _SPELLINGS.get(word.lower().removesuffix("s"), word)


def unit_ratio(unit: str | None, other: str | None) -> float:
    """How many of `other` make one `unit`; 1 if either is not known."""
    return METRES[unit] / METRES[other] if unit in METRES and other in METRES else 1.0
