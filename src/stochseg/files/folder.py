"""Writing into a folder of results, so that nothing is lost and old and new files never mix."""

import errno
import logging
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from stochseg.core.digest import digest
from stochseg.files.manifest import MANIFEST, Manifest, content_digest

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_UNFINISHED, _LOCK = ".unfinished", ".stochseg-lock"

log = logging.getLogger("stochseg")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time works in a folder, and others wait. A folder that was made in vain is removed."""
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but results need a folder; choose another name")
    made, lock = [each for each in (folder, *folder.parents) if not each.exists()], FileLock(folder / _LOCK)
    with _writable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning(f"Another command is writing to {folder}. This one waits until that has ended.")
            lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()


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
    try:
        if old and old.files and not new.is_like(old):
            how = " with other settings" if old.image == new.image else ", which is other data" * (old.name == new.name)
            raise ValueError(f"{folder} already holds the results of {old.name or 'an image'}{how}")
        if not old and (folder / MANIFEST).exists():
            Manifest.read(folder)
        if foreign := sorted(path.name for path in taken if path.relative_to(folder).as_posix() not in own):
            raise ValueError(f"{folder} already holds {foreign[0]}")
    except ValueError as error:
        raise ValueError(f"{error}; choose another folder, or add --overwrite") from None


@contextmanager
def working(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """Where a run keeps what it needs to resume. That outlasts any failure, and is removed on success."""
    with _writable(folder):
        (scratch := _scratch(folder, manifest)).mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    except Exception:
        for empty in (scratch, folder):
            with suppress(OSError):
                empty.rmdir()
        raise
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def writing(
    folder: Path, new: Manifest, inputs: Collection[Path] = (), overwrite: bool = False, keep_others: bool = False
) -> Iterator[Path]:
    """A place to write to. Earlier results stay whole until all is written.

    Those that are not written again are then removed, unless `keep_others`.
    """
    with working(folder, new) as scratch, tempfile.TemporaryDirectory(dir=scratch) as name:
        yield (staged := Path(name))
        made = {path.relative_to(staged).as_posix(): path for path in _files(staged)}
        made |= {path.name: path for path in scratch.glob("*.zarr")}  # hours of tiles, which no failure may take along
        files = {name: content_digest(path) for name, path in made.items()}
        check(folder, new, files, inputs, overwrite)
        if (old := Manifest.of(folder)) is None:
            _remove(folder, MANIFEST, None)
        earlier = old.files if old else {}
        files = earlier | files if keep_others else files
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


def unfinished_seed(folder: Path, manifest: Manifest) -> int | None:
    """That of a run of the same image and settings that was stopped."""
    prefix = _scratch(folder, manifest).name.rpartition("-")[0]
    return next((int(path.name.rpartition("-")[2]) for path in sorted(folder.glob(f"{prefix}-[0-9]*"))), None)


def new_seed() -> int:
    return secrets.randbelow(10**6)


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise
        raise ValueError(f"{folder} cannot be written to ({error.strerror}); choose another output folder") from error


def _files(folder: Path) -> Iterator[Path]:
    """A Zarr store counts as one file."""
    for path in sorted(folder.iterdir()):
        yield from _files(path) if path.is_dir() and path.suffix != ".zarr" else [path]


def _remove(folder: Path, name: str, stamp: str | None) -> None:
    """A file that is not as it was written holds someone's work, and is set aside. So is a link."""
    if not (path := folder / name).exists():
        return
    if path.is_symlink() or content_digest(path) != stamp:
        stem, dot, suffixes = path.name.partition(".")
        aside = (path.with_name(f"{stem}-kept{number or ''}{dot}{suffixes}") for number in count())
        path.rename(next(each for each in aside if not each.exists()))
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    if path.parent != folder and not any(path.parent.iterdir()):
        path.parent.rmdir()


def _scratch(folder: Path, manifest: Manifest) -> Path:
    """Its name holds the seed, for a rerun that gives none."""
    return folder / f"{_UNFINISHED}-{digest(manifest.image, manifest.job_key)}-{manifest.rng}"
