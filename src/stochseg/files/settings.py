"""What a run on files is told: its options as flags give them, and the models that it takes."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import msgspec
import numpy as np

from stochseg.core.digest import array_digest, digest, file_digest
from stochseg.files.read import read
from stochseg.options import Appearance, Problem
from stochseg.options.command import Reading, among, declared

if TYPE_CHECKING:
    from stochseg.fitted.model import Model

LAYERS = ("mask", "seeds", "corrections", "init", "prior", "labels", "objects")  # images that lie on the input
MARKS = (*LAYERS, "box")  # the options that belong to one image
_KEYWORDS = {"mask": "specimen", "prior": "sam"}  # which stand in for a file
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a file's name"}


@dataclass(frozen=True)
class RunSettings:
    """Options hold plain values and absolute paths, and none that is at its default."""

    command: str
    options: dict[str, Any]
    marks: dict[str, Any] = field(default_factory=dict)  # further options, for one image only
    image: str = ""  # that image's name
    pixels: str = ""  # and the digest of its pixels
    models: dict[str, "Model"] = field(default_factory=dict)  # by `model_name`
    fitted_to: str = ""  # the pixels of an image that chose them by itself, and so gets the very same result without
    unrecorded: tuple[str, ...] = ()  # options that were Python objects
    version: str = ""

    def with_flags(self, command: str, flags: dict[str, Any]) -> Self:
        """Flags win. Another command's own options are left behind."""
        known = declared(command).keys() - ({"method"} if command != self.command else set())
        options = without_defaults(command, {name: self.options[name] for name in self.options.keys() & known} | flags)
        marks = {name: value for name, value in self.marks.items() if name not in flags}
        return replace(self, command=command, options=options, marks=marks).for_problem(problem_digest(self.options))

    def for_problem(self, problem: str) -> Self:
        """Without the models if they were fitted to another problem, unless they hold what marks have taught."""
        if problem in ("", problem_digest(self.options)):
            return self
        taught = {name: model for name, model in self.models.items() if model.looks}
        return replace(self, models=taught, fitted_to=self.fitted_to if taught else "")

    def as_given(self) -> Self:
        """Without the models, if the image chose them by itself and was given none."""
        return replace(self, models={}) if self.fitted_to else self

    def key(self) -> str:
        return options_digest(self.command, self.options | self.marks)

    def for_report(self) -> dict[str, Any]:
        """The options as a run in Python would have been given them, with the fitted model."""
        used = self.options | self.marks
        if isinstance(used.get("model"), Path):
            return used | {"model": load_model(used["model"])}
        return used | {"like" if "model" in used else "model": model for model in self.models.values()}

    @property
    def object_table(self) -> str:
        return "cells.csv" if self.command == "cells" else "objects.csv"

    @property
    def files(self) -> list[Path]:
        return [value for value in (self.options | self.marks).values() if isinstance(value, Path)]


def model_name(ndim: int, channels: int, part: str = "") -> str:
    """Images share a model if they have as many dimensions, and as many channels to segment."""
    return "-".join([*[part] * bool(part), f"{ndim}D", *[f"{channels}-channels"] * (channels > 1)])


def shares_model(options: dict[str, Any]) -> bool:
    """Whether such a run takes a model that was fitted to other images.

    Objects that marks pick out have a model of their own, which does not suit the sorting of all pixels.
    """
    is_picked = options.get("connected") or "box" in options
    return not (is_picked or options.get("separate_models") or isinstance(options.get("model"), Path))


def options_digest(command: str, options: dict[str, Any]) -> str:
    """The same for options that differ at most in their seed. Files and arrays count by their content."""

    def content(name: str, value: Any) -> Any:
        if isinstance(value, Path):
            if value.is_dir():
                return "folder"
            if name not in LAYERS:
                return file_digest(value)
            value = read(value, labels=name != "prior").data
        is_array = name in LAYERS and not isinstance(value, str)
        return array_digest(value, bool if name == "mask" else np.float32) if is_array else value

    return digest(command, {name: content(name, value) for name, value in options.items() if name != "rng"})


def without_defaults(command: str, options: dict[str, Any]) -> dict[str, Any]:
    defaults = declared(command)
    return {name: value for name, value in options.items() if value is not None and value != defaults[name].default}


def as_typed(name: str, value: Any, kind: Any) -> Any:
    """The value as its flag would give it. A number may be in quotes, and one value may stand for a list."""
    if members := get_args(kind):
        return [as_typed(name, each, members[0]) for each in (value if isinstance(value, list | tuple) else [value])]
    try:
        return kind(msgspec.convert(value, str if kind is Path else kind, strict=False))
    except msgspec.ValidationError:
        raise ValueError(f"{name} is {value!r}, which is of the wrong kind; give {_WORDS[kind]}") from None


def with_full_path(name: str, value: Any, folder: Path) -> Any:
    """An option's value. If it names a file, that is looked for from `folder`."""
    if name == "model" and isinstance(value, str) and (Path(value).suffix or (folder / value).is_file()):
        value = Path(value)
    if not isinstance(value, Path):
        return value
    return str(value) if str(value) == _KEYWORDS.get(name) else (folder / os.path.expanduser(value)).absolute()  # noqa: PTH111


def problem_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those of the options on which the choice of a model depends."""
    given = among(options, Reading, Appearance, Problem)
    return {name: given[name] for name in given.keys() - {"stack", "box", "connected"} if _is_plain(given[name])}


def _is_plain(value: Any) -> bool:
    return isinstance(value, int | float | str | list)


def problem_digest(options: dict[str, Any]) -> str:
    return digest(problem_options(options))


def load_model(path: Path) -> "Model":
    from stochseg.api.load import load as load_saved
    from stochseg.fitted.model import Model
    from stochseg.store.json_files import MODEL_FORMAT

    if not MODEL_FORMAT.is_in(path) or not isinstance(model := load_saved(path), Model):
        raise ValueError(f"{path} {'is no saved model' if path.exists() else 'is missing'}; make one with stochseg fit")
    return model
