"""What the viewer saves beside the results, and the new folders that it saves into."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np

import stochseg as ss
from stochseg.core.geometry import Geometry
from stochseg.files.formats import tiff, write_image
from stochseg.napari import messages as m
from stochseg.napari.origin import origin


def new_folder(parent: Path, name: str) -> Path:
    names = (f"{_file_name(name)[:50]}-results" + (f"-{number}" if number > 1 else "") for number in count(1))
    while True:
        with suppress(FileExistsError):
            (folder := parent / next(names)).mkdir()
            return folder


@contextmanager
def removed_if_empty(folder: Path) -> Iterator[Path]:
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def write_copy(folder: Path, image: ss.Image, spacing: tuple[float, ...]) -> None:
    data = image.data if image.channel_axis is None else np.moveaxis(image.data, -1, 0)
    if image.geometry is None and data.dtype == np.float64:  # write_image would round it, and a replay then differs
        tiff.write(folder / "image.tif", data, spacing, image.unit, Geometry("tiff"))
    else:
        write_image(folder / "image", data, spacing, image.unit, image.geometry)


def write_scribbles(folder: Path, layer: m.LayerImage) -> None:
    """So that they lie on the file that their image came from."""
    assert layer.scribbles is not None
    image = origin(layer.image, layer.path).image
    spacing = image.spacing or (1,) * layer.scribbles.ndim
    folder.mkdir(exist_ok=True)
    write_image(folder / _file_name(layer.name), layer.scribbles, spacing, image.unit, image.geometry)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:100].strip("_") or "image"
