"""HDF5 as ilastik, Fiji and scripts write it, and the formats built on it: Imaris and MATLAB 7.3."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stochseg.core.geometry import short_unit
from stochseg.core.image import Image
from stochseg.files.formats.axes import (
    Index,
    Reader,
    Readers,
    axis_named,
    by_name,
    image_of,
    loaded,
    part_of,
    readers_of,
    viewable,
)
from stochseg.files.formats.limits import data_file
from stochseg.files.formats.on_disk import OnDisk

_IMARIS = "DataSet/ResolutionLevel 0"
_FIJI = re.compile(r"t(\d+)/channel(\d+)")
_AXIS_NOTES = "axes", "axis_names", "dimension_names", "DIMENSION_LABELS", "_ARRAY_DIMENSIONS"


@contextmanager
def images(path: Path) -> Iterator[Readers]:
    with h5py.File(path, "r") as file:
        datasets = dict(_datasets(path, file))
        if _IMARIS in file and "DataSetInfo/Image" in file:
            yield {"": partial(_read_imaris, path, file, datasets)}
        elif len(datasets) > 1 and all(map(_FIJI.fullmatch, datasets)):
            yield {"": partial(_read_fiji, path, datasets)}
        else:
            yield by_name(reader for name, dataset in datasets.items() for reader in _readers(path, name, dataset))


def _datasets(path: Path, file: h5py.File) -> Iterator[tuple[str, h5py.Dataset]]:
    """Those that could be images. A link to another file is checked before it is followed."""
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    for link in links.values():
        if isinstance(link, h5py.ExternalLink):
            data_file(path, link.filename)
    for name, link in links.items():
        if isinstance(link, h5py.SoftLink) or name.startswith("#"):  # an alias, or MATLAB's own
            continue
        members = {name: file[name]}
        if isinstance(link, h5py.ExternalLink) and isinstance(group := members.pop(name), h5py.Group):
            group.visititems(lambda inner, node, name=name, found=members: found.update({f"{name}/{inner}": node}))
        elif not members:
            members[name] = group
        for own, node in members.items():
            is_numbers = isinstance(node, h5py.Dataset) and node.shape and node.dtype.kind in "biuf"
            if is_numbers and sum(length > 1 for length in node.shape) >= 2 and _text(node, "MATLAB_class") != "char":
                yield own, node


def _text(node: Any, key: str) -> str:
    """Imaris spells its attributes letter by letter."""
    return "".join(
        each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in np.ravel(node.attrs.get(key, ""))
    )


def _check_storage(path: Path, dataset: h5py.Dataset) -> None:
    """A dataset's pixels may be in other files, which must be in the folder, and may need a codec."""
    own = Path(dataset.file.filename)
    if own != path and not own.absolute().is_relative_to(path.absolute().parent):
        data_file(path, str(own))
    if dataset.external:
        raise ValueError("its pixels are in a raw file outside it; copy them into it with h5repack")
    for name, inner in (
        {(each.file_name, each.dset_name) for each in dataset.virtual_sources()} if dataset.is_virtual else ()
    ):
        with h5py.File(source := own if name == "." else data_file(own, name), "r") as file:
            _check_storage(source, dict(_datasets(source, file)).get(inner.lstrip("/")) or file[inner])
    layout = dataset.id.get_create_plist()
    for code, _, _, name in map(layout.get_filter, range(layout.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            codec = name.decode("latin-1").partition(";")[0] or f"filter {code}"
            raise ValueError(f"it is packed with {codec}, which is not read; save it with gzip or no compression")


def _unloaded(path: Path, name: str, dataset: h5py.Dataset, lazy: bool) -> Any:
    _check_storage(path, dataset)
    return (
        OnDisk(partial(_load, name), path.absolute(), dataset.shape, dataset.dtype, dataset.chunks) if lazy else dataset
    )


def _load(name: str, path: Path, index: Any) -> np.ndarray:
    with h5py.File(path, "r") as file:
        return file[name][index]


def _readers(path: Path, name: str, dataset: h5py.Dataset) -> list[tuple[str, Reader]]:
    def read(index: Index, axes: str, labels: bool, lazy: bool) -> Image:
        data = loaded(part_of(_unloaded(path, name, dataset, lazy), index), lazy)
        return image_of(data, axes, *_voxel_size(dataset)) if axes else Image(data)

    if axes := _axes(dataset):
        return readers_of(name, axes, dataset.shape, read)
    return [(name, partial(read, (), ""))]


def _axes(dataset: h5py.Dataset) -> list[str]:
    """What its axes are, if it says so."""
    notes, shape = dataset.attrs, dataset.shape
    if "MATLAB_class" in notes:  # which stores the transpose
        is_colour = shape[-3:-2] == (3,) and dataset.dtype == np.uint8
        return [*("TCXY" if is_colour else "TZXY")[-len(shape) :]] if len(shape) <= 4 else []
    stated = [[axis["key"] for axis in json.loads(notes["axistags"])["axes"]]] if "axistags" in notes else []
    for key in _AXIS_NOTES:
        names = np.ravel(notes.get(key, ())).tolist()
        stated.append(names if len(names) > 1 else [*re.sub(r"\W", "", _text(dataset, key))])
    for axes in ([axis_named(name) for name in names] for names in stated):
        if len(axes) == len(shape) and len({*axes} & {*"ZYX"}) >= 2:
            return axes
    if "element_size_um" not in notes:
        return []
    space = "ZYX"[-min(len(notes["element_size_um"]), len(shape)) :]
    if len(shape) == len(space) + 1:  # the shorter end holds the channels
        return [*space, "C"] if shape[-1] < shape[0] else ["C", *space]
    return [*f"TC{space}"[-len(shape) :]]


def _voxel_size(dataset: h5py.Dataset) -> tuple[dict[str, float], str]:
    """Fiji's HDF5 plugin gives it as (z, y, x)."""
    sides = [float(str(side)) for side in dataset.attrs.get("element_size_um", ())]  # 0.7, not 0.699999988
    return dict(zip("XYZ", sides[::-1], strict=False)), "um"


def _joined(path: Path, datasets: dict[str, h5py.Dataset], pattern: re.Pattern[str], lazy: bool) -> Any:
    """(time, channels, ...) from a dataset for each. The `pattern` finds both numbers in its name."""
    names = {(int(found[1]), int(found[2])): name for name in datasets if (found := pattern.fullmatch(name))}
    times, channels = (sorted(set(numbers)) for numbers in zip(*names, strict=True))
    if len(names) < len(times) * len(channels):
        raise ValueError("some of its time points lack a channel; export it again")
    arrays = {key: viewable(_unloaded(path, name, datasets[name], lazy)) for key, name in names.items()}
    return np.stack([np.stack([arrays[time, channel] for channel in channels]) for time in times])


def _read_fiji(path: Path, datasets: dict[str, h5py.Dataset], labels: bool, lazy: bool) -> Image:
    first = next(iter(datasets.values()))
    axes = "".join(_axes(first)) or "ZYX"[-first.ndim :]
    return image_of(loaded(_joined(path, datasets, _FIJI, lazy), lazy), f"TC{axes}", *_voxel_size(first))


def _read_imaris(path: Path, file: h5py.File, datasets: dict[str, h5py.Dataset], labels: bool, lazy: bool) -> Image:
    """The finest level, without the padding that fills its last chunks."""
    pattern = re.compile(rf"{_IMARIS}/TimePoint (\d+)/Channel (\d+)/Data")
    info, first = file["DataSetInfo/Image"], file[f"{_IMARIS}/TimePoint 0/Channel 0"]
    lengths = {axis: int(_text(first, f"ImageSize{axis}") or _text(info, axis)) for axis in "ZYX"}
    data = _joined(path, datasets, pattern, lazy)[(..., *map(slice, lengths.values()))]
    low, high = (
        {axis: float(_text(info, f"Ext{end}{n}") or 0) for n, axis in enumerate("XYZ")} for end in ("Min", "Max")
    )
    sides = {axis: abs(high[axis] - low[axis]) / lengths[axis] for axis in "ZYX"}
    origin = {axis: low[axis] + sides[axis] / 2 for axis in "ZYX"}
    return image_of(loaded(data, lazy), "TCZYX", sides, short_unit(_text(info, "Unit") or "um"), origin)
