"""A first look at every input, which finds bad files, time points, and what it takes to know finished work."""

import logging
import math
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.api import fingerprint
from stochseg.cli.messages import explained
from stochseg.core.geometry import METRES, short_unit
from stochseg.core.image import Image, channels_last, checked_spacing
from stochseg.files.formats.axes import viewable
from stochseg.files.probabilities import with_channels
from stochseg.files.read import read, read_onto
from stochseg.files.settings import MARKS, Settings
from stochseg.tiles.memory import needed

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters of its complaints is raised
_LARGE = 2**25  # bytes on disk, from which a file is read piece by piece, since it may need tiles
_SMALL = 2**20  # values, for which any machine has room

Moment = tuple[int, int] | None  # a time point's number, and how many there are


@dataclass(frozen=True)
class Source:
    """An input, as it was named."""

    path: Path
    name: str
    settings: Settings
    memory: str | None
    visit: str  # another for each command, so that no image is remembered from an earlier one
    companions: dict[str, Path | str] = field(default_factory=dict)  # its own marks, or why it has none

    def frames(self) -> list[Image]:
        return frames(self.path, self.visit, bool(self.settings.options.get("probabilities")))


@dataclass(frozen=True)
class Case:
    """One image to segment: an input, or one of its time points."""

    source: Source
    time: int | None
    options: dict[str, Any]
    prints: dict[str, str]  # the fingerprints of the files among those
    identity: str  # the fingerprint of all that is read
    pixels: str
    shape: tuple[int, ...]  # (*spatial, channels)
    spacing: tuple[float, ...]
    held: int  # the bytes of the whole input

    @property
    def name(self) -> str:
        return self.source.name + ("" if self.time is None else f", time {self.time}")

    @property
    def lacks_marks(self) -> bool:
        return bool(self.source.settings.marks) and self.source.settings.pixels not in ("", self.pixels)

    @property
    def is_tiled(self) -> bool:
        return "tile" in self.options

    @property
    def need(self) -> int:
        """The bytes that its run may take."""
        return self.held + needed(self.shape[:-1], self.options.get("regions", 2), self.shape[-1], at_worst=True)

    def opened(self) -> tuple[Image, dict[str, np.ndarray]]:
        found = self.source.frames()
        frame, time = found[self.time or 0], _moment(self.time or 0, found)
        marks = _marks(self.options, frame, time, self.shape, self.source.settings.marks)
        return replace(frame, unit=_unit(frame, self.options)), marks


@lru_cache(1)
def frames(path: Path, visit: str, are_probabilities: bool) -> list[Image]:
    image = read(path, lazy=size_on_disk(path) > _LARGE)
    return (with_channels(image) if are_probabilities else image).frames()


def size_on_disk(path: Path) -> int:
    return sum(each.stat().st_size for each in (path.iterdir() if path.is_dir() else [path]) if each.is_file())


def pixels_of(image: Image, options: dict[str, Any]) -> np.ndarray:
    """(*spatial, channels)."""
    has_spacing = options.get("spacing", image.spacing) is not None
    return channels_last(viewable(image.data), options.get("channel_axis", image.channel_axis), has_spacing)


def surveyed(source: Source) -> list[Case] | str:
    """Its cases, or why it cannot be segmented."""
    try:
        found = source.frames()
        held = sum(frame.data.nbytes for frame in found if isinstance(frame.data, np.ndarray))
        return [_case(source, frame, _moment(time, found), held) for time, frame in enumerate(found)]
    except (ValueError, OSError, MemoryError) as error:
        return explained(error, source.name).replace(str(source.path), source.name)


def _moment(time: int, found: list[Image]) -> Moment:
    return (time, len(found)) if len(found) > 1 else None


def _unit(frame: Image, options: dict[str, Any]) -> str | None:
    if "unit" not in options:
        return frame.unit
    if (unit := short_unit(options["unit"])) not in METRES:
        raise ValueError(f"unit is {options['unit']!r}, which is not known; give one of {', '.join(METRES)}")
    if frame.unit not in (None, unit):
        raise ValueError(f"its lengths are in {frame.unit}, not {unit}; drop --unit, and give any --spacing in that")
    if options.get("spacing", frame.spacing) is None:
        raise ValueError(f"it does not say how many {unit} a pixel measures; give --spacing too")
    return unit


def _case(source: Source, frame: Image, time: Moment, held: int) -> Case:
    values = pixels_of(frame, source.settings.options)
    pixels, shape = fingerprint.of_pixels(values), values.shape
    options = _options(source, pixels)
    options = _tiling(frame, options, shape, source.memory) | options
    _unit(frame, options)
    marks = _marks(options, frame, time, shape, source.settings.marks)
    prints = {name: fingerprint.of_array(array, bool if name == "mask" else np.uint32) for name, array in marks.items()}
    if "calibration" in options:
        prints["calibration"] = fingerprint.of_file(options["calibration"])
    exact = "" if np.can_cast(values.dtype, np.float32) else fingerprint.of_array(values)
    identity = fingerprint.of_values(
        pixels, exact, frame.spacing, frame.unit, frame.geometry and asdict(frame.geometry)
    )
    spacing = checked_spacing(options.get("spacing", frame.spacing), len(shape) - 1)
    return Case(source, time[0] if time else None, options, prints, identity, pixels, shape, spacing, held)


def _options(source: Source, pixels: str) -> dict[str, Any]:
    """Marks that were drawn on one image are for that image alone."""
    settings = source.settings
    for found in source.companions.values():
        if isinstance(found, str):
            raise ValueError(found)
    options = settings.options | source.companions
    if settings.pixels in ("", pixels):
        return options | settings.marks
    for name in {"mask", "box"} & settings.marks.keys():
        raise ValueError(
            f"the {name} in the settings was made for {settings.image or 'another image'}; "
            f"give --{name} to use it here too, or remove its line from the settings"
        )
    if "seeds" in settings.marks:
        options.pop("connected", None)
    return options


def _tiling(frame: Image, options: dict[str, Any], shape: tuple[int, ...], memory: str | None) -> dict[str, int]:
    """Tiles change a result a little, so that it is part of the settings whether there are any."""
    if memory is None and "halo" not in options and math.prod(shape) < _SMALL:
        return {}
    from stochseg.api.large import needs_tiles
    from stochseg.tiles.grid import Grid

    return {"tile": Grid.of(shape[:-1], None).side} if needs_tiles(frame, options | {"memory": memory}) else {}


def _marks(
    options: dict[str, Any], frame: Image, time: Moment, shape: tuple[int, ...], own: dict[str, Any]
) -> dict[str, np.ndarray]:
    frame = replace(frame, channel_axis=options.get("channel_axis", frame.channel_axis))

    def array(name: str, path: Path) -> np.ndarray:
        try:
            return read_onto(path, frame, name, time)
        except ValueError:
            if path != own.get(name) or not path.name.startswith("settings-"):
                raise
        # It was written with this image's result, whose pixel size need not be the file's.
        return np.asarray(read(path, labels=True).data).reshape(shape[:-1])

    return {name: array(name, path) for name in MARKS if isinstance(path := options.get(name), Path)}
