"""The schema of what a tiled run writes down about itself. docs/large.md describes the format."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta

from stochseg.core.geometry import Geometry
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.measure.blocks import BlockGrid
from stochseg.options import MOST_REGIONS
from stochseg.tiles.memory import check_size

FORMAT = 2

Layer = Literal["mask", "seeds", "corrections", "init", "edges", "prior"]
_Count = Annotated[int, Meta(ge=1, le=2**32)]
_Place = Annotated[int, Meta(ge=0, le=2**32)]
_Type = Annotated[str, Meta(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))\Z")]


@dataclass(kw_only=True)
class RunRecord:
    """The image's layout and the options: run.json."""

    stochseg_tiles: Annotated[int, Meta(ge=1)] = FORMAT
    version: str
    kind: Literal["sample", "segment"]
    shape: Annotated[tuple[_Count, ...], Meta(min_length=2, max_length=3)]
    channels: Annotated[int, Meta(ge=1, le=2**16)]
    segmented: Annotated[tuple[_Place, ...], Meta(min_length=1)]
    is_costs: bool = False  # whether the channels are the regions' costs
    dtype: _Type
    spacing: tuple[Annotated[float, Meta(gt=0)], ...]
    unit: str | None
    origin: tuple[float, ...]
    geometry: Geometry | None
    tile: _Count
    layers: dict[Layer, _Type]
    prior_maps: Annotated[int, Meta(ge=1, le=MOST_REGIONS)] = 1
    settings: dict[str, Any]
    run: dict[str, Any]
    draws: _Count
    seed: Annotated[int, Meta(ge=0)] | None

    def __post_init__(self) -> None:
        if not len(self.shape) == len(self.spacing) == len(self.origin) or max(self.segmented) >= self.channels:
            raise ValueError("its shape, spacing, origin and channels do not match")
        check_size(BlockGrid(self.shape, self.tile))


@dataclass(kw_only=True)
class ModelRecord:
    """The notes of model.npz."""

    ids: Annotated[tuple[_Count, ...], Meta(min_length=2, max_length=MOST_REGIONS)]
    halo: _Place
    model: str | dict[str, Any] | None = None
    blur: tuple[float, ...] = ()
    background_label: Annotated[int, Meta(ge=1, le=MOST_REGIONS)] = 1
    sampled_pixels: int = 0
    cautions: tuple[str, ...] = ()
    fitted: dict[str, Any] | None = None  # the entries of a `Model`
    is_calibrated: bool = False
    has_doubt: bool = False  # whether the draws hold doubt about the model
    definition: str | None = None  # as an `Estimate` has it


@dataclass
class TileRecord:
    """The notes of a finished tile."""

    bounds: tuple[tuple[_Place, _Place], ...] | None  # its first and last place inside the mask, along each axis
    diagnostics: Diagnostics | None = None
