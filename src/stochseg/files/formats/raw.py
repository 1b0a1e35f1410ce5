"""A block of pixels after a header of text, or in a file beside it, as NRRD and MetaImage keep them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.geometry import Geometry, to_world
from stochseg.files.formats.limits import AGAIN, MOST_DEFLATION, bytes_of, check_fits, check_whole, data_file
from stochseg.files.formats.stacks import stacked


def pixels(
    sources: Sequence[Path], start: int, shape: Sequence[int], dtype: np.dtype, is_packed: bool, lazy: bool
) -> Any:
    """Each source holds an equal share of them, from byte `start`, or at its end if that is negative."""
    if min(shape) < 1 or np.prod(shape, dtype=object) % len(sources):
        raise ValueError(f"its header gives the sizes {tuple(shape)}, which are no image; {AGAIN}")
    if len(sources) > 1:
        share = (int(np.prod(shape)) // len(sources),)
        parts = [partial(pixels, [each.absolute()], start, share, dtype, is_packed, False) for each in sources]
        return stacked(parts, share, dtype, lazy).reshape(shape)
    source, size = sources[0], bytes_of(shape, dtype)
    if is_packed or not lazy:
        check_fits(shape, dtype, "save it without compression and open it with lazy=True")
    if is_packed:
        return _unpacked(source, max(start, 0), size).view(dtype).reshape(shape)
    start = max(source.stat().st_size - size, 0) if start < 0 else start
    check_whole(source.stat().st_size, start + size)
    if lazy:
        return np.memmap(source, dtype, "r", start, tuple(shape))
    return np.fromfile(source, dtype, size // dtype.itemsize, offset=start).reshape(shape)


def _unpacked(source: Path, start: int, size: int) -> np.ndarray:
    """It stops just after `size` bytes, whatever the stream holds."""
    import imagecodecs

    packed = np.fromfile(source, np.uint8, offset=start)
    codec = {b"BZ": "bz2", b"\x1f\x8b": "gzip"}.get(packed[:2].tobytes(), "deflate")
    if codec != "bz2" and size > MOST_DEFLATION * len(packed):
        check_whole(len(packed), size)
    out = np.empty(size + 1, np.uint8)
    if (length := len(getattr(imagecodecs, f"{codec}_decode")(packed, out=out))) > size:
        raise ValueError(f"its pixels do not end where its header says; {AGAIN}")
    check_whole(length, size)
    return out[:size]


def sources_named(header: Path, entry: str, lines: Sequence[str]) -> list[Path]:
    """The files for an entry: a name, LIST for the `lines` that follow, or a pattern with first, last and step."""
    words = entry.split()
    if words[:1] == ["LIST"]:
        return [data_file(header, line.strip()) for line in lines if line.strip()]
    if "%" in entry and len(words) >= 4 and not words[0].partition("%")[2][:3].isdigit():
        first, last, step = map(int, words[1:4])
        return [data_file(header, words[0] % number) for number in range(first, last + (1 if step > 0 else -1), step)]
    return [data_file(header, entry)]


def as_written(
    data: np.ndarray, spacing: tuple[float, ...], geometry: Geometry
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A result with its channels last, its steps along x, y and z as columns, and its origin, in LPS."""
    ndim, dimension = len(spacing), geometry.header["dimension"]
    data = np.moveaxis(data, 0, -1) if data.ndim > ndim else data
    affine = to_world(geometry, spacing)[:dimension]
    steps = affine[:, [*reversed(range(ndim)), *range(ndim, dimension)]]
    return data[None] if dimension > ndim else data, steps, affine[:, 3]
