"""HDF5 with one image in it, as ilastik exports."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stochseg.core.image import Image
from stochseg.files.formats.axes import image_of
from stochseg.files.formats.limits import check_fits
from stochseg.files.formats.on_disk import OnDisk


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "ndim", 0) >= 2]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} images {names[:4]}, not one; save each to a file of its own")
        dataset = file[names[0]]
        if lazy:
            data: Any = OnDisk(partial(_load, names[0]), path.absolute(), dataset.shape, dataset.dtype, dataset.chunks)
        else:
            check_fits(dataset.shape, dataset.dtype)
            data = dataset[...]
        notes = dict(dataset.attrs)
    if "axistags" not in notes:
        return Image(data)
    axes = "".join(axis["key"].upper() for axis in json.loads(notes["axistags"])["axes"])
    if "element_size_um" in notes:  # from Fiji's HDF5 plugin
        return image_of(data, axes, dict(zip("XYZ", notes["element_size_um"][::-1], strict=False)), "um")
    return image_of(data, axes)


def _load(name: str, path: Path, index: Any) -> np.ndarray:
    with h5py.File(path, "r") as file:
        return file[name][index]
