"""Finds a layer's pixels in the file that it came from, so that results keep that file's geometry."""

import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import stochseg as ss
from stochseg.core.geometry import METRES, short_unit
from stochseg.core.image import Image
from stochseg.files import settings_file
from stochseg.files.read import located
from stochseg.files.settings import RunSettings

_KEPT_FILES = 4


class FileOrigin(NamedTuple):
    image: Image
    options: dict[str, Any]  # what the command line must be told, beside the file, to segment the same thing
    is_file: bool = False  # whether the file holds just this image


def origin(shown: Image, path: Path | None) -> FileOrigin:
    """The layer's pixel size holds. If it has none, the file's does, which napari's own readers drop."""
    sizes = {} if shown.spacing is None else {"spacing": list(shown.spacing)}
    stored = _read(path, file.stat().st_mtime_ns) if path and (file := located(path)[0]).exists() else None
    for frame in stored.frames() if stored else []:
        if (channels := _channels_shown(frame, shown)) is None:
            continue
        assert stored is not None and path is not None
        is_file = stored.time_axis is None and not is_saved_run(path)
        has_its_size = shown.spacing is None or (frame.spacing and np.allclose(shown.spacing, frame.spacing, 1e-9, 0))
        if has_its_size and short_unit(shown.unit) in (None, short_unit(frame.unit)):
            return FileOrigin(frame, channels | _typed_spacing(path), is_file)
        is_file &= shown.unit in METRES or frame.unit is None  # settings can replace a file's unit, but not remove it
        return FileOrigin(replace(frame, spacing=shown.spacing, unit=shown.unit), channels | sizes, is_file)
    if stored:
        _refuse_false_depth(stored, shown)
    # A volume that is 3 or 4 pixels wide passes for one only if it has a spacing.
    return FileOrigin(replace(shown, spacing=shown.spacing or (1.0,) * _ndim(shown)), sizes)


def is_saved_run(path: Path) -> bool:
    """Other Zarr folders hold images."""
    root = path / "zarr.json"
    return (path / "run.zarr").is_dir() or (
        root.is_file() and "stochseg" in json.loads(root.read_bytes()).get("attributes", {})
    )


def saved_settings(path: Path) -> RunSettings:
    """Those in a folder of results. A run that was saved by itself has none."""
    return settings_file.load(path) if (path / settings_file.NAME).is_file() else RunSettings("sample", {})


def _typed_spacing(path: Path) -> dict[str, Any]:
    """A pixel size that a saved run was given goes on counting as given, also for a folder."""
    options = saved_settings(path).options
    return {name: options[name] for name in options.keys() & {"spacing"}}


def saved_image(result: Any) -> Image:
    """That which a result was made from."""
    scene = result.scene
    data, channel_axis = (scene.pixels[..., 0], None) if scene.channels == 1 else (scene.pixels, -1)
    return Image(data, scene.lattice.spacing, scene.unit, channel_axis, geometry=scene.geometry)


@lru_cache(_KEPT_FILES)
def _read(path: Path, modified: int) -> Image | None:
    try:
        return saved_image(ss.load(path)) if is_saved_run(path) else ss.read(path)
    except (ValueError, OSError, MemoryError):  # another plugin has read it
        return None


def _channels_shown(frame: Image, shown: Image) -> dict[str, Any] | None:
    """The option that selects the layer's pixels from a frame, or None if they are not there."""

    def matches(data: np.ndarray) -> bool:
        return data.shape == shown.data.shape and np.array_equal(data, shown.data, equal_nan=True)

    if frame.channel_axis is None or shown.channel_axis is not None:
        return {} if _ndim(frame) == _ndim(shown) and matches(frame.data) else None
    found = (channel for channel in range(frame.data.shape[-1]) if matches(frame.data[..., channel]))
    return next(({"channels": [channel]} for channel in found), None)


def _refuse_false_depth(stored: Image, shown: Image) -> None:
    if _ndim(shown) < 3:
        return
    for axis, what in [(stored.time_axis, "time points"), (stored.channel_axis, "channels")]:
        space = stored.frames()[0].data.shape[: _ndim(stored)]
        if axis is not None and shown.data.shape[:3] == (stored.data.shape[axis], *space[-2:]) != space:
            raise ValueError(f"the file says that this axis holds {what}, which are not slices; change Depth")


def _ndim(image: Image) -> int:
    return len(image.spatial_shape)
