"""What a result remembers of its problem."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.fitted.model import Model
from stochseg.fitting.numbering import Looks
from stochseg.models import MODELS, RegionModel

if TYPE_CHECKING:
    from stochseg.plots.sections import Section


def gray_picture(values: np.ndarray) -> np.ndarray:
    """A byte a pixel, from standardised values, whose bulk lies within 1 of 0."""
    gray = (
        values @ np.full(values.shape[-1], 127 / values.shape[-1], np.float32)
        if values.shape[-1] > 1
        else values[..., 0] * 127
    )
    gray += 128.5
    return np.fmax(np.clip(gray, 1, 255, out=gray), 0, out=gray).astype(np.uint8)


def checked_index(name: str, value: object, count: int) -> int:
    """The number of an axis or a channel. A negative one counts from the end."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not -count <= value < count:
        raise ValueError(f"{name} is {value!r}, which the image does not have; choose from {list(range(count))}")
    return int(value) % count


@dataclass(frozen=True, eq=False)
class Scene:
    lattice: Lattice
    ids: np.ndarray
    unit: str | None
    model: str | RegionModel | None
    smoothness: float
    temperature: float
    blur: tuple[float, ...]
    gray: np.ndarray | None  # the image, to draw it with: from 1 to 255, and 0 for no data
    cautions: tuple[str, ...] = ()
    pixels: np.ndarray | None = None  # (*spatial, channels): all of the image, to measure intensities in
    appearance: dict[str, Any] = field(default_factory=dict)  # the options that say what of the image was segmented
    geometry: Geometry | None = None
    background_label: int = 1  # the place among the ids, from 1 up, of the region around the objects
    settled: Model | None = None  # the model that was given, or that marks have taught
    numbers: np.ndarray | None = None  # those by which a prior told objects apart, with 0 for none

    @classmethod
    def of(
        cls,
        energy: BoundEnergy,
        ids: np.ndarray,
        unit: str | None,
        gray: np.ndarray | None,
        cautions: tuple[str, ...] = (),
    ) -> "Scene":
        model = next((name for name, model in MODELS.items() if model is energy.model), energy.model)
        model = "none" if model is None and energy.palette is not None else model
        blur = np.zeros(len(energy.lattice.shape))
        blur[energy.lattice.axes] = np.multiply(energy.blur.widths, energy.lattice.sides) if energy.blur else 0
        return cls(
            energy.lattice,
            ids,
            unit,
            model,
            energy.smoothness,
            energy.temperature,
            tuple(blur.round(6).tolist()),
            gray,
            cautions,
        )

    @cached_property
    def fitted(self) -> Model:
        return self.settled or self.choices()

    def choices(self, looks: Looks = ()) -> Model:
        """Its choices, as a model for other images. The regions keep their ids only if their looks are known."""
        chosen = self.appearance.get("channels")
        channels = None if chosen is None else tuple(np.ravel(chosen).tolist())
        ids = tuple(self.ids.tolist() if looks else range(1, 1 + len(self.ids)))
        return Model(
            ids=ids,
            background=ids[self.background_label - 1],
            region_model=self.model,
            smoothness=float(self.smoothness),
            blur=self.blur,
            features=self.appearance.get("features"),
            channels=channels,
            edge_blur=float(self.appearance.get("edge_blur", Model.edge_blur)),
            ndim=len(self.lattice.axes),
            channel_count=len(channels) if channels else self.channels,
            spacing=self.lattice.spacing,
            unit=self.unit,
            looks=looks,
        )

    def place(self, region: int | None) -> int:
        """A region's position among the ids."""
        if region not in (ids := self.ids.tolist()):
            raise ValueError(f"there is no region {region!r}; choose from {ids}")
        return ids.index(region)

    @property
    def channels(self) -> int:
        return 0 if self.pixels is None else self.pixels.shape[-1]

    def unit_to(self, power: int) -> str:
        """The unit of a length, an area or a volume. A spacing that was given without a unit is not in pixels."""
        unit = self.unit or ("px" if set(self.lattice.spacing) == {1} else "units")
        return unit + (f"^{power}" if power > 1 else "")

    def picture(self, section: "Section") -> np.ndarray:
        """A section of the image in gray, with NaN where there are no data."""
        gray = section.of(np.broadcast_to(0, self.lattice.shape) if self.gray is None else self.gray)
        return np.where(gray, gray, np.nan)

    def __str__(self) -> str:
        blur = f", blur=({', '.join(f'{width:.3g}' for width in self.blur)})" if any(self.blur) else ""
        data = "given costs" if self.model is None else f"model={self.model!r}"
        return (
            f"{' x '.join(map(str, self.lattice.shape))} pixels in {len(self.ids)} regions; "
            f"{data}, smoothness={self.smoothness:g}, temperature={self.temperature:g}{blur}"
        )


class Resolved:
    """The choices behind an energy or a result. Passed back as options, they state the same energy."""

    scene: Scene

    @property
    def ids(self) -> tuple[int, ...]:
        """The label of each region."""
        return tuple(self.scene.ids.tolist())

    @property
    def background(self) -> int:
        """The id of the region around the objects: the first, unless another plainly surrounds it."""
        return self.ids[self.scene.background_label - 1]

    @property
    def fitted(self) -> Model:
        """The model behind it, to pass as `model=` for other images, or to save."""
        return self.scene.fitted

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

    @property
    def blur(self) -> tuple[float, ...]:
        """The instrument's blur along each axis, in the units of the spacing. 0 where none is modelled."""
        return self.scene.blur

    @property
    def cautions(self) -> tuple[str, ...]:
        """In plain words, each sign that the model does not fit the image."""
        return self.scene.cautions
