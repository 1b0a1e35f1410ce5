"""An array from planes that are read one by one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stochseg.files.formats.limits import check_fits


def stacked(planes: Sequence[Callable[[], Any]], shape: Sequence[int], dtype: np.dtype, lazy: bool) -> Any:
    """(planes, *shape): what each of `planes` gives, now or when it is sliced."""
    if lazy:
        import dask.array

        return dask.array.stack([dask.array.from_delayed(dask.delayed(load)(), shape, dtype) for load in planes])
    check_fits((len(planes), *shape), dtype)
    volume = np.empty((len(planes), *shape), dtype)
    for number, load in enumerate(planes):
        if np.ma.is_masked(plane := load()):
            volume = np.ma.asarray(volume)
        volume[number] = plane
    return volume
