"""What the attributes of a saved run may hold. docs/saving.md says what each means."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

Count = Annotated[int, Meta(ge=0, le=2**62)]
Figure = float | Literal["nan", "inf", "-inf"]
Choice = str | dict[str, Any] | None


class ArrayFacts(TypedDict):
    shape: list[Count]
    dtype: str
    crc32: int


class GeometryFacts(TypedDict):
    format: str
    affine: list[list[int | float]] | None
    header: dict[str, Any]


class AppearanceFacts(TypedDict, total=False):
    features: Choice
    channels: int | list[int] | None
    edge_blur: float


class DiagnosticsFacts(TypedDict):
    rhat: dict[str, Figure]
    ess: dict[str, Figure]
    map_ess: Figure
    chains: Count
    draws: Count
    sweeps: Count
    started_apart: bool
    tolerance: NotRequired[float]


class DrawsFacts(TypedDict):
    ends: Annotated[list[Count], Meta(min_length=1)]
    sizes: list[list[Count]]


class TrialFacts(DrawsFacts):
    truth: Count
    unseen: list[float]


class SimulationFacts(TypedDict):
    flattened: bool
    trials: list[TrialFacts]


class RunFacts(TypedDict):
    kind: Literal["posterior", "segmentation"]
    arrays: dict[str, ArrayFacts]
    shape: Annotated[list[Count], Meta(min_length=2, max_length=3)]
    spacing: list[float]
    unit: str | None
    geometry: GeometryFacts | None
    model: Choice
    smoothness: float
    temperature: float
    blur: tuple[float, ...]
    appearance: AppearanceFacts
    cautions: tuple[str, ...]
    background: NotRequired[int]
    fitted: NotRequired[dict[str, Any]]
    # Of a segmentation:
    energy: NotRequired[Figure]
    method: NotRequired[str]
    # Of a posterior:
    diagnostics: NotRequired[DiagnosticsFacts]
    calibrated: NotRequired[bool]
    simulation: NotRequired[SimulationFacts | None]
    definition: NotRequired[str | None]
    stuck: NotRequired[bool]
    exact: NotRequired[DrawsFacts | None]
