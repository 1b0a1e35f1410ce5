"""The images of a run on files. A first reading finds bad files, time points, and the digests of finished work."""

import logging
import math
import secrets
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.batch.errors import explained
from stochseg.core.digest import array_digest
from stochseg.core.geometry import METRES, short_unit
from stochseg.core.image import Image, channels_last
from stochseg.files.companions import Companions, masks_among
from stochseg.files.format_1 import json_digest
from stochseg.files.formats.axes import viewable
from stochseg.files.names import shown_names
from stochseg.files.overlay import read_onto
from stochseg.files.probabilities import chances_of, with_channels
from stochseg.files.read import files_of, read
from stochseg.files.settings import LAYERS, RunSettings, model_name, options_digest
from stochseg.options import Appearance
from stochseg.options.command import Staining, Teaching, among
from stochseg.tiles import memory

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters of its complaints is raised
log = logging.getLogger("stochseg")

_LARGE = 2**25  # bytes on disk, from which a file is read piece by piece, since it may need tiles
_SMALL = 2**20  # values, for which any machine has room


@dataclass(frozen=True)
class InputFile:
    """An input, as it was named."""

    path: Path
    name: str
    settings: RunSettings  # without the models, which need not travel with each file
    memory: str | None
    token: str  # another for each command, so that no image is remembered from an earlier one
    companions: dict[str, Path | str | None] = field(default_factory=dict)  # its own marks, or why it has none

    @property
    def size(self) -> int:
        return _size_on_disk(self.path)

    def frames(self) -> list[Image]:
        return read_frames(self.path, self.token, bool(self.settings.options.get("probabilities")))


@dataclass(frozen=True)
class InputImage:
    """One image to segment: an input, or one of its time points."""

    file: InputFile
    time: int | None
    options: dict[str, Any]
    key: str  # the digest of those
    identity: str  # that of all that is read
    pixels: str  # and that of the pixels alone
    shape: tuple[int, ...]  # (*spatial, channels)
    held: int  # the bytes of the whole input

    @property
    def name(self) -> str:
        return self.file.name + ("" if self.time is None else f", time {self.time}")

    @property
    def is_tiled(self) -> bool:
        return "tile" in self.options

    @property
    def need(self) -> int:
        """The bytes that its run may take."""
        return self.held + memory.needed(self.shape[:-1], self.options.get("regions", 2), self.shape[-1], at_worst=True)

    @property
    def ndim(self) -> int:
        return 3 if sum(length > 1 for length in self.shape[:-1]) == 3 else 2

    @property
    def channel_count(self) -> int:
        """Of those that are segmented."""
        return 1 if self.options.get("probabilities") else len(self.options.get("channels", range(self.shape[-1])))

    @property
    def wanted_models(self) -> dict[str, dict[str, Any]]:
        """The name of each model that it can share with others, and the options that set that one apart."""
        if self.file.settings.command != "cells":
            return {model_name(self.ndim, self.channel_count): {}}
        staining = Staining.of(self.options)
        channels = {"nuclei": staining.nuclei, "cells": staining.cells}
        return {model_name(self.ndim, 1, part): {"channels": [at]} for part, at in channels.items() if at is not None}

    def opened(self) -> tuple[Image, dict[str, Any]]:
        """The image, and its options with arrays in place of files."""
        frame = self.file.frames()[self.time or 0]
        options = self.options | _layers(self.file, self.time, self.options, self.shape)
        frame = replace(frame, unit=_unit(frame, options))
        return _as_prior(frame, options) if options.get("probabilities") else (frame, options)


def input_files(paths: list[Path], name: str, settings: RunSettings, memory: str | None) -> list[InputFile]:
    """Each with the marks of its name, where an option names a folder of those. Marks are not taken for images."""
    folders = {role: path for role in LAYERS if isinstance(path := settings.options.get(role), Path) and path.is_dir()}
    companions = [Companions(folder, role) for role, folder in folders.items()]
    claimed = {path for each in companions for path in each.among(paths)}
    paths = [path for path in paths if path not in claimed]
    if masks := masks_among(paths):
        log.warning(
            f"{len(masks)} file(s) such as {masks[0].name} are named as masks of other images, and are passed over. "
            f"To use them as masks, give --mask {masks[0].parent}"
        )
        paths = [path for path in paths if path not in masks]
    matched = {each.role: each.for_each(paths, optional=each.role in Teaching.names()) for each in companions}
    names, token, settings = [name] if name else shown_names(paths), secrets.token_hex(), replace(settings, models={})
    return [
        InputFile(path.absolute(), name, settings, memory, token, {role: own[number] for role, own in matched.items()})
        for number, (path, name) in enumerate(zip(paths, names, strict=True))
    ]


def images_in(file: InputFile) -> list[InputImage] | str:
    """Its images, or why it cannot be segmented."""
    try:
        frames = file.frames()
        held = sum(frame.data.nbytes for frame in frames if isinstance(frame.data, np.ndarray))
        return [_inspected(file, time if len(frames) > 1 else None, held) for time in range(len(frames))]
    except Exception as error:  # one file's fault must not end a batch
        return explained(error, file.name).replace(str(file.path), file.name)


@lru_cache(1)
def read_frames(path: Path, token: str, are_probabilities: bool) -> list[Image]:
    image = read(path, lazy=_size_on_disk(path) > _LARGE)
    return (with_channels(image) if are_probabilities else image).frames()


def _size_on_disk(path: Path) -> int:
    return sum(each.stat().st_size for each in files_of(path) if each.is_file())


def _inspected(file: InputFile, time: int | None, held: int) -> InputImage:
    frame = file.frames()[time or 0]
    # The shape comes from a stand-in, since even a view of an image that is too large for tiles takes hours to make.
    shape = _pixels(replace(frame, data=np.broadcast_to(False, frame.data.shape)), file.settings.options).shape
    tiling = _tiling(frame, file.settings.options, shape, file.memory)
    if file.settings.command == "cells":
        _check_stains(file.settings.options, shape[-1], bool(tiling))
    values = _pixels(frame, file.settings.options)
    pixels = array_digest(values, np.float32)
    options = tiling | _own_options(file, pixels)
    _unit(frame, options)
    key = options_digest(file.settings.command, options | _layers(file, time, options, shape))
    exact = "" if np.can_cast(values.dtype, np.float32) else array_digest(values)
    identity = json_digest(pixels, exact, frame.spacing, frame.unit, frame.geometry and asdict(frame.geometry))
    return InputImage(file, time, options, key, identity, pixels, shape, held)


def _check_stains(options: dict[str, Any], channels: int, needs_tiles: bool) -> None:
    if needs_tiles:
        raise ValueError("it might not fit in memory, and cells are not found in tiles; crop it into fields")
    for part in options.keys() & {"nuclei", "cells", "foci"}:
        if options[part] >= channels:
            raise ValueError(f"it has {channels} channel(s), but --{part} is {options[part]}; count them from 0")


def _pixels(image: Image, options: dict[str, Any]) -> np.ndarray:
    """(*spatial, channels)."""
    has_spacing = options.get("spacing", image.spacing) is not None
    return channels_last(viewable(image.data), options.get("channel_axis", image.channel_axis), has_spacing)


def _unit(frame: Image, options: dict[str, Any]) -> str | None:
    if "unit" not in options:
        return frame.unit
    if (unit := short_unit(options["unit"])) not in METRES:
        raise ValueError(f"unit is {options['unit']!r}, which is not known; give one of {', '.join(METRES)}")
    if "spacing" not in options and frame.unit not in (None, unit):
        raise ValueError(f"its lengths are in {frame.unit}, not {unit}; drop --unit, or give --spacing too")
    if options.get("spacing", frame.spacing) is None:
        raise ValueError(f"it does not say how many {unit} a pixel measures; give --spacing too")
    return unit


def _own_options(file: InputFile, pixels: str) -> dict[str, Any]:
    """Marks that were drawn on one image are for that image alone."""
    settings = file.settings
    for found in file.companions.values():
        if isinstance(found, str):
            raise ValueError(found)
    options = {name: value for name, value in (settings.options | file.companions).items() if value is not None}
    if settings.pixels in ("", pixels):
        return options | settings.marks
    for name in {"mask", "box", "prior"} & settings.marks.keys():
        raise ValueError(
            f"the {name} in the settings was made for {settings.image or 'another image'}; "
            f"give --{name} to use it here too, or remove its line from the settings"
        )
    if "seeds" in settings.marks:
        options.pop("connected", None)
    return options


def _tiling(frame: Image, options: dict[str, Any], shape: tuple[int, ...], allowed: str | None) -> dict[str, int]:
    """Tiles change a result a little, so that it is part of the settings whether there are any."""
    if allowed is None and "halo" not in options and math.prod(shape) < _SMALL:
        return {}
    from stochseg.api.large import needs_tiles
    from stochseg.measure.blocks import BlockGrid

    if not needs_tiles(frame, options | {"memory": allowed}):
        return {}
    side = options.get("tile", memory.tile_side(shape[:-1]))
    memory.check_size(BlockGrid(shape[:-1], side))
    return {"tile": side}


def _layers(
    file: InputFile, time: int | None, options: dict[str, Any], shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    def array(name: str, path: Path) -> np.ndarray:
        frames = file.frames()
        frame, moment = frames[time or 0], None if time is None else (time, len(frames))
        frame = replace(frame, channel_axis=options.get("channel_axis", frame.channel_axis))
        if path == file.settings.marks.get(name) and path.name.startswith("settings-"):
            # It was written with this image's result, whose pixel size need not be the file's.
            saved = read(path, labels=name != "prior")
            frame = saved if saved.spatial_shape == shape[:-1] else frame
        return read_onto(path, frame, name, moment)

    return {name: array(name, path) for name in LAYERS if isinstance(path := options.get(name), Path)}


def _as_prior(frame: Image, options: dict[str, Any]) -> tuple[Image, dict[str, Any]]:
    """A probability map is the prior of an image that says nothing more. That image shows where region 1 is not."""
    from stochseg.api.layout import chosen_channels

    for name in (among(options, Appearance).keys() | {"prior"} & options.keys()) - {"channels", "channel_axis"}:
        raise ValueError(f"{name} needs an image, but this is a probability map; leave it out")
    whole = np.asarray(_pixels(frame, options))
    values = chosen_channels(whole, Appearance(channels=options.get("channels")))
    chances = chances_of(values, values.shape == whole.shape)
    rest = {name: value for name, value in options.items() if name not in Appearance.names()}
    image = replace(frame, data=1 - chances[0, ..., None], channel_axis=-1)
    return image, rest | {"prior": chances, "model": "none"}
