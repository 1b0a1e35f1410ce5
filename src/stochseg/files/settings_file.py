"""settings.toml, which can be edited, moved, shared and replayed."""

import os
import shutil
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from stochseg.core import installation
from stochseg.files import format_1
from stochseg.files.formats import write_image
from stochseg.files.read import located, read
from stochseg.files.settings import (
    RunSettings,
    as_typed,
    load_model,
    model_name,
    problem_digest,
    problem_options,
    with_full_path,
    without_defaults,
)
from stochseg.options.command import GROUPS, UNRECORDED, declared

if TYPE_CHECKING:
    from stochseg.fitted.model import Model

FORMAT = 2  # docs/command-line.md specifies it
NAME = "settings.toml"
_COMMENTS = {
    "marks": "These apply to one image alone, which is known by its pixels.",
    "fitted": "Fitted to the images, and used for all others. They are fitted anew if [options] state another problem.",
    "options": "The flags, with _ for -. A file is looked for beside this one.",
}


class _FittedTable(msgspec.Struct, forbid_unknown_fields=True):
    models: list[Annotated[str, msgspec.Meta(pattern=r"^settings-[A-Za-z0-9-]+\.model$")]] = []
    problem: str = ""  # the digest of the options under which they were fitted
    pixels: str = ""


class _SettingsFile(msgspec.Struct):
    """The schema. The kind of each option is in its declaration."""

    command: str
    format: int = 1
    version: str | float = ""
    unrecorded: list[str] | str = []
    marks: dict[str, Any] = {}
    fitted: _FittedTable = msgspec.field(default_factory=_FittedTable)
    options: dict[str, Any] = {}


def load(path: Path, command: str = "sample") -> RunSettings:
    """From the file, or from a folder of results. `command` is that of a file that names none."""
    path = path / NAME if path.is_dir() else path
    try:
        if not (document := tomllib.loads(path.read_text("utf-8-sig"))):
            raise ValueError("it is empty; give the settings.toml from a folder of results")
        return _parsed({"command": command} | document, path.absolute().parent)
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist; check its name and folder") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{path} is not valid TOML: {error}; put text and paths in 'single quotes', and write 1.5, true and false"
        ) from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _parsed(document: dict[str, Any], folder: Path) -> RunSettings:
    if (number := as_typed("format", document.get("format", 1), int)) not in range(1, FORMAT + 1):
        raise ValueError(f"its format is {number}, and this version reads formats up to {FORMAT}; upgrade stochseg")
    try:
        file = msgspec.convert(document, _SettingsFile, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"an entry is out of place ({error}); restore it, and put options under [options]") from None
    if (command := file.command.lower()) not in (commands := GROUPS.keys() - {"fit"}):
        raise ValueError(f"command is {command!r}, which is not known; choose from {', '.join(sorted(commands))}")
    loose = {name: value for name, value in document.items() if name not in file.__struct_fields__}
    former = {
        name: loose.pop(name) for name in ("model", "taught") if number == 1 and isinstance(loose.get(name), dict)
    }
    if twice := sorted(loose.keys() & file.options.keys()):
        raise ValueError(f"{twice[0]} is given twice; keep the one under [options]")
    image, pixels = str(file.marks.pop("image", "")), str(file.marks.pop("pixels", ""))
    options, marks = (_options(command, table, folder) for table in (loose | file.options, file.marks))
    models, fitted_to = saved_models(folder, file.fitted.models), file.fitted.pixels
    if former:
        tables = former.get("model", {}), former.get("taught")
        migrated, fitted_to = format_1.settings_models(*tables, options, problem_options(options), pixels)
        models = {model_name(model.ndim, model.channel_count): model for model in migrated}
    unrecorded = tuple(as_typed("unrecorded", file.unrecorded, list[str]))
    settings = RunSettings(command, options, marks, image, pixels, models, fitted_to, unrecorded, str(file.version))
    return settings.for_problem(file.fitted.problem)


def model_file(name: str) -> str:
    return f"settings-{name}.model"


def saved_models(folder: Path, names: list[str]) -> dict[str, "Model"]:
    return {name.removeprefix("settings-").removesuffix(".model"): load_model(folder / name) for name in names}


def _options(command: str, table: dict[str, Any], folder: Path) -> dict[str, Any]:
    kinds = {name: each.metadata["typed"] for name, each in declared(command).items() if name not in UNRECORDED}
    options = {}
    for key, value in table.items():
        if not (kind := kinds.get(name := key.lstrip("-").replace("-", "_"))):
            close = get_close_matches(name, [each for each in kinds if kinds[each]], 1)
            cure = f"did you mean {close[0]}?" if close else "remove it"
            cure = "give it as a flag" if name in UNRECORDED else cure
            raise ValueError(f"{key} is no setting of stochseg {command}; {cure}")
        options[name] = with_full_path(name, as_typed(name, value, kind), folder)
    return without_defaults(command, options)


def save(settings: RunSettings, staged: Path, folder: Path) -> None:
    """With a copy of each file that it names, so that the `folder` that it is staged for can be moved."""
    import tomli_w

    def beside(options: dict[str, Any]) -> dict[str, Any]:
        paths = {name: value for name, value in options.items() if isinstance(value, Path)}
        return options | {name: _copied(name, path, staged, folder) for name, path in paths.items()}

    models = {model_file(name): model for name, model in sorted(settings.models.items())}
    for name, model in models.items():
        model.save(staged / name)
    defaults = {name: each.default for name, each in declared(settings.command).items() if each.metadata["typed"]}
    options = {name: value for name, value in (defaults | settings.options).items() if value is not None}
    head = {"format": FORMAT, "version": installation.version(), "command": settings.command}
    fitted = {"models": list(models), "problem": problem_digest(settings.options), "pixels": settings.fitted_to}
    tables: dict[str, Any] = {
        "marks": settings.marks and {"image": settings.image, "pixels": settings.pixels} | beside(settings.marks),
        "fitted": {name: value for name, value in fitted.items() if value and models},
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
    """Only what reads as its option is copied, so received settings cannot bring other files into the results.

    A folder, a time series and a prior stay where they are. An image leaves its header, which may name a patient.
    """
    if path.parent == staged:
        return path.name
    if path.is_dir() or name == "prior":
        return named_from(folder, path)
    stem = staged / f"settings-{name}"
    if name == "model":
        load_model(path)
    elif name == "calibration":
        from stochseg.uncertainty.calibration import Calibration

        Calibration.load(path)
    elif (image := read(path, labels=True)).time_axis is not None:
        return named_from(folder, path)
    elif path.suffix.lower() != ".npy" and not (image.geometry and image.geometry.header.get("may_be_cropped")):
        return write_image(stem, image.data, image.spacing or (1,) * image.data.ndim, image.unit, image.geometry).name
    return Path(shutil.copyfile(located(path)[0], stem.with_suffix(path.suffix))).name
