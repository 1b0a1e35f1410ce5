"""NIfTI-1 and NIfTI-2. Arrays are (x, y, z)."""

import gzip
import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from stochseg.core.geometry import LPS, Geometry, sides_of, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.axes import arranged, viewable
from stochseg.files.formats.limits import AGAIN, bytes_of, check_fits, check_whole

_UNITS = {1: "m", 3: "um"}  # viewers take all else for millimetres
_MOST_DEFLATION = 1032
_LONGEST_AXIS = 2**15 - 1  # of NIfTI-1


def read(path: Path, labels: bool, lazy: bool) -> Image:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if is_packed else path.open("rb") as file:
        header = _header(file)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        slope, intercept = header.get_slope_inter()
        is_scaled = slope is not None and (slope, intercept) != (1, 0) and not dtype.names
        values = np.result_type(dtype, np.float32) if is_scaled else dtype
        if not lazy:
            check_fits(shape, values)
        offset = max(header.get_data_offset(), header.single_vox_offset)
        if (needed := offset + bytes_of(shape, dtype)) > path.stat().st_size * (_MOST_DEFLATION if is_packed else 1):
            check_whole(path.stat().st_size, needed)
        if not lazy:
            data = np.asarray(ArrayProxy(file, (shape, dtype, offset), mmap=False))
            file.seek(0, os.SEEK_END)  # gzip compares its checksum only there
        elif is_packed or is_scaled or dtype.names:
            data = ArrayProxy(str(path.absolute()), (shape, dtype, offset))
        else:
            data = np.memmap(path, dtype, "r", offset, shape, "F")
    if is_scaled:
        data = viewable(data).astype(values) * values.type(slope) + values.type(intercept)
    axes = "XYZTCCC"[: len(shape)]
    if dtype.names:
        data, axes = np.stack([viewable(data)[colour] for colour in "RGB"], -1), axes + "C"
    data, axes = arranged(data, axes)
    unit = _UNITS.get(int(header["xyzt_units"]) % 8, "mm")
    spacing, geometry = _geometry(header, 3 if "Z" in axes else 2, unit)
    return Image(data, spacing, unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)


def _header(file: Any) -> Any:
    start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(start):
            header = kind(start[: kind.sizeof_hdr])
            if len(shape := header.get_data_shape()) < 2 or min(shape) < 1:
                raise ValueError(f"its header gives the shape {shape}, which is no image; {AGAIN}")
            return header
    raise ValueError(f"it has no whole NIfTI header; unpack it if it holds another format, or {AGAIN}")


def _geometry(header: Any, ndim: int, unit: str) -> tuple[tuple[float, ...], Geometry]:
    forms = {"sform": header.get_sform(coded=True), "qform": header.get_qform(coded=True)}
    sides = np.array([float(str(side)) for side in header["pixdim"][1:4]])  # 0.7, not 0.699999988
    affine = header.get_best_affine() if any(code for _, code in forms.values()) else LPS @ np.diag([*sides, 1])
    if not np.isfinite(affine).all():
        raise ValueError(f"its header places it at NaN or inf; mend the header, or {AGAIN}")
    if not np.allclose(measured := sides_of(affine[:3, :ndim]), sides[:ndim], rtol=1e-5, atol=0):
        sides[:ndim] = measured
    notes = {
        "spacing": sides[:ndim].tolist(),
        "pixdim": header["pixdim"][1:4].tolist(),
        "units": int(header["xyzt_units"]) % 8,
        "dimension": min(len(header.get_data_shape()), 3),
        **{name: [form.tolist(), int(code)] for name, (form, code) in forms.items() if code},
    }
    millimetres = np.diag([unit_ratio(unit, "mm")] * 3 + [1]) @ affine
    return tuple(sides[:ndim].tolist()), Geometry("nifti", millimetres.tolist(), notes)


def write(path: Path, data: np.ndarray, spacing: tuple[float, ...], unit: str | None, geometry: Geometry) -> None:
    notes, stretch = geometry.header, geometry.stretch(spacing)
    has_channels = data.ndim > len(spacing)
    shape = (*data.shape[has_channels:], 1)
    if has_channels:  # the fourth axis is time
        data = np.moveaxis(data, 0, -1).reshape(*shape[:3], 1, -1)
    else:
        data = data.reshape(shape[: notes["dimension"]])
    image = (nibabel.Nifti1Image if max(data.shape) <= _LONGEST_AXIS else nibabel.Nifti2Image)(
        data, None, dtype=data.dtype
    )
    for name, set_form in (("sform", image.header.set_sform), ("qform", image.header.set_qform)):
        if name in notes:
            set_form(notes[name][0] @ stretch, notes[name][1])
    image.header["pixdim"][1:4] = notes["pixdim"] @ stretch[:3, :3]
    image.header["xyzt_units"] = notes["units"]
    image.header.set_intent("vector" if has_channels else "none")
    image.to_filename(path)  # nibabel packs at gzip's fastest level
