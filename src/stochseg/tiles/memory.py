"""How much memory a run needs, and how much this process may have."""

import math
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from stochseg.tiles.grid import HALO, SAMPLE_PIXELS, Grid, dimensions
from stochseg.workers import available_cores

BASE = 300 * 2**20  # Python, the libraries and the compiled kernels
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed(shape: tuple[int, ...], regions: int, channels: int, *, at_worst: bool) -> int:
    """The bytes at a run's peak: for a sharp image, or at worst with blur and the trials that correct its bias."""
    each = 40 + 12 * regions if at_worst else 24 + 4 * regions
    return math.prod(shape) * (each + 10 * (channels - 1))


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
    """As many as there are workers and room for. The fit, which comes first, needs the room of one."""
    ndim, limit = dimensions(grid.shape), allowed(memory)
    outer = tuple(min(n, grid.side + 3 * HALO[ndim]) for n in grid.shape)
    each = needed(outer, regions, channels, at_worst=True)
    fit = needed((min(math.prod(grid.shape), SAMPLE_PIXELS[ndim] * 3 // 2),), regions, channels, at_worst=True)
    if (least := BASE + max(each, fit)) > limit:
        cure = "give a smaller tile, or " if each > fit else ""
        raise ValueError(
            f"even in tiles of {grid.side} this run needs {in_words(least)} of memory, and may have {in_words(limit)}; "
            f"{cure}allow more memory"
        )
    return min(workers or available_cores(), (limit - BASE) // each)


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
