"""How much memory a run needs, how much this process may have, and the sizes of tiles that follow."""

import math
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from stochseg.core.threads import available_cores
from stochseg.measure.blocks import BlockGrid

# All by dimension. Larger tiles waste less on their halo. Two of these at a time stay within 2 GiB.
_MOST_SIDE = {2: 1024, 3: 160}
HALO = {2: 32, 3: 8}  # pixels, beyond which a border no longer shows in the probabilities of noisy phantoms
# That the model is fitted on. Its parameters are then known far better than a measurement's bias.
SAMPLE_PIXELS = {2: 2**20, 3: 2**21}
_ROUND = 16  # a side that is a multiple of this can be halved for the pyramid
MOST_PIXELS, MOST_TILES = 10**12, 10**6  # a run holds a note of every tile in memory

BASE = 300 * 2**20  # Python, the libraries and the compiled kernels
# Bytes a pixel, here and below, are from `benchmarks/large.py cases`.
_CHANNEL = 10  # for each beyond the first
_FILTERS = 140  # while features, a prior or a learned model are worked out
_TRIAL, _TRIAL_PIXELS = 45, 2**22  # and how many pixels of trials run side by side
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def dimensions(shape: tuple[int, ...]) -> int:
    """A volume of one slice counts as 2D."""
    return 3 if len(shape) == 3 and 1 not in shape else 2


def tile_side(shape: tuple[int, ...]) -> int:
    """The least that needs no more tiles than the largest would."""
    most = _MOST_SIDE[dimensions(shape)]
    return max(_ROUND * math.ceil(n / math.ceil(n / most) / _ROUND) for n in shape)


def check_size(grid: BlockGrid) -> None:
    if math.prod(grid.shape) > MOST_PIXELS:
        raise ValueError(
            f"the image has {' x '.join(f'{n:,}' for n in grid.shape)} pixels, and even tiles take at most "
            f"{MOST_PIXELS:.0e}; check the file, or crop or bin the image"
        )
    if (tiles := math.prod(grid.counts)) > MOST_TILES:
        raise ValueError(
            f"tiles of {grid.side} make {tiles:,}, and a run takes at most {MOST_TILES:,}; give a larger tile"
        )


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


def tiles_at_once(
    grid: BlockGrid, regions: int, channels: int, memory: Any, workers: int | None, reach: int = 0
) -> int:
    """As many as there are workers and room for. `reach` is that of any filters, in pixels."""
    ndim, limit = dimensions(grid.shape), allowed(memory)
    sampled, read = (math.prod(min(n, grid.side + more) for n in grid.shape) for more in (3 * HALO[ndim], 2 * reach))
    tile = max(_blurred_run(sampled, regions, channels), read * _FILTERS if reach else 0)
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
