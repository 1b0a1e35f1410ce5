"""How much memory a run needs, and how much this process may have."""

import math
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from stochseg.tiles.grid import HALO, SAMPLE_PIXELS, Grid, dimensions
from stochseg.workers import available_cores

BASE = 300 * 2**20  # Python, the libraries and the compiled kernels
MOST_TRIALS = 8  # that run at a time, however many cores there are
_CHANNEL = 10  # bytes a pixel for each beyond the first
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed(shape: tuple[int, ...], regions: int, channels: int, *, at_worst: bool, trials: int = 1) -> int:
    """The bytes at the peak of `sample`: for a sharp image, or at worst with blur and so many trials at a time.

    The figures are from `benchmarks/large.py cases`.
    """
    each = 30 + 15 * regions + trials * (55 + 20 * regions) if at_worst else 26 + 3 * regions
    return math.prod(shape) * (each + _CHANNEL * (channels - 1))


def needed_to_fit(shape: tuple[int, ...], regions: int, channels: int, *, blurred: bool) -> int:
    """The least with which any run ends: that of `segment`."""
    return math.prod(shape) * ((55 + 8 * regions if blurred else 20) + _CHANNEL * (channels - 1))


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
    """As many as there are workers and room for. The run on the mosaic, which comes first, has as many threads."""
    ndim, limit = dimensions(grid.shape), allowed(memory)
    outer = math.prod(min(n, grid.side + 3 * HALO[ndim]) for n in grid.shape)
    tile = outer * (60 + 15 * regions + _CHANNEL * (channels - 1))
    mosaic = (min(math.prod(grid.shape), SAMPLE_PIXELS[ndim] * 3 // 2),)
    for threads in range(workers or available_cores(), 0, -1):
        fit = needed(mosaic, regions, channels, at_worst=True, trials=min(threads, MOST_TRIALS))
        # The allocator holds on to about half of what the mosaic took.
        if (need := BASE + max(threads * tile + fit // 2, fit)) <= limit:
            return threads
    raise ValueError(
        f"even in tiles of {grid.side} this run needs {in_words(need)} of memory, and may have {in_words(limit)}; "
        f"{'give a smaller tile, or ' if tile > fit else ''}allow more memory"
    )


def in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _limits() -> list[int]:
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return [limit for limit in limits if limit > 0]
