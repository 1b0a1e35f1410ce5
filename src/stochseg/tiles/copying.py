"""The one pass over the user's arrays, which copies them into the run's folder, or compares them with that copy.

All later passes read the copy, so the input may be chunked in any way, and need not be visible to a cluster.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from stochseg.core.jobs import check_cancelled
from stochseg.features.specimen import padding
from stochseg.measure.blocks import Box, Position, within
from stochseg.tiles.folder import IMAGE, TileFolder
from stochseg.tiles.stages import Stages

_MOST_READ = 2**27  # bytes that one task reads at a time
_MOST_PLANE = 2048  # pixels along each side of the plane in which padding is looked for


class InputReaders(NamedTuple):
    """Of boxes of the input. The image's gives (*spatial, channels), and also takes slices with steps."""

    image: Callable[[Box], np.ndarray]
    layers: Mapping[str, Callable[[Box], np.ndarray]]
    chunks: tuple[int, ...]  # the sides of the pieces in which the image is stored


class Padding(NamedTuple):
    """What lies beyond the field of view: a frame in every slice, and constant slices at the ends of a volume."""

    plane: np.ndarray  # where the frame may be, at every `step`th pixel of a slice
    step: int
    value: np.ndarray  # of the frame, in those of the `channels` in which it has just one; it may be NaN
    channels: np.ndarray
    slices: range  # that are no padding as a whole
    share: float

    @classmethod
    def of(cls, readers: InputReaders, shape: tuple[int, ...], channels: tuple[int, ...]) -> "Padding | None":
        """It is looked for in the first, the middle and the last slice."""
        from scipy.ndimage import binary_dilation

        step, count = math.ceil(max(shape[-2:]) / _MOST_PLANE), shape[0] if len(shape) == 3 else 1

        def read(number: int) -> np.ndarray:
            pixels = readers.image((slice(number, number + 1), *(slice(0, n, step) for n in shape[-2:]))[-len(shape) :])
            return pixels.reshape(pixels.shape[-3:])[..., channels]

        sample = np.stack([read(number) for number in sorted({0, count // 2, count - 1})])
        if (found := padding(sample if count > 1 else sample[0])) is None:
            return None
        found = found.reshape(sample.shape[:-1])
        values, plane, ends = sample[found], found[len(found) // 2], [0, count - 1]
        for end, way in (0, 1), (-1, -1):
            while (
                found[end].all() and ends[0] < ends[1] and np.array_equal(read(ends[end]), sample[end], equal_nan=True)
            ):
                ends[end] += way
        kept, is_fixed = range(ends[0], ends[1] + 1), _is_same(values, values[0]).all(0)
        share = 1 - (1 - plane.mean()) * len(kept) / count
        plane = plane if step == 1 else binary_dilation(plane, np.ones((3, 3)))
        return cls(plane, step, values[0][is_fixed], np.array(channels)[is_fixed], kept, share)

    def covers(self, box: Box, pixels: np.ndarray) -> np.ndarray:
        places = np.ix_(*(np.arange(each.start, each.stop) // self.step for each in box[-2:]))
        covered = self.plane[places] & _is_same(pixels[..., self.channels], self.value).all(-1)
        if len(box) == 3:
            covered[[number not in self.slices for number in range(box[0].start, box[0].stop)]] = True
        return covered


def _is_same(values: np.ndarray, value: np.ndarray) -> np.ndarray:
    return (values == value) | (np.isnan(values) & np.isnan(value))


def copy_input(readers: InputReaders, padded: Padding | None, folder: TileFolder, stages: Stages) -> None:
    def write(tile: Position, pixels: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
        if "mask" in folder.plan.layers and "mask" not in arrays:
            box = folder.grid.box(tile)
            arrays["mask"] = np.ones(pixels.shape[:-1], bool) if padded is None else ~padded.covers(box, pixels)
        for name, array in arrays.items():
            folder.write(name, tile, array)

    stages.local.run("reading", partial(_visit, readers, folder, write), _groups(folder, readers.chunks))


def check_input(readers: InputReaders, folder: TileFolder, stages: Stages) -> None:
    def compare(tile: Position, pixels: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
        box = folder.grid.box(tile)
        for name, array in arrays.items():
            if not np.array_equal(folder.array(name)[(..., *box) if name == IMAGE else box], array, equal_nan=True):
                raise ValueError(
                    f"output {folder.path} holds a run on other pixels, mask or marks; choose another folder"
                )

    stages.local.run("reading", partial(_visit, readers, folder, compare), _groups(folder, readers.chunks))


def _groups(folder: TileFolder, chunks: tuple[int, ...]) -> list[tuple[Position, ...]]:
    """Tiles that are read together, so that whole slices are not decoded again for each."""
    grid, spans = folder.grid, [1] * len(chunks)
    pixel_bytes = np.dtype(folder.plan.dtype).itemsize * folder.plan.channels
    room = _MOST_READ // (pixel_bytes * math.prod(min(n, grid.side) for n in grid.shape))
    for axis in reversed(range(len(chunks))):
        spans[axis] = max(min(math.ceil(chunks[axis] / grid.side), room), 1)
        room //= spans[axis]
    runs = ([range(n)[i : i + span] for i in range(0, n, span)] for n, span in zip(grid.counts, spans, strict=True))
    return [tuple(product(*ranges)) for ranges in product(*runs)]


def _visit(readers: InputReaders, folder: TileFolder, use: Callable[..., None], tiles: tuple[Position, ...]) -> None:
    """Hand on each tile's pixels, and its arrays as the folder holds them."""
    grid, types = folder.grid, dict[str, str](folder.plan.layers.items())
    span = tuple(slice(a.start, b.stop) for a, b in zip(grid.box(tiles[0]), grid.box(tiles[-1]), strict=True))
    image = readers.image(span)
    for tile in tiles:
        check_cancelled()
        pixels = image[within(box := grid.box(tile), span)]
        arrays = {name: read(box).astype(types[name]) for name, read in readers.layers.items()}
        planes = np.moveaxis(pixels, -1, 0) if pixels.shape[-1] > 1 else pixels[..., 0]
        use(tile, pixels, arrays | {IMAGE: planes.astype(folder.plan.dtype, copy=False)})
