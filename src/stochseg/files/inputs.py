"""Which images the user has named, by files, folders and wildcards."""

import glob
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from natsort import natsorted

from stochseg.files.manifest import Manifest
from stochseg.files.read import files_of, images_of, is_image

_NEVER_IMAGES = (".csv", ".tsv", ".txt", ".xlsx", ".toml", ".json", ".html", ".xml", ".md", ".db", ".ini", ".model")
_SIDECARS = (".raw", ".zraw")


def find_inputs(
    given: Sequence[Path],
    stack: bool,
    spared: Collection[Path],
    listing: Callable[[list[Path]], Iterable[list[Path]]] = lambda files: map(images_of, files),
) -> tuple[list[Path], bool]:
    """The images, each once, and whether they were named as a batch. `spared` are masks and such, and the output.

    A file that holds several images gives a path for each, such as file.h5/raw. `listing` finds those.
    """
    spared, found = {path.resolve() for path in spared}, list[Path]()
    named = [match for path in given for match in _expanded(path)]
    is_batch = len(given) > 1 or named != list(given)
    for path in named:
        # A wildcard also catches what lies beside the images.
        is_aside = path.resolve() in spared or path.suffix.lower() in _NEVER_IMAGES + _SIDECARS
        if is_batch and path.exists() and (is_aside or Manifest.of(path)):
            continue
        if not path.is_dir() or stack or is_image(path):
            found.append(path)
        else:
            is_batch = True
            found += [entry for entry in _images_in(path) if entry.resolve() not in spared]
    files, found = _one_of_each_set(found), []
    for path, own in zip(files, listing(files), strict=True):
        is_batch |= sum(each.resolve() not in spared for each in own) > 1
        found += own if own == [path] else [each for each in own if each.resolve() not in spared]
    if not found:
        raise ValueError(
            f"{given[0]} holds no image; name images, or the folders that hold them, as in {given[0] / '*'}"
        )
    return list({path.resolve(): path for path in found}.values()), is_batch


def _one_of_each_set(paths: list[Path]) -> list[Path]:
    """Any file of an OME set stands for all of it, and so does either of a .hdr and its .img."""
    covered, kept = set[Path](), []
    for path in sorted(paths, key=lambda path: path.suffix.lower() != ".ome"):  # a companion file names the set
        if path.resolve() not in covered:
            kept.append(path)
            covered.update(each.resolve() for each in (files_of(path) if path.is_file() else ()))
    return kept


def _expanded(path: Path) -> list[Path]:
    """Windows leaves wildcards to the program."""
    if path.exists() or not re.search(r"[*?]", str(path)):
        return [path]
    pattern = str(path).replace("[", "[[]")
    return natsorted(map(Path, glob.glob(pattern, recursive=True)), str) or [path]  # noqa: PTH207


def _images_in(folder: Path) -> list[Path]:
    written = manifest.files if (manifest := Manifest.of(folder)) else {}
    entries = natsorted(folder.iterdir(), str)
    return [entry for entry in entries if entry.name not in written and not Manifest.of(entry) and is_image(entry)]
