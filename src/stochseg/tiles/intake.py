"""The one pass over the user's arrays, which fingerprints them and copies them into the run's folder.

All later passes read the copy, so the input may be chunked in any way, and need not be visible to a cluster.
"""

import hashlib
import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from stochseg.features.specimen import padding
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import IMAGE, Folder
from stochseg.tiles.grid import Box, Grid, Index, within
from stochseg.tiles.scheduler import check_wanted

_MOST_READ = 2**27  # bytes that one task reads at a time
_MOST_PLANE = 2048  # pixels along each side of the plane in which padding is looked for


class Source(NamedTuple):
    """Readers of boxes. The image's gives (*spatial, channels), and also takes slices with steps."""

    image: Callable[[Box], np.ndarray]
    layers: Mapping[str, Callable[[Box], np.ndarray]]
    chunks: tuple[int, ...]  # the sides of the pieces in which the image is stored


class Frame(NamedTuple):
    """Constant padding around the field of view."""

    plane: np.ndarray  # where it may be, at every `step`th pixel of a slice
    step: int
    value: np.ndarray  # in each channel that is segmented
    channels: list[int]

    @classmethod
    def of(cls, source: Source, shape: tuple[int, ...], channels: list[int]) -> "Frame | None":
        from scipy.ndimage import binary_dilation

        step = math.ceil(max(shape[-2:]) / _MOST_PLANE)
        middle = [slice(n // 2, n // 2 + 1) for n in shape[:-2]]
        pixels = source.image((*middle, *(slice(0, n, step) for n in shape[-2:])))[..., channels]
        pixels = pixels[0] if middle else pixels
        if (plane := padding(pixels)) is None:
            return None
        return cls(plane if step == 1 else binary_dilation(plane, np.ones((3, 3))), step, pixels[0, 0], channels)

    def outside(self, box: Box, pixels: np.ndarray) -> np.ndarray:
        places = np.ix_(*(np.arange(each.start, each.stop) // self.step for each in box[-2:]))
        return self.plane[places] & (pixels[..., self.channels] == self.value).all(-1)


def take_in(source: Source, frame: Frame | None, folder: Folder, crew: Crew, *, copy: bool) -> str:
    """The input's fingerprint."""
    grid = folder.grid
    groups = _groups(grid, source.chunks, np.dtype(folder.plan["dtype"]).itemsize * folder.plan["channels"])
    task = partial(_take_group, source, frame, folder, copy)
    digests = {tile: digest for found in crew.local.map("reading", task, groups) for tile, digest in found.items()}
    return hashlib.sha256(b"".join(digests[tile] for tile in grid.tiles)).hexdigest()


def _groups(grid: Grid, chunks: tuple[int, ...], pixel_bytes: int) -> list[tuple[Index, ...]]:
    """Tiles that are read together, so that whole slices are not decoded again for each."""
    spans = [1] * len(chunks)
    room = _MOST_READ // (pixel_bytes * math.prod(min(n, grid.side) for n in grid.shape))
    for axis in reversed(range(len(chunks))):
        spans[axis] = max(min(math.ceil(chunks[axis] / grid.side), room), 1)
        room //= spans[axis]
    runs = ([range(n)[i : i + span] for i in range(0, n, span)] for n, span in zip(grid.counts, spans, strict=True))
    return [tuple(product(*ranges)) for ranges in product(*runs)]


def _take_group(
    source: Source, frame: Frame | None, folder: Folder, copy: bool, tiles: tuple[Index, ...]
) -> dict[Index, bytes]:
    grid, digests = folder.grid, {}
    span = tuple(slice(a.start, b.stop) for a, b in zip(grid.box(tiles[0]), grid.box(tiles[-1]), strict=True))
    image = source.image(span)
    for tile in tiles:
        check_wanted()
        box = grid.box(tile)
        pixels = image[within(box, span)]
        arrays = {name: read(box).astype(folder.plan["layers"][name]) for name, read in source.layers.items()}
        if "mask" in folder.plan["layers"] and "mask" not in arrays:
            arrays["mask"] = np.ones(pixels.shape[:-1], bool) if frame is None else ~frame.outside(box, pixels)
        planes = np.moveaxis(pixels, -1, 0) if pixels.shape[-1] > 1 else pixels[..., 0]
        arrays[IMAGE] = planes.astype(folder.plan["dtype"], copy=False)
        digest = hashlib.sha256()
        for name, array in arrays.items():
            digest.update(np.ascontiguousarray(array).data)
            if copy:
                folder.write(name, tile, array)
        digests[tile] = digest.digest()
    return digests
