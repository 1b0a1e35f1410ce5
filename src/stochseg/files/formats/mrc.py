"""MRC: maps, tomograms and stacks of electron micrographs."""

from pathlib import Path

import mrcfile
import numpy as np
from mrcfile.dtypes import HEADER_DTYPE

from stochseg.core.image import Image
from stochseg.files.formats.axes import image_of, loaded
from stochseg.files.formats.limits import AGAIN, check_whole

_STACKS = ".mrcs", ".st", ".ali"  # of particles or of tilts, whatever their headers say
_IMOD = 1146047817


def read(path: Path, labels: bool, lazy: bool) -> Image:
    # mrcfile takes memory for an extended header of any length, so that is checked first.
    check_whole(path.stat().st_size, HEADER_DTYPE.itemsize)
    start = np.fromfile(path, HEADER_DTYPE.newbyteorder("<"), 1)[0]
    is_big = start["mode"] > 2**16 or (start["mode"] == 0 and start["machst"][0] == 0x11)
    check_whole(path.stat().st_size, start.nbytes + int(start["nsymbt"].byteswap() if is_big else start["nsymbt"]))
    with mrcfile.mmap(path, permissive=True) as file:
        header, sizes = file.header, file.voxel_size
        if file.data is None:
            raise ValueError(
                f"it is cut short, or its pixels are of a kind that is not read (mode {header.mode}); {AGAIN}"
            )
        dtype, shape, offset = file.data.dtype, file.data.shape, header.nbytes + int(header.nsymbt)
    stamp, flags = np.frombuffer(header.extra2.tobytes(), header.mode.dtype, 2, 40)
    if dtype == np.int8 and stamp == _IMOD and not flags & 1:
        dtype = np.dtype(np.uint8)
    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    axes = "".join("XYZ"[number - 1] for number in order) if sorted(order) == [1, 2, 3] else "ZYX"
    if len(shape) == 2 or (header.ispg == 0 and header.mz == 1) or path.suffix.lower() in _STACKS:
        axes = "TYX"
    sides = {axis: float(str(sizes[axis.lower()])) for axis in "ZYX"}
    sides = {axis: side for axis, side in sides.items() if np.isfinite(side)}
    data = loaded(np.memmap(path, dtype, "r", offset, shape), lazy)
    # A side of exactly 1 is what IMOD and others write when they know none.
    return image_of(data, f"T{axes}"[-len(shape) :], None if sides.get("X") == 1 else sides, "A")
