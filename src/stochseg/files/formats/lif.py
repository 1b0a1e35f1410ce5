"""Leica LIF, which holds a project's images by their names. Each tile of a mosaic is an image."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import liffile

from stochseg.core.image import Image
from stochseg.files.formats.axes import Index, Readers, by_name, image_of, loaded, readers_of

_AXES = {**{axis: axis for axis in "TZYXC"}, **dict.fromkeys("SλΛ", "C"), "M": "tile", "A": "angle", "L": "loop"}


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    with liffile.LifFile(path) as file:
        # Raw photon counts of FLIM come with images of their intensity.
        found = [image for image in file.images if isinstance(image, liffile.LifImage)]
        if len(file.xml_element.findall(".//Element/Data/Image")) > len(found):
            warnings.warn(
                f"of images in {path.name} that share a name, only the last is read; rename them", stacklevel=2
            )
        readers = []
        for image in found:
            axes = [_AXES.get(axis[0], "part") for axis in image.dims]
            if len({*axes} & {*"ZYX"}) >= 2:
                readers += readers_of(image.path, axes, image.shape, partial(_read, image))
        yield by_name(readers)


def _read(image: Any, index: Index, axes: str, labels: bool, lazy: bool) -> Image:
    metres = {axis: along for axis, along in image.coords.items() if axis in {*"ZYX"}}
    sides = {axis: 1e6 * abs(along[-1] - along[0]) / (len(along) - 1) for axis, along in metres.items()}
    # Colours are put in order in place, so the map must take changes without writing them.
    return image_of(loaded(image.asarray(mode="c", out="memmap")[index], lazy), axes, sides, "um")
