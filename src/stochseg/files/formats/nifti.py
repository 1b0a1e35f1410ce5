"""NIfTI-1 and NIfTI-2, also as a pair of .hdr and .img, with Analyze and FreeSurfer's MGZ. Arrays are (x, y, z)."""

import gzip
import os
import re
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.freesurfer.mghformat import MGHHeader

from stochseg.core.geometry import LPS, Geometry, sides_of, unit_ratio
from stochseg.core.image import Image
from stochseg.files.formats.axes import arranged, usual_unit, viewable
from stochseg.files.formats.limits import AGAIN, MOST_DEFLATION, bytes_of, check_fits, check_whole, data_file
from stochseg.files.formats.values import calibrated

_UNITS = {1: "m", 2: "mm", 3: "um"}
_LONGEST_AXIS = 2**15 - 1  # of NIfTI-1


def read(path: Path, labels: bool, lazy: bool) -> Image:
    header, source, offset = _header(path)
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    if len(shape) < 2 or min(shape) < 1:
        raise ValueError(f"its header gives the shape {shape}, which is no image; {AGAIN}")
    slope, intercept = header.get_slope_inter()
    is_scaled = slope is not None and (slope, intercept) != (1, 0) and not dtype.names
    values = np.result_type(dtype, np.float32) if is_scaled else dtype
    if not lazy:
        check_fits(shape, values)
    with _opened(source) as file:
        is_packed, size = isinstance(file, gzip.GzipFile), source.stat().st_size
        if (needed := offset + bytes_of(shape, dtype)) > size * (MOST_DEFLATION if is_packed else 1):
            check_whole(size, needed)
        if not lazy:
            data = np.asarray(ArrayProxy(file, (shape, dtype, offset), mmap=False))
            file.seek(0, os.SEEK_END)  # gzip compares its checksum only there
        elif is_packed or is_scaled or dtype.names:
            data = ArrayProxy(str(source.absolute()), (shape, dtype, offset))
        else:
            data = np.memmap(source, dtype, "r", offset, shape, "F")
    if is_scaled:
        data = calibrated(data, slope, intercept, values)
    axes = "XYZTCCC"[: len(shape)]
    if dtype.names:
        data, axes = np.stack([viewable(data)[colour] for colour in "RGB"], -1), axes + "C"
    data, axes = arranged(data, axes, space="XYZ")
    spacing, unit, geometry = _geometry(header, 3 if "Z" in axes else 2)
    return Image(data, spacing, unit, -1 if "C" in axes else None, 0 if "T" in axes else None, geometry)


def files(path: Path) -> list[Path]:
    return [path, _header(path)[1]]


def _opened(path: Path) -> Any:
    with path.open("rb") as file:
        is_packed = file.read(3) == b"\x1f\x8b\x08"
    return gzip.open(path) if is_packed else path.open("rb")


def _header(path: Path) -> tuple[Any, Path, int]:
    """A NIfTI header whatever the file has, the file that holds the pixels, and where they start in it."""
    with _opened(path) as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
    if start.startswith(b"\0\0\0\1"):
        own = MGHHeader(start[: MGHHeader.template_dtype.itemsize])
        header = nibabel.Nifti1Header()
        header.set_data_shape(own.get_data_shape())
        header.set_data_dtype(own.get_data_dtype())
        header = header.as_byteswapped(">") if header.endianness == "<" else header
        header.set_qform(own.get_affine(), "scanner")
        header.set_sform(own.get_affine(), "scanner")
        header.set_xyzt_units("mm")
        return header, path, own.get_data_offset()
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header, nibabel.Spm2AnalyzeHeader, nibabel.AnalyzeHeader):
        if kind.may_contain_header(start):
            own = kind(start[: kind.sizeof_hdr])
            if isinstance(own, nibabel.Nifti1Header):
                if b"+" in own["magic"].item():
                    return own, path, max(own.get_data_offset(), own.single_vox_offset)
                return own, _pixel_file(path), own.get_data_offset()
            header = nibabel.Nifti1Header.from_header(own)
            header = header if header.endianness == own.endianness else header.as_byteswapped()
            header.set_slope_inter(*own.get_slope_inter())
            return header, _pixel_file(path), own.get_data_offset()
    raise ValueError(f"it has no whole NIfTI header; unpack it if it holds another format, or {AGAIN}")


def _pixel_file(header: Path) -> Path:
    stem = re.sub(r"(?i)\.hdr(\.gz)?$", "", header.name)
    names = [f"{stem}.{suffix}" for suffix in ("img", "img.gz", "IMG")]
    return data_file(header, next((name for name in names if header.with_name(name).is_file()), names[0]))


def _geometry(header: Any, ndim: int) -> tuple[tuple[float, ...], str | None, Geometry]:
    forms = {"sform": header.get_sform(coded=True), "qform": header.get_qform(coded=True)}
    sides = np.array([float(str(side)) for side in header["pixdim"][1:4]])  # 0.7, not 0.699999988
    affine = header.get_best_affine() if any(code for _, code in forms.values()) else LPS @ np.diag([*sides, 1])
    if not np.isfinite(affine).all():
        raise ValueError(f"its header places it at NaN or inf; mend the header, or {AGAIN}")
    if not np.allclose(measured := sides_of(affine[:3, :ndim]), sides[:ndim], rtol=1e-5, atol=0):
        sides[:ndim] = measured
    notes: dict[str, Any] = {
        "spacing": sides[:ndim].tolist(),
        "pixdim": header["pixdim"][1:4].tolist(),
        "units": int(header["xyzt_units"]) % 8,
        "dimension": min(len(header.get_data_shape()), 3),
        **{name: [form.tolist(), int(code)] for name, (form, code) in forms.items() if code},
    }
    unit = _UNITS.get(notes["units"]) or usual_unit(affine)
    millimetres = np.diag([unit_ratio(unit, "mm")] * 3 + [1]) @ affine
    return tuple(sides[:ndim].tolist()), unit, Geometry("nifti", millimetres.tolist(), notes)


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
