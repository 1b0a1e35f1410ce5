"""A fitted model, which holds no pixels. Bound to any part of its image, it gives that part's energy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from stochseg.energy.blur import Blur
from stochseg.energy.bound import BoundEnergy
from stochseg.features.palette import Codebook, Palette
from stochseg.features.quantise import Tree
from stochseg.features.standardise import Scale
from stochseg.fitting.light import Light


@dataclass(frozen=True, eq=False)
class Frozen:
    """A region model whose costs are what they are, whatever the labels. So a region may be missing from a tile."""

    table: np.ndarray

    def fit(self, palette: Palette, counts: np.ndarray) -> None:
        return None

    def costs(self, palette: Palette, parameters: None) -> np.ndarray:
        return self.table


@dataclass(frozen=True, eq=False)
class Fitted:
    scale: Scale
    light: Light | None
    codebook: Codebook
    palette: Palette
    table: np.ndarray  # (codes, regions) costs
    smoothness: float
    temperature: float
    blur: tuple[tuple[float, ...], np.ndarray, float] | None  # its widths, the regions' means and the noise's variance

    @classmethod
    def of(
        cls, energy: BoundEnergy, costs: np.ndarray, scale: Scale, light: Light | None, values: np.ndarray
    ) -> "Fitted":
        """From an energy on these `values`, and the costs of one of its states."""
        assert energy.palette is not None
        table = costs[:-1, 1:] * energy.temperature
        blur = (energy.blur.widths, energy.blur.means, energy.blur.variance) if energy.blur else None
        return cls(
            scale, light, Codebook.of(values), energy.palette, table, energy.smoothness, energy.temperature, blur
        )

    def bound(self, blank: BoundEnergy, pixels: np.ndarray, corner: Sequence[int]) -> BoundEnergy:
        """An energy that lacks its data term, on (*spatial, channels) pixels whose first lies at `corner`."""
        lattice = blank.lattice
        values = self.scale.applied(pixels, lattice.crop(blank.inside))
        if self.light is not None:
            self.light.undo(values, corner)
        codes = lattice.pad(self.codebook.codes(values), fill=len(self.palette))
        return replace(
            blank,
            codes=codes,
            palette=self.palette,
            model=Frozen(self.table),
            smoothness=self.smoothness,
            temperature=self.temperature,
            blur=self.blur and Blur(lattice, self.palette.means[:, 0], codes, *self.blur),
        )

    def arrays(self) -> dict[str, Any]:
        """All of it, as named arrays of numbers."""
        parts: dict[str, Mapping[str, Any]] = {
            "scale": self.scale._asdict(),
            "light": self.light._asdict() if self.light else {},
            "tree": self.codebook.tree._asdict(),
            "palette": {each.name: getattr(self.palette, each.name) for each in fields(Palette)},
            "blur": dict(zip(("widths", "means", "variance"), self.blur or (), strict=False)),
        }
        named = {f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()}
        return named | {"turn": self.codebook.turn, "table": self.table, "weights": [self.smoothness, self.temperature]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Fitted":
        def part(name: str) -> dict[str, Any]:
            return {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(f"{name}.")}

        light, blur, (smoothness, temperature) = part("light"), part("blur"), arrays["weights"].tolist()
        return cls(
            Scale(**part("scale")),
            Light(**light) if light else None,
            Codebook(arrays["turn"], Tree(**part("tree"))),
            Palette(**part("palette")),
            arrays["table"],
            smoothness,
            temperature,
            (tuple(blur["widths"].tolist()), blur["means"], float(blur["variance"])) if blur else None,
        )
