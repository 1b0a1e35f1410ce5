"""Zeiss Xradia: TXM holds reconstructed slices, and TXRM projections, which are not slices."""

from functools import partial
from pathlib import Path

import numpy as np
import olefile

from stochseg.core.image import Image
from stochseg.files.formats.axes import image_of
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import bytes_of, check_whole
from stochseg.files.formats.stacks import stacked

_TYPES = {3: "u1", 5: "<u2", 10: "<f4"}
_IMAGES_IN_A_GROUP = 100


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with olefile.OleFileIO(path) as file:

        def info(name: str, dtype: str) -> np.ndarray:
            is_given = file.exists(stream := f"ImageInfo/{name}")
            return np.frombuffer(file.openstream(stream).read(), dtype) if is_given else np.zeros(1, dtype)

        count, *shape = (int(info(name, "<u4")[0]) for name in ("NoOfImages", "ImageHeight", "ImageWidth"))
        if not (count and all(shape)) or (kind := _TYPES.get(int(info("DataType", "<u4")[0]))) is None:
            raise ValueError("it is a compound document with no Xradia image that is known; export it as TIFF")
        check_whole(path.stat().st_size, bytes_of((count, *shape), dtype := np.dtype(kind)))
        load = partial(_plane_on_disk, path.absolute()) if lazy else partial(_plane, file)
        data = stacked([partial(load, number, shape, dtype) for number in range(count)], shape, dtype, lazy)
        suffix, side = path.suffix.lower(), float(str(info("PixelSize", "<f4")[0]))
        is_volume = suffix == ".txm" or (suffix != ".txrm" and not np.ptp(info("Angles", "<f4")))
    return image_of(data, "ZYX" if is_volume else "TYX", dict.fromkeys("ZYX", side), "um")


def _plane_on_disk(path: Path, number: int, shape: list[int], dtype: np.dtype) -> np.ndarray:
    with reading(path), olefile.OleFileIO(path) as file:
        return _plane(file, number, shape, dtype)


def _plane(file: olefile.OleFileIO, number: int, shape: list[int], dtype: np.dtype) -> np.ndarray:
    stream = file.openstream(f"ImageData{number // _IMAGES_IN_A_GROUP + 1}/Image{number + 1}")
    return np.frombuffer(stream.read(), dtype).reshape(shape)
