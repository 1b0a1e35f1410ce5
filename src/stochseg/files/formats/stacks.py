"""A volume from files of one slice each."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.files.formats.limits import check_fits


def stacked(
    load: Callable[[Path], np.ndarray], paths: Sequence[Path], shape: tuple[int, ...], dtype: np.dtype, lazy: bool
) -> Any:
    """(slices, *shape): what `load` gives for each of `paths`, now or when it is sliced."""
    plane = partial(_plane, load, paths[0].name, shape, dtype)
    if lazy:
        import dask.array

        planes = (dask.delayed(plane)(path.absolute()) for path in paths)
        return dask.array.stack([dask.array.from_delayed(each, shape, dtype) for each in planes])
    check_fits((len(paths), *shape), dtype)
    volume = np.empty((len(paths), *shape), dtype)
    for number, path in enumerate(paths):
        volume[number] = plane(path)
    return volume


def _plane(load: Callable[[Path], np.ndarray], first: str, shape: tuple[int, ...], dtype: np.dtype, path: Path) -> Any:
    data = load(path)
    if data.shape != shape or data.dtype.name != dtype.name:
        raise ValueError(
            f"{path.name} is {data.shape} {data.dtype.name} but {first} is {shape} {dtype.name}; "
            "keep only the slices of one volume in the folder"
        )
    return data.astype(dtype, copy=False)
