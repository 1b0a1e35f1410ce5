"""A first look at every input, which finds bad files, time points, and what it takes to know finished work."""

import logging
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.api import fingerprint
from stochseg.cli.messages import explained
from stochseg.files.formats.axes import viewable
from stochseg.files.probabilities import with_channels
from stochseg.files.read import read, read_onto
from stochseg.files.settings import MARKS, Settings
from stochseg.image import Image, channels_last, checked_spacing
from stochseg.tiles.memory import needed

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters of its complaints is raised
_LARGE = 2**25  # bytes on disk, from which a file is read piece by piece, since it may need tiles


@dataclass(frozen=True)
class Source:
    """An input, as it was named."""

    path: Path
    name: str
    settings: Settings
    visit: str  # another for each command, so that no image is remembered from an earlier one
    companions: dict[str, Path | str] = field(default_factory=dict)  # its own marks, or why it has none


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
    def need(self) -> int:
        """The bytes that its run may take."""
        return self.held + needed(self.shape[:-1], self.options.get("regions", 2), self.shape[-1], at_worst=True)

    def opened(self) -> tuple[Image, dict[str, np.ndarray]]:
        frame = frames(self.source.path, self.source.visit, bool(self.options.get("probabilities")))[self.time or 0]
        return frame, _marks(self.options, frame, self.shape[:-1], self.time, self.source.settings)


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
        found = frames(source.path, source.visit, bool(source.settings.options.get("probabilities")))
        held = sum(frame.data.nbytes for frame in found if isinstance(frame.data, np.ndarray))
        return [_case(source, frame, time if len(found) > 1 else None, held) for time, frame in enumerate(found)]
    except (ValueError, OSError, MemoryError) as error:
        return explained(error, source.name)


def _case(source: Source, frame: Image, time: int | None, held: int) -> Case:
    values = pixels_of(frame, source.settings.options)
    pixels, shape = fingerprint.of_pixels(values), values.shape
    options = _options(source, pixels)
    marks = _marks(options, frame, shape[:-1], time, source.settings)
    prints = {name: fingerprint.of_pixels(array != 0 if name == "mask" else array) for name, array in marks.items()}
    if "calibration" in options:
        prints["calibration"] = fingerprint.of_file(options["calibration"])
    exact = fingerprint.of_array(values) if values.itemsize > 2 else ""
    identity = fingerprint.of_values(
        pixels, exact, frame.spacing, frame.unit, frame.geometry and asdict(frame.geometry)
    )
    spacing = checked_spacing(options.get("spacing", frame.spacing), len(shape) - 1)
    return Case(source, time, options, prints, identity, pixels, shape, spacing, held)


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


def _marks(
    options: dict[str, Any], frame: Image, shape: tuple[int, ...], time: int | None, settings: Settings
) -> dict[str, np.ndarray]:
    def array(name: str, path: Path) -> np.ndarray:
        if path == settings.marks.get(name) and settings.pixels:  # its image is known, whatever spacing it was given
            data = read(path, labels=True).data
            return data.reshape(shape) if data.squeeze().shape == tuple(n for n in shape if n > 1) else data
        return read_onto(path, frame, name)

    return {name: array(name, path) for name in MARKS if isinstance(path := options.get(name), Path)}
