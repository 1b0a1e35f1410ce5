"""Gatan's DM3 and DM4. Their reader is under the GPL, and so is an extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.geometry import METRES, short_unit
from stochseg.core.image import Image
from stochseg.core.installation import lacking
from stochseg.files.formats.axes import Readers, by_name, image_of, in_one_unit, loaded
from stochseg.files.formats.limits import bytes_of, check_whole

try:
    from rsciio.digitalmicrograph import file_reader
except ModuleNotFoundError as error:
    raise ValueError(f"DM3 and DM4 need {lacking('gatan')}") from error


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    try:
        found = file_reader(str(path.absolute()), lazy=True)
    except ValueError as error:
        if "RGBA" not in str(error):
            raise
        found = file_reader(str(path))  # colour cannot be left on disk
    yield by_name(
        (each["metadata"]["General"]["title"] or "image", partial(_read, path, each))
        for each in found
        if each["data"].ndim > 1
    )


def _read(path: Path, signal: dict[str, Any], labels: bool, lazy: bool) -> Image:
    data, described = signal["data"], signal["axes"]
    check_whole(path.stat().st_size, bytes_of(data.shape, data.dtype))
    units = [short_unit(axis["units"]) for axis in described]
    # The last two axes are a picture. One before them is a spectrum, a depth, or else counts exposures.
    axes = "YX"
    for axis, unit in zip(described[-3::-1], units[-3::-1], strict=True):
        is_spectrum = unit in ("eV", "keV") or axis["name"] == "Wavelength"
        axes = ("C" if is_spectrum else "Z" if unit in METRES else "T") + axes
    if axes.count("Z") > 1 or units[-1] in ("eV", "keV"):
        raise ValueError("it holds spectra or a diffraction pattern for each point; export an image from them")
    sizes = {name: (axis["scale"], unit) for name, axis, unit in zip(axes, described, units, strict=True) if unit}
    data = loaded(data, lazy)
    if data.dtype.names:
        data, axes = np.stack([data[colour] for colour in "RGB"], -1), axes + "C"
    return image_of(data, axes, *in_one_unit(sizes))
