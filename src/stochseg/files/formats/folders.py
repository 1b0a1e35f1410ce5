"""Which of a folder's files are the slices of a volume, and in what order."""

import os
import re
from itertools import pairwise
from pathlib import Path

from natsort import natsorted, ns

from stochseg.files.formats import FORMATS, SHARED_SUFFIXES, format_in, format_named

_DICOM = FORMATS["dicom"]
# Directories, presentation states, raw data, reports, documents and treatment plans are DICOM, but hold no image.
_NO_PIXELS = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(11|66(?!\.4)|88|104|481\.[3-9]))(?!\d)")
_PREVIEW = re.compile(r"_(spr|arc|pp\d)$|preview|thumb|overview|scout|screenshot", re.IGNORECASE)

# What the number in a name may count instead of slices, by the word before it.
_COUNTED = {
    **dict.fromkeys(("t", "tp", "time", "timepoint"), "T"),
    **dict.fromkeys(("c", "ch", "channel", "wavelength", "lambda"), "C"),
    **dict.fromkeys(("pos", "position", "xy", "tile", "well", "site", "field", "fov", "scene"), ""),
}


def is_image_file(path: Path) -> bool:
    named = format_named(path)
    if path.suffix.lower() in SHARED_SUFFIXES:
        return _is_visible_file(path) and os.access(path, os.R_OK) and format_in(path) is named
    if not _is_visible_file(path) or named not in (None, _DICOM):
        return _is_visible_file(path)
    return _has_pixels(path) if _is_dicom(path) else named is _DICOM


def images_in(folder: Path) -> list[Path]:
    return list(filter(is_image_file, _files_in(folder)))


def holds_dicom(folder: Path) -> bool:
    return any(_is_visible_file(path) and _is_dicom(path) and _has_pixels(path) for path in folder.iterdir())


def dicom_series(folder: Path) -> list[Path]:
    """The DICOM images, with the files that are named like them but too damaged to be known by their content."""
    is_dicom = {path: _is_dicom(path) for path in _files_in(folder)}
    found = {path for path in is_dicom if is_dicom[path] and _has_pixels(path)}
    patterns = set(map(_pattern, found))
    alike = {path for path in is_dicom if _pattern(path) in patterns or (found and format_named(path) is _DICOM)}
    return [path for path in is_dicom if path in found or (path in alike and not is_dicom[path])]


def _files_in(folder: Path) -> list[Path]:
    return natsorted(filter(_is_visible_file, folder.iterdir()), lambda path: path.name, alg=ns.IGNORECASE)


def _is_visible_file(path: Path) -> bool:
    return not path.name.startswith(".") and path.is_file()


def _is_dicom(path: Path) -> bool:
    """Scanners give these any name, and often no suffix."""
    return os.access(path, os.R_OK) and format_in(path) is _DICOM


def _has_pixels(dicom: Path) -> bool:
    with dicom.open("rb") as file:
        return not _NO_PIXELS.search(file.read(256))


def slices_among(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """The slices in order, and the images that are neither among them nor named as a preview."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(_pattern(path), []).append(path)
    series = {name: group for name, group in groups.items() if len(group) > 1}
    series = {name: group for name, group in series.items() if not _PREVIEW.search(group[0].stem)} or series
    if len(series) > 1:
        listed = ", ".join(f"{name} ({len(group)} files)" for name, group in list(series.items())[:5])
        raise ValueError(f"it holds {len(series)} series of slices: {listed}; give each a folder of its own")
    others = [path for path in paths if _pattern(path) not in series and not _PREVIEW.search(path.stem)]
    return (_by_number(*series.values()), others) if series else (others or paths, [])


def axis_of(paths: list[Path]) -> str:
    """Whether the files are slices (Z), time points (T) or channels (C), as their names say."""
    first, second = (re.findall(r"([a-z]*)[-_ ]?(\d+)", path.stem.lower()) for path in paths[:2])
    words = [word for (word, one), (_, other) in zip(first, second, strict=False) if one != other]
    if len(words) != 1 or _pattern(paths[0]) != _pattern(paths[1]):
        return "Z"
    if not (axis := _COUNTED.get(words[0], "Z")):
        raise ValueError(
            f"names such as {paths[0].name} are those of stage positions or tiles, which are not slices; "
            "run them as a batch, or if they are slices, rename them as z1, z2 and so on"
        )
    return axis


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "#", path.name.lower()).replace(".tiff", ".tif").replace(".jpeg", ".jpg")


def _by_number(paths: list[Path]) -> list[Path]:
    """Of the numbers in a name, the slice's is the one that never repeats and rises in even steps."""
    fields = list(zip(*([int(digits) for digits in re.findall(r"\d+", path.stem)] for path in paths), strict=True))
    orders = [sorted(zip(field, paths, strict=True)) for field in fields if len(set(field)) == len(paths)]
    if not orders:
        raise ValueError(
            f"no number in names such as {paths[0].name} and {paths[1].name} counts the slices, so there may be "
            "several channels, time points or series; give each a folder of its own"
        )
    order = min(orders, key=lambda order: len(set(_steps(order))))
    step = min(_steps(order))
    for (low, before), (high, after) in pairwise(order):
        if high - low != step:
            raise ValueError(
                f"the numbering has a gap between {before.name} and {after.name}; "
                "add the missing slices, or renumber the files"
            )
    return [path for _, path in order]


def _steps(order: list[tuple[int, Path]]) -> list[int]:
    return [high - low for (low, _), (high, _) in pairwise(order)]
