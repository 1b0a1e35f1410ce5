"""HDF5 with one image in it, as ilastik exports."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stochseg.files.formats.axes import image_of
from stochseg.files.formats.limits import check_fits
from stochseg.image import Image


@dataclass(frozen=True)
class _Dataset:
    """Opens the file for each slice, since an open one cannot be sent to another process."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        with h5py.File(self.path, "r") as file:
            return file[self.name][index]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "ndim", 0) >= 2]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} images {names[:4]}, not one; save each to a file of its own")
        dataset = file[names[0]]
        if not lazy:
            check_fits(dataset.shape, dataset.dtype)
        data: Any = _Dataset(path.absolute(), names[0], dataset.shape, dataset.dtype) if lazy else dataset[...]
        notes = dict(dataset.attrs)
    if "axistags" not in notes:
        return Image(data)
    axes = "".join(axis["key"].upper() for axis in json.loads(notes["axistags"])["axes"])
    if "element_size_um" in notes:  # from Fiji's HDF5 plugin
        return image_of(data, axes, dict(zip("XYZ", notes["element_size_um"][::-1], strict=False)), "um")
    return image_of(data, axes)
