"""A folder of results, and the manifest that says whose they are, which files they are, and whether they are whole."""

import errno
import json
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from stochseg.api import fingerprint

FORMAT = 1
MANIFEST = "manifest.json"
UNFINISHED = ".unfinished"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


@dataclass(frozen=True)
class Manifest:
    image: str  # the input's fingerprint, or "batch"
    key: str  # that of the settings, without the seed
    rng: int | None
    name: str = ""
    finished: bool = False
    files: dict[str, str] = field(default_factory=dict)  # each that was written, with its fingerprint
    contents: dict[str, Any] = field(default_factory=dict)  # what a batch needs of a run that it skips

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None if there is none, or if the file is another program's."""
        try:
            saved = json.loads((folder / MANIFEST).read_bytes())
            number = saved.pop("stochseg_results")
            manifest = cls(**saved) if number == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None
        if manifest is None:
            raise ValueError(f"{folder} holds results in format {number}, and this version reads {FORMAT}; upgrade")
        # It says what may be deleted, so a name that leads out of the folder is void.
        within = {name for name in manifest.files if folder.resolve() in (folder / name).resolve().parents}
        return replace(manifest, files={name: stamp for name, stamp in manifest.files.items() if name in within})

    def is_like(self, other: "Manifest | None") -> bool:
        return other is not None and (self.image, self.key, self.rng) == (other.image, other.key, other.rng)

    def is_whole(self, folder: Path) -> bool:
        return self.finished and all((folder / name).exists() for name in self.files)

    def is_as_written(self, folder: Path, name: str) -> bool:
        return _stamp(folder / name) == self.files.get(name)

    def save(self, folder: Path, scratch: Path) -> None:
        (scratch / MANIFEST).write_text(json.dumps({"stochseg_results": FORMAT} | asdict(self)), "ascii")
        (scratch / MANIFEST).replace(folder / MANIFEST)


def check(folder: Path, new: Manifest, names: Collection[str], inputs: Collection[Path], overwrite: bool) -> None:
    """Refuse to write files of these names where that would lose anything."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but results need a folder; choose another name")
    if any(folder.resolve() == each.resolve() for each in inputs):
        raise ValueError(f"{folder} is an input, and results would spoil it; choose another output folder")
    old = Manifest.of(folder)
    own = [*old.files, MANIFEST] if old else []
    taken = [folder / name for name in {*names, MANIFEST} if (folder / name).exists()]
    for path in {*taken, *(folder / name for name in own if (folder / name).exists())}:
        # A copy that the settings name is written again as it is.
        if not path.name.startswith("settings") and any(each.exists() and path.samefile(each) for each in inputs):
            raise ValueError(f"{path} is an input, and the results would replace it; choose another output folder")
    if overwrite:
        return
    if old and old.files and not new.is_like(old):
        whose = old.name or "an image"
        how = " with other settings" if old.image == new.image else ", which is other data" * (old.name == new.name)
        raise ValueError(f"{folder} already holds the results of {whose}{how}; choose another folder, or --overwrite")
    if foreign := sorted(path.name for path in taken if path.relative_to(folder).as_posix() not in own):
        raise ValueError(f"{folder} already holds {foreign[0]}; choose another folder, or add --overwrite")


@contextmanager
def working(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """Where a run keeps what it needs to resume. That outlasts any failure, and is removed on success."""
    try:
        (scratch := _workshop(folder, manifest)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise
        raise ValueError(f"{folder} cannot be written to ({error.strerror}); choose another output folder") from error
    try:
        yield scratch
    except Exception:
        for empty in (scratch, folder):
            with suppress(OSError):
                empty.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def writing(folder: Path, new: Manifest, inputs: Collection[Path] = (), overwrite: bool = False) -> Iterator[Path]:
    """A place to write to. Earlier results stay whole until all is written, and old and new files never mix."""
    with working(folder, new) as scratch, tempfile.TemporaryDirectory(dir=scratch) as name:
        yield (staged := Path(name))
        made = {path.relative_to(staged).as_posix(): path for path in _files(staged)}
        made |= {path.name: path for path in scratch.glob("*.zarr")}  # hours of tiles, which no failure may take along
        files = {name: _stamp(path) for name, path in made.items()}
        check(folder, new, files, inputs, overwrite)
        if (old := Manifest.of(folder)) is None:
            _remove(folder, MANIFEST, None)
        earlier = old.files if old else {}
        # What would be written as it was stays, with anything that was done to it since.
        kept = {name for name, stamp in files.items() if new.is_like(old) and earlier.get(name) == stamp}
        replace(old or new, finished=False).save(folder, staged)
        for name in sorted({*earlier, *files} - kept):
            _remove(folder, name, earlier.get(name))
        replace(new, finished=False, files=files).save(folder, staged)
        for name, path in made.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True, parents=True)
                path.rename(folder / name)
        replace(new, files=files).save(folder, staged)


def _files(folder: Path) -> Iterator[Path]:
    """A Zarr store counts as one file."""
    for path in sorted(folder.iterdir()):
        yield from _files(path) if path.is_dir() and path.suffix != ".zarr" else [path]


def _stamp(path: Path) -> str:
    return fingerprint.of_file(path) if path.is_file() else "folder"


def _remove(folder: Path, name: str, stamp: str | None) -> None:
    """A file that is not as it was written holds someone's work, and is set aside."""
    if not (path := folder / name).exists():
        return
    if _stamp(path) != stamp:
        stem, dot, suffixes = path.name.partition(".")
        aside = (path.with_name(f"{stem}-kept{number or ''}{dot}{suffixes}") for number in count())
        path.rename(next(each for each in aside if not each.exists()))
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    if path.parent != folder and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _workshop(folder: Path, manifest: Manifest) -> Path:
    """Its name holds the seed, for a rerun that gives none."""
    return folder / f"{UNFINISHED}-{fingerprint.of_values(manifest.image, manifest.key)}-{manifest.rng}"


def recorded_seed(folder: Path, manifest: Manifest) -> int | None:
    """That of an earlier run of the same image and settings, finished or not."""
    if (old := Manifest.of(folder)) and replace(manifest, rng=old.rng).is_like(old):
        return old.rng
    prefix = _workshop(folder, manifest).name.rpartition("-")[0]
    return next((int(path.name.rpartition("-")[2]) for path in sorted(folder.glob(f"{prefix}-[0-9]*"))), None)


def new_seed() -> int:
    return secrets.randbelow(10**6)
