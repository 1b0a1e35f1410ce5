"""What a run is told, and how that is read from a settings.toml, as written or as a person has edited it."""

import json
import tomllib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from stochseg.api import fingerprint
from stochseg.api.shared import SharedModel, Taught
from stochseg.files.read import read
from stochseg.options.command import GROUPS, UNRECORDED, declared

FORMAT = 1
NAME = "settings.toml"
MARKS = ("mask", "seeds", "corrections", "init", "box")  # the options that are drawn on one image
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a file's name"}


@dataclass(frozen=True)
class Settings:
    """Options hold plain values and absolute paths, and none that is at its default."""

    command: str
    options: dict[str, Any]
    marks: dict[str, Any] = field(default_factory=dict)  # further options, for one image only
    image: str = ""  # that image's name
    pixels: str = ""  # and its fingerprint
    models: dict[str, SharedModel] = field(default_factory=dict)  # by `dimensions`
    taught: Taught | None = None
    unrecorded: tuple[str, ...] = ()  # options that were Python objects
    version: str = ""

    def with_flags(self, command: str, flags: dict[str, Any]) -> Self:
        """Flags win. Another command's own options are left behind."""
        known = declared(command).keys() - ({"method"} if command != self.command else set())
        options = without_defaults(command, {name: self.options[name] for name in self.options.keys() & known} | flags)
        marks = {name: value for name, value in self.marks.items() if name not in flags}
        models = {kind: model for kind, model in self.models.items() if model.suits(options)}
        return replace(self, command=command, options=options, marks=marks, models=models)

    def key(self) -> str:
        """The same for settings that differ at most in their seed and in the models that were chosen."""
        options, marks = (
            {name: _content(name, value) for name, value in each.items() if name != "rng"}
            for each in (self.options, self.marks)
        )
        return fingerprint.of_values(self.command, options, marks, self.taught and asdict(self.taught))


def without_defaults(command: str, options: dict[str, Any]) -> dict[str, Any]:
    defaults = declared(command)
    return {name: value for name, value in options.items() if value is not None and value != defaults[name].default}


def as_typed(name: str, value: Any, kind: Any) -> Any:
    """The value as its flag would give it."""
    if members := get_args(kind):
        return [as_typed(name, each, members[0]) for each in (value if isinstance(value, list | tuple) else [value])]
    if type(value) is kind or (kind, type(value)) in ((float, int), (Path, str)):
        return kind(value)
    if kind in (int, float, bool) and isinstance(value, str):  # in quotes
        with suppress(ValueError):
            return as_typed(name, json.loads(value.lower()), kind)
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    raise ValueError(f"{name} is {value!r}, which is of the wrong kind; give {_WORDS[kind]}")


def located(name: str, value: Any, folder: Path) -> Any:
    """An option's value, with a path made absolute."""
    if not isinstance(value, Path):
        return value
    return "specimen" if (name, str(value)) == ("mask", "specimen") else (folder / value.expanduser()).absolute()


def _content(name: str, value: Any) -> Any:
    if not isinstance(value, Path):
        return value
    if value.is_dir():
        return "folder"
    return fingerprint.of_array(read(value, labels=True).data, "f4") if name in MARKS else fingerprint.of_file(value)


def load(path: Path) -> Settings:
    """From the file, or from a folder of results."""
    path = path / NAME if path.is_dir() else path
    try:
        return _parsed(tomllib.loads(path.read_text("utf-8-sig")), path.absolute().parent)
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


def _parsed(document: dict[str, Any], folder: Path) -> Settings:
    if not document:
        raise ValueError("it is empty; give the settings.toml from a folder of results")
    number, version = as_typed("format", document.pop("format", FORMAT), int), str(document.pop("version", ""))
    if number not in range(1, FORMAT + 1):
        raise ValueError(f"its format is {number!r}, and this version reads {FORMAT}; upgrade stochseg")
    if (command := str(document.pop("command", "sample")).lower()) not in GROUPS:
        raise ValueError(f'command is {command!r}, which is not known; give "sample" or "segment"')
    unrecorded = tuple(as_typed("unrecorded", document.pop("unrecorded", []), list[str]))
    marks, options, taught = (_table(document, name) for name in ("marks", "options", "taught"))
    image, pixels = str(marks.pop("image", "")), str(marks.pop("pixels", ""))
    models = _table(document, "model") if isinstance(document.get("model"), dict) else {}
    if strays := sorted(models.keys() - {"2D", "3D"}):
        raise ValueError(f"[model] holds {strays[0]}, but only 2D and 3D; put options under [options]")
    if twice := sorted(document.keys() & options.keys()):
        raise ValueError(f"{twice[0]} is given twice; keep the one under [options]")
    return Settings(
        command,
        _options(command, document | options, folder),
        _options(command, marks, folder),
        image,
        pixels,
        {kind: shared_model(_table(models, kind)) for kind in list(models)},
        _taught(taught) if taught else None,
        unrecorded,
        version,
    )


def _table(document: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(table := document.pop(name, {}), dict):
        raise ValueError(f"{name} is {table!r}, but it is a table; write [{name}] on a line, and its entries below")
    return table


def _options(command: str, table: dict[str, Any], folder: Path) -> dict[str, Any]:
    kinds = {name: each.metadata["typed"] for name, each in declared(command).items() if name not in UNRECORDED}
    options = {}
    for key, value in table.items():
        if not (kind := kinds.get(name := key.lstrip("-").replace("-", "_"))):
            close = get_close_matches(name, [each for each in kinds if kinds[each]], 1)
            cure = f"did you mean {close[0]}?" if close else "remove it"
            cure = "give it as a flag" if name in UNRECORDED else cure
            raise ValueError(f"{key} is no setting of stochseg {command}; {cure}")
        options[name] = located(name, as_typed(name, value, kind), folder)
    return without_defaults(command, options)


def shared_model(table: dict[str, Any]) -> SharedModel:
    kinds = {"smoothness": float, "model": str, "blur": list[float], "spacing": list[float]}
    kinds |= {"under": str, "origin": str}
    if table.keys() - kinds.keys() or "smoothness" not in table:
        raise ValueError(f"[model] holds {', '.join(table)}, not {', '.join(kinds)}; put options under [options]")
    values = {name: as_typed(name, value, kinds[name]) for name, value in table.items()}
    values |= {name: tuple(values.get(name, ())) for name in ("blur", "spacing")}
    return SharedModel(**values)


def _taught(table: dict[str, Any]) -> Taught:
    ids, looks = as_typed("ids", table.get("ids"), list[int]), as_typed("looks", table.get("looks"), list[list[float]])
    if len(table) > 2 or not len(set(ids)) == len(ids) == len(looks) or len(set(map(len, looks))) != 1 or min(ids) < 1:
        raise ValueError("[taught] needs ids, and as many rows of looks; restore the table or remove it")
    return Taught(tuple(ids), tuple(map(tuple, looks)))
