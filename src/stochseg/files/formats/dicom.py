"""DICOM: one file, with one frame or many, or a series of files."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from stochseg.core.image import Image
from stochseg.files.formats import itk
from stochseg.files.formats.dicom_layout import layout_of
from stochseg.files.formats.errors import reading
from stochseg.files.formats.limits import check_fits, check_whole
from stochseg.files.formats.stacks import stacked

_IO = "GDCMImageIO"
_SERIES, _DESCRIPTION, _INSTANCE, _POSITION, _BITS = "0020|000e", "0008|103e", "0008|0018", "0020|0032", "0028|0100"
_IN_TIME = "0020|0100", "0018|1060", "0020|0012", "0020|0013"  # time point, trigger time, acquisition, instance
_PIXEL_SIZES = "0028|0030", "0018|1164", "0018|2010"
_FRAME_TIMES = "0018|1063", "0018|1065"
_SAME_PLACE = 1e-4  # mm; the slices of micro-CT lie ten times as far apart
_MOST_DRIFT = 0.1  # of a slice from its even place, in steps; scanners round positions to as little as 0.1 mm


def read(path: Path, labels: bool, lazy: bool) -> Image:
    header = _header(path)
    check_fits(header.shape, header.dtype, "export it as a series of slices, and open that with lazy=True")
    data, corners = _pixels(header.dtype, path).reshape(header.shape), layout_of(path).corners
    if len(corners) == len(data) > 1:
        order, affine = _grid(header.affine, np.array(corners), [f"frame {n + 1}" for n in range(len(data))])
        return _placed(data[order], "TZYXC", header._replace(affine=affine))
    return _placed(data, "TYXC" if any(tag in header.tags for tag in _FRAME_TIMES) else "ZYXC", header)


def read_series(paths: Sequence[Path], lazy: bool) -> Image:
    headers = {path: _header(path) for path in paths}
    # Copies of one file count once.
    headers = dict({each.tags.get(_INSTANCE) or path: (path, each) for path, each in headers.items()}.values())
    first = next(iter(headers.values()))
    _check_one_series(headers)
    if len(headers) == 1:
        return read(next(iter(headers)), False, lazy)
    paths = sorted(headers, key=lambda path: [float(headers[path].tags.get(tag) or 0) for tag in _IN_TIME])
    corners = np.array([headers[path].affine[:3, 3] for path in paths])
    order, affine = _grid(first.affine, corners, [path.name for path in paths])
    dtype = np.result_type(*{each.dtype for each in headers.values()})  # each slice has a rescale slope of its own
    shape = first.shape[1:] if first.shape[-1] > 1 else first.shape[1:-1]
    data = stacked(partial(_slice, dtype), [paths[number] for number in order.flat], shape, dtype, lazy)
    axes = "TZYXC" if _POSITION in first.tags else "ZTYXC"  # with no positions, slices go by their numbers
    return _placed(data.reshape(*order.shape, *first.shape[1:]), axes, first._replace(affine=affine))


def _check_one_series(headers: dict[Path, itk.Header]) -> None:
    series = Counter((each.tags.get(_SERIES), each.tags.get(_DESCRIPTION, "")) for each in headers.values())
    if len(series) > 1:
        listed = ", ".join(f"{name or uid!r} ({count} files)" for (uid, name), count in series.most_common(5))
        raise ValueError(f"it holds {len(series)} DICOM series: {listed}; give each a folder of its own")
    (first, model), *others = headers.items()
    for path, header in others:
        if header.shape[0] > 1:
            raise ValueError(f"{path.name} holds a volume or a film of its own; name one file, not the folder")
        if header.shape != model.shape or not np.allclose(header.affine[:, :2], model.affine[:, :2], atol=1e-3):
            raise ValueError(
                f"{path.name} differs from {first.name} in size or orientation, as a localiser does; "
                "keep only the slices of one volume in the folder"
            )


def _grid(plane: np.ndarray, corners: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The slices' numbers by (time, z), and the volume's affine. Slices at one position are time points.

    The step between slices is measured, not read from a tag, and so is right under gantry tilt too.
    """
    normal = np.cross(*plane[:3, :2].T)
    heights = corners @ normal / np.linalg.norm(normal)
    upwards = np.argsort(heights)
    columns = [np.sort(each) for each in np.split(upwards, 1 + np.flatnonzero(np.diff(heights[upwards]) > _SAME_PLACE))]
    fewest, most = min(columns, key=len), max(columns, key=len)
    if len(fewest) < len(most):
        raise ValueError(
            f"{len(most)} slices lie where {names[most[-1]]} does, but {len(fewest)} where {names[fewest[0]]} does; "
            "add the missing slices, or keep only one acquisition"
        )
    order, affine = np.stack(columns, 1), plane.copy()
    corners = corners[order[0]]
    affine[:3, 3] = corners[0]
    if len(corners) > 1:
        affine[:3, 2] = step = (corners[-1] - corners[0]) / (len(corners) - 1)
        drift = corners - np.linspace(corners[0], corners[-1], len(corners))
        if np.linalg.norm(drift, axis=1).max() > _MOST_DRIFT * np.linalg.norm(step):
            gaps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
            odd = np.abs(gaps - np.median(gaps)).argmax()
            raise ValueError(
                f"its slices are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} mm, as between "
                f"{names[order[0, odd]]} and {names[order[0, odd + 1]]}; add the missing slices, or resample the series"
            )
    return order, affine


def _placed(data: np.ndarray, axes: str, header: itk.Header) -> Image:
    has_size = any(tag in header.tags for tag in _PIXEL_SIZES) or not np.allclose(header.affine[:2, :2], np.eye(2))
    return itk.placed(data, axes, header.affine, "mm" if has_size else None, "nrrd")


def _header(path: Path) -> itk.Header:
    with reading(path):
        present, header = layout_of(path).pixel_bytes, itk.header_of(path, _IO)
        if present is not None:
            check_whole(present, math.prod(header.shape[:-1]) * int(header.tags.get(_BITS) or 8) // 8)
        return header


def _pixels(dtype: np.dtype, path: Path) -> np.ndarray:
    with reading(path):
        return itk.pixels_of(path, _IO).astype(dtype, copy=False)


def _slice(dtype: np.dtype, path: Path) -> np.ndarray:
    return _pixels(dtype, path)[0]
