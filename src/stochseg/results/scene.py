"""What a result remembers of its problem."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.models import MODELS, RegionModel

if TYPE_CHECKING:
    from stochseg.plots.sections import Section


@dataclass(frozen=True, eq=False)
class Scene:
    lattice: Lattice
    ids: np.ndarray
    unit: str | None
    model: str | RegionModel | None
    smoothness: float
    temperature: float
    codes: np.ndarray
    shades: np.ndarray | None  # a gray value for each code, to draw the image with

    @classmethod
    def of(cls, energy: BoundEnergy, ids: np.ndarray, unit: str | None) -> "Scene":
        model = next((name for name, model in MODELS.items() if model is energy.model), energy.model)
        model = "none" if model is None and energy.palette is not None else model
        shades = None if energy.palette is None else np.append(energy.palette.brightness, np.nan).astype(np.float32)
        return cls(energy.lattice, ids, unit, model, energy.smoothness, energy.temperature, energy.codes, shades)

    def place(self, region: int | None) -> int:
        """A region's position among the ids."""
        if region not in (ids := self.ids.tolist()):
            raise ValueError(f"there is no region {region!r}; choose from {ids}")
        return ids.index(region)

    def picture(self, section: "Section") -> np.ndarray:
        """A section of the image in gray, with NaN where there are no data."""
        codes = section.of(self.lattice.crop(self.codes))
        return np.full(codes.shape, np.nan) if self.shades is None else self.shades[codes]

    def __str__(self) -> str:
        data = "given costs" if self.model is None else f"model={self.model!r}"
        return (
            f"{' x '.join(map(str, self.lattice.shape))} pixels in {len(self.ids)} regions; "
            f"{data}, smoothness={self.smoothness:g}, temperature={self.temperature:g}"
        )


class Settings:
    """The choices behind an energy or a result. Passed back as options, they state the same energy."""

    scene: Scene

    @property
    def ids(self) -> tuple[int, ...]:
        """The label of each region."""
        return tuple(self.scene.ids.tolist())

    @property
    def model(self) -> str | RegionModel | None:
        """The region model, as given or as chosen. None for given costs."""
        return self.scene.model

    @property
    def smoothness(self) -> float:
        return self.scene.smoothness

    @property
    def temperature(self) -> float:
        return self.scene.temperature
