"""Nikon ND2. Each stage position is an image."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nd2

from stochseg.core.image import Image
from stochseg.files.formats.axes import Index, Readers, by_name, image_of, loaded, readers_of

_AXES = {**{axis: axis for axis in "TZYXC"}, "S": "C", "P": "position"}


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    with nd2.ND2File(path.absolute()) as file:
        axes = [_AXES.get(axis, "part") for axis in file.sizes]
        yield by_name(readers_of("", axes, file.shape, partial(_read, file)))


def _read(file: nd2.ND2File, index: Index, axes: str, labels: bool, lazy: bool) -> Image:
    # Along an axis that was never calibrated, the library gives a size of 1.
    channels = None if file.is_legacy else file.metadata.channels
    sides = file.voxel_size()
    is_known = channels[0].volume.axesCalibrated if channels else [side != 1 for side in sides]
    known = {axis: side for axis, side, is_stated in zip("XYZ", sides, is_known, strict=True) if is_stated}
    return image_of(loaded(file.to_dask(wrapper=False)[index], lazy), axes, known, "um")
