"""settings.toml, written so that it can be edited, moved, shared and replayed."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stochseg.core import installation
from stochseg.files.formats import write_image
from stochseg.files.read import read
from stochseg.files.settings import FORMAT, MARKS, NAME, Settings
from stochseg.options.command import declared

_COMMENTS = {
    "marks": "These apply to one image alone, which is known by its pixels.",
    "taught": "How the regions looked that seeds named. Regions of other images get the ids of those they resemble.",
    "model": "Chosen from the images, and used for all others. It is chosen anew if [options] state another problem.",
    "options": "The flags, with _ for -. A file is looked for beside this one.",
}


def save_settings(settings: Settings, staged: Path, folder: Path) -> None:
    """With a copy of each file that it names, so that the `folder` that it is staged for can be moved."""
    import tomli_w

    def beside(options: dict[str, Any]) -> dict[str, Any]:
        paths = {name: value for name, value in options.items() if isinstance(value, Path)}
        return options | {name: _copied(name, path, staged, folder) for name, path in paths.items()}

    defaults = {name: each.default for name, each in declared(settings.command).items() if each.metadata["typed"]}
    options = {name: value for name, value in (defaults | settings.options).items() if value is not None}
    head = {"format": FORMAT, "version": installation.version(), "command": settings.command}
    tables = {
        "marks": settings.marks and {"image": settings.image, "pixels": settings.pixels} | beside(settings.marks),
        "taught": settings.taught and asdict(settings.taught),
        "model": {kind: asdict(model) for kind, model in sorted(settings.models.items())},
        "options": beside(options),  # last, so that a line added at the end is an option
    }
    parts = [
        f"# To replay: stochseg {settings.command} IMAGES -o FOLDER --settings {NAME}\n"
        + tomli_w.dumps(head | ({"unrecorded": settings.unrecorded} if settings.unrecorded else {})),
        *(f"# {_COMMENTS[name]}\n{tomli_w.dumps({name: table})}" for name, table in tables.items() if table),
    ]
    (staged / NAME).write_text("\n".join(parts), "utf-8", "replace")


def named_from(folder: Path, path: Path) -> str:
    """A path for a file that gets shared, so without the user's home or the folders that hold both."""
    folder, path, home = folder.resolve(), path.resolve(), Path.home().resolve()
    if path.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    return Path(os.path.relpath(path, folder)).as_posix() if path.anchor == folder.anchor else str(path)


def _copied(name: str, path: Path, staged: Path, folder: Path) -> str:
    """A folder or a time series stays where it is. An image leaves its header behind, which may name a patient."""
    if path.parent == staged:
        return path.name
    if path.is_dir():
        return named_from(folder, path)
    stem = staged / f"settings-{name}"
    if name in MARKS and path.suffix.lower() != ".npy":
        image = read(path, labels=True)
        if image.time_axis is not None:
            return named_from(folder, path)
        if not (image.geometry and image.geometry.header.get("may_be_cropped")):  # which only Slicer's header says
            spacing = image.spacing or (1,) * image.data.ndim
            return write_image(stem, image.data, spacing, image.unit, image.geometry).name
    return Path(shutil.copyfile(path, stem.with_suffix(path.suffix))).name
