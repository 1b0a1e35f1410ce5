"""Zeiss CZI. Each scene is an image, with its tiles laid where the stage was."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import czifile
import numpy as np

from stochseg.core.image import Image
from stochseg.files.formats.axes import Readers, by_name, image_of
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import AGAIN, check_fits, check_whole
from stochseg.files.formats.stacks import stacked
from stochseg.files.formats.values import without_transparent

_APART = {"S": "scene", "B": "block", "V": "view", "I": "illumination", "R": "rotation", "H": "phase"}
_LEAST_COVER = 0.01  # of a mosaic by its tiles; a damaged position would otherwise take gigabytes
_ZSTD, _ZSTD_WITH_HEADER = 5, 6


class MosaicTile(NamedTuple):
    number: int  # in the file's directory
    top: int
    left: int


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    with czifile.CziFile(str(path), multifile=False) as file:
        found: dict[tuple[int, ...], list[int]] = {}
        for number, entry in enumerate(file.subblock_directory):
            if entry.file_part:
                raise ValueError("it is one of several parts; save it from ZEN as a single file")
            if entry.stored_shape == entry.shape:  # the others are coarser levels
                found.setdefault(tuple(_start(entry, axis) for axis in _APART), []).append(number)
        varies = [len(set(starts)) > 1 for starts in zip(*found, strict=True)]

        def name(key: tuple[int, ...]) -> str:
            return "_".join(
                f"{word}{n + 1}" for word, n, shown in zip(_APART.values(), key, varies, strict=True) if shown
            )

        yield by_name((name(key), partial(_read, path.absolute(), file, found[key])) for key in sorted(found))


def _start(entry: Any, axis: str) -> int:
    return entry.start[entry.axes.index(axis)] if axis in entry.axes else 0


def _read(path: Path, file: Any, numbers: list[int], labels: bool, lazy: bool) -> Image:
    entries = {number: file.subblock_directory[number] for number in numbers}
    if any(np.prod(entry.shape) != np.prod(_tile_shape(entry)) for entry in entries.values()):
        raise ValueError("its blocks span several planes, as those of line scans do; export it as OME-TIFF")
    corners = np.array([(_start(entry, "Y"), _start(entry, "X"), 0) for entry in entries.values()])
    corners -= corners.min(0)
    shape = tuple((corners + [_tile_shape(entry) for entry in entries.values()]).max(0).tolist())
    dtype = np.result_type(*{np.dtype(entry.dtype).base for entry in entries.values()})
    if sum(math.prod(entry.shape) for entry in entries.values()) < _LEAST_COVER * math.prod(shape):
        raise ValueError("its tiles lie far apart, and cover next to nothing between them; export each by itself")
    check_fits(shape, dtype, "export a part of it, or convert it to OME-Zarr")
    planes: dict[tuple[int, ...], list[MosaicTile]] = {}
    for number, corner in sorted(
        zip(entries, corners.tolist(), strict=True), key=lambda each: entries[each[0]].mosaic_index or 0
    ):
        planes.setdefault(tuple(_start(entries[number], axis) for axis in "TZC"), []).append(
            MosaicTile(number, *corner[:2])
        )
    grid = [sorted(set(starts)) for starts in zip(*planes, strict=True)]
    if len(planes) < np.prod([len(grid[0]), grid[1][-1] - grid[1][0] + 1, len(grid[2])]):
        raise ValueError("some of its planes are missing, as after an aborted scan; export those that are whole")
    load = partial(_plane_on_disk, path) if lazy else partial(_plane, file)
    data = stacked([partial(load, planes[key], shape, dtype, labels) for key in product(*grid)], shape, dtype, lazy)
    data = data.reshape(*map(len, grid), *shape)[..., : min(shape[-1], 3)]
    distances = ElementTree.fromstring(file.metadata() or "<none/>").iterfind("Metadata/Scaling/Items/Distance")
    sides = {each.get("Id", ""): 1e6 * float(each.findtext("Value") or 0) for each in distances}
    return image_of(data, "TZCYXC", sides, "um")


def _tile_shape(entry: Any) -> list[int]:
    return [entry.shape[entry.axes.index(axis)] for axis in "YX0"]


def _plane_on_disk(path: Path, *what: Any) -> np.ndarray:
    with reading(path), czifile.CziFile(str(path), multifile=False) as file:
        return _plane(file, *what)


def _plane(file: Any, tiles: list[MosaicTile], shape: tuple[int, ...], dtype: np.dtype, labels: bool) -> np.ndarray:
    """Later tiles lie over earlier ones. Where there is none, the data are missing."""
    plane, is_scanned = np.zeros(shape, dtype), np.zeros((*shape[:2], 1), bool)
    for number, top, left in tiles:
        pixels = _pixels(file.subblock_directory[number])
        box = slice(top, top + pixels.shape[0]), slice(left, left + pixels.shape[1])
        plane[box], is_scanned[box] = pixels, True
    return plane if labels else without_transparent(plane, is_scanned, labels)


def _pixels(entry: Any) -> np.ndarray:
    block, shape = entry.data_segment(), _tile_shape(entry)
    if entry.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data().reshape(shape)
    from imagecodecs import zstd_decode  # czifile is older than ZEN's use of it

    packed, dtype = block.data(raw=True), np.dtype(entry.dtype).base
    header = packed[: packed[0]] if entry.compression == _ZSTD_WITH_HEADER else b""
    content: Any = np.empty(np.prod(shape) * dtype.itemsize, np.uint8)
    check_whole(len(zstd_decode(packed[len(header) :], out=content)), len(content))
    if header[1:] == b"\1\1":  # all low bytes come before the high ones
        content = content.reshape(2, -1).T.ravel()
    elif header[1:] not in (b"", b"\1\0"):
        raise ValueError(f"its pixels are packed in a way that is not known; {AGAIN}")
    return content.view(dtype).reshape(shape)[..., [2, 1, 0, 3][: shape[-1]] if shape[-1] > 1 else slice(None)]
