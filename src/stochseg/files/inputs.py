"""Which images the user has named, what each is called, and which mask goes with it."""

import glob
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from natsort import natsorted

from stochseg.files.manifest import Manifest
from stochseg.files.read import files_of, images_of, is_image, located, stem

_UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]+|[. ]+$')  # for a folder's name, on some system
_ROLES = r"masks?|seeds?|marks|scribbles|corrections|init|labels?|roi|priors?|objects|truth|probabilit(?:y|ies)"
_NEVER_IMAGES = (".csv", ".tsv", ".txt", ".xlsx", ".toml", ".json", ".html", ".xml", ".md", ".db", ".ini", ".model")
_SIDECARS = (".raw", ".zraw")


def folded(name: str) -> str:
    """Alike for names that some file system, or a person, takes for the same."""
    return unicodedata.normalize("NFKC", name).casefold()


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


def file_of(path: Path) -> Path:
    """What is on disk of an input: file.h5 for file.h5/raw."""
    return located(path)[0]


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


def _parts(path: Path) -> tuple[str, ...]:
    """The folders and the name. An image inside a file keeps the file's name with its own."""
    file, name = located(path)
    *folders, last = Path(os.path.abspath(file)).parts[1:] or ("root",)  # noqa: PTH100, as links keep their names
    return *folders, f"{last}/{name}" if name else last


def shown_names(paths: Sequence[Path]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    everyone = [_parts(path) for path in paths]
    tails = Counter(parts[-depth:] for parts in everyone for depth in range(1, len(parts) + 1))
    return [
        "/".join(next((parts[-depth:] for depth in range(1, len(parts)) if tails[parts[-depth:]] == 1), parts))
        for parts in everyone
    ]


def folder_names(paths: Sequence[Path], taken: Collection[str]) -> list[str]:
    """A name for each image's results: the shortest that is free and that no other would want as well."""
    wishes = [list(_wishes(path)) for path in paths]
    wanted = Counter(name for names in wishes for name in set(map(folded, names)))
    used, chosen = set(map(folded, taken)), []
    for names in wishes:
        own = [name for name in names if wanted[folded(name)] == 1 and folded(name) not in used]
        numbered = (f"{names[0]}_{number}" for number in count(1))
        chosen.append(own[0] if own else next(name for name in numbered if folded(name) not in used | wanted.keys()))
        used.add(folded(chosen[-1]))
    return chosen


def _wishes(path: Path) -> Iterator[str]:
    *parents, name = _parts(path)
    file, _, inner = name.partition("/")
    short = stem(Path(file))
    ends = [f"{each}_{inner}" if inner else each for each in (short, short + file[len(short) :].replace(".", "_"))]
    for depth in range(min(len(parents), 3) + 1):
        for last in ends:
            yield _UNFIT.sub("_", "_".join([*parents[len(parents) - depth :], last]))


def masks_among(paths: Sequence[Path]) -> list[Path]:
    """Those named as the mask of another. Other roles prove nothing: `wheat_seeds` may well be an image."""
    stems = {path: folded(stem(path)) for path in paths}
    present = {(path.parent, name) for path, name in stems.items()}
    bare = {path: _without("masks?", name) for path, name in stems.items()}
    return [path for path, name in bare.items() if name != stems[path] and (path.parent, name) in present]


def _are_namesakes(one: Path, other: Path) -> bool:
    return folded(stem(one)) == folded(stem(other))


def _without(roles: str, name: str) -> str:
    return re.sub(rf"[-_. ]({roles})$|^({roles})[-_. ]", "", name)


class Companions:
    """A folder with a mask, or with seeds, for each image. They are matched by name."""

    def __init__(self, folder: Path, role: str) -> None:
        self.folder, self.role, self._by_name = folder, role, dict[str, list[Path]]()
        for file in folder.rglob("*"):
            for entry in [file] if file.is_dir() else images_of(file) if is_image(file) else []:
                relative = file.relative_to(folder)
                name = folded("_".join([*relative.parts[:-1], stem(entry)]))
                for key in {name, _without(_ROLES, name)}:
                    self._by_name.setdefault(key, []).append(entry)

    def among(self, images: Sequence[Path]) -> list[Path]:
        """Those that are no images after all, but lie beside the images that they serve."""
        serving = {
            match.resolve() for image in images for match in self._matches(image) if not _are_namesakes(match, image)
        }
        return [image for image in images if image.resolve() in serving]

    def for_each(self, images: Sequence[Path], optional: bool = False) -> list[Any]:
        """The file as a Path, or as text why there is none. If they are `optional`, an image without one gets None."""
        found = [self._matches(image) for image in images]
        if len(images) == 1 and images[0].is_dir() and not found[0]:
            return [self.folder]  # the slices of one volume
        claims = Counter(match for matches in found for match in matches)
        inputs = {image.resolve() for image in images}
        return [
            f"{matches[0]} could be its {self.role} or an image; name only the images, or add _{self.role} to its name"
            if len(matches) == 1 and matches[0].resolve() in inputs
            else self._only(image, matches, claims)
            if matches or not optional
            else None
            for image, matches in zip(images, found, strict=True)
        ]

    def _matches(self, image: Path) -> list[Path]:
        for name in reversed(list(_wishes(image))):
            if matches := [each for each in self._by_name.get(folded(name), []) if each.resolve() != image.resolve()]:
                for_role = [each for each in matches if self.role.removesuffix("s") in folded(each.name)]
                return [each for each in matches if each.name == image.name] or for_role or matches
        return []

    def _only(self, image: Path, matches: list[Path], claims: Counter[Path]) -> Path | str:
        if len(matches) == 1 and claims[matches[0]] == 1:
            return matches[0]
        if not matches:
            return f"{self.folder} holds no {self.role} for it; add one with the same name, as {stem(image)}.tif"
        if len(matches) > 1:
            return f"both {matches[0]} and {matches[1]} could be its {self.role}; keep one"
        fuller = "_".join(_parts(image)[-2:]).replace("/", "_")
        return f"{matches[0]} could be another image's {self.role} too; name it as {fuller}"
