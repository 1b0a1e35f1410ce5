"""NumPy's .npy. It names no axes, so the array comes as it is."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from stochseg.core.image import Image
from stochseg.files.formats.limits import bytes_of, check_fits, check_whole


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with path.open("rb") as file:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(file)
        if dtype.hasobject:
            raise ValueError("it holds pickled Python objects, which could run code; save an array of numbers")
        if not lazy:
            check_fits(shape, dtype)
        check_whole(path.stat().st_size, file.tell() + bytes_of(shape, dtype))
    return Image(np.load(path, "r" if lazy else None, allow_pickle=False))
