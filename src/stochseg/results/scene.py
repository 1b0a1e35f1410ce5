"""What a result remembers of its problem."""

from dataclasses import dataclass

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.models import MODELS, RegionModel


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
        shades = None if energy.palette is None else np.append(energy.palette.brightness, np.nan).astype(np.float32)
        return cls(energy.lattice, ids, unit, model, energy.smoothness, energy.temperature, energy.codes, shades)

    def place(self, region: int) -> int:
        """A region's position among the ids."""
        if region not in (ids := self.ids.tolist()):
            raise ValueError(f"there is no region {region!r}; choose from {ids}")
        return ids.index(region)

    def __str__(self) -> str:
        data = "given costs" if self.model is None else f"model={self.model!r}"
        return (
            f"{' x '.join(map(str, self.lattice.shape))} pixels in {len(self.ids)} regions; "
            f"{data}, smoothness={self.smoothness:g}, temperature={self.temperature:g}"
        )
