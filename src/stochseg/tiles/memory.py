"""How much memory a run needs, and how much this process may have."""

import math
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from stochseg.core.threads import available_cores
from stochseg.tiles.grid import HALO, SAMPLE_PIXELS, Grid, dimensions

BASE = 300 * 2**20  # Python, the libraries and the compiled kernels
# Bytes a pixel, here and below, are from `benchmarks/large.py cases`.
_CHANNEL = 10  # for each beyond the first
_TRIAL, _TRIAL_PIXELS = 45, 2**22  # and how many pixels of trials run side by side
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed(shape: tuple[int, ...], regions: int, channels: int, *, at_worst: bool) -> int:
    """The bytes at the peak of `sample`: for a sharp image, or at worst with blur and the trials behind an interval."""
    pixels = math.prod(shape)
    if not at_worst:
        return pixels * (26 + 3 * regions + _CHANNEL * (channels - 1))
    return _blurred_run(pixels, regions, channels) + _TRIAL * min(8 * pixels, _TRIAL_PIXELS)


def needed_to_fit(shape: tuple[int, ...], regions: int, channels: int, *, blurred: bool) -> int:
    """The least with which any run ends: that of `segment`."""
    return math.prod(shape) * ((34 + 6 * regions if blurred else 20) + _CHANNEL * (channels - 1))


def allowed(memory: Any) -> int:
    """The option `memory` in bytes. By default the machine's, or less under a container's or a process's limit."""
    if memory is None:
        return min(_limits())
    from dask.utils import parse_bytes

    with suppress(ValueError, OverflowError):
        if isinstance(memory, str | Real) and (size := parse_bytes(memory)) >= 2**20:
            return int(size)
    raise ValueError(f'memory is {memory!r}, which is no size to work in; give one with its unit, such as "8GB"')


def tiles_at_once(grid: Grid, regions: int, channels: int, memory: Any, workers: int | None) -> int:
    """As many as there are workers and room for."""
    ndim, limit = dimensions(grid.shape), allowed(memory)
    tile = _blurred_run(math.prod(min(n, grid.side + 3 * HALO[ndim]) for n in grid.shape), regions, channels)
    fit = needed((min(math.prod(grid.shape), SAMPLE_PIXELS[ndim] * 3 // 2),), regions, channels, at_worst=True)
    held = BASE + fit // 2  # the allocator keeps about half of what the mosaic took
    if (need := max(held + tile, BASE + fit)) > limit:
        raise ValueError(
            f"even in tiles of {grid.side} this run needs {in_words(need)} of memory, and may have {in_words(limit)}; "
            f"{'give a smaller tile, or ' if need > BASE + fit else ''}allow more memory"
        )
    return min(workers or available_cores(), (limit - held) // tile)


def in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _blurred_run(pixels: int, regions: int, channels: int) -> int:
    return pixels * (42 + 20 * regions + _CHANNEL * (channels - 1))


def _limits() -> list[int]:
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return [limit for limit in limits if limit > 0]
