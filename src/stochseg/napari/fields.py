"""Fields for options, made from their declarations in `options`."""

import re
from dataclasses import Field
from pathlib import Path
from typing import Any, get_args

from qtpy.QtCore import QObject, QSignalBlocker, Signal
from qtpy.QtWidgets import QFileDialog, QLineEdit, QWidget

from stochseg.napari.widgets import Choice, button, on_entry, side_by_side, tip
from stochseg.options import Appearance, Picking, Problem, Sampling
from stochseg.options.command import Measuring, among, declared

# Layers and the panel's own fields give these. A fixed topology needs a start, which no layer gives.
_ELSEWHERE = {"regions", "spacing", "channel_axis", "mask", "seeds", "corrections", "connected", "box", "prior"}
_LEFT_OUT = {"init", "topology"}
_LABELS = {
    "objects_of": "Objects of regions",
    "split": "Cut touching objects",
    "min_size": "Smallest object",
    "max_size": "Largest object",
    "exclude_border": "Drop those at the border",
    "model": "Region model",
    "measure": "Also measure",
    "rng": "Random seed",
}


class OptionFields(QObject):
    edited = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        options = among(declared("sample"), Picking, Measuring, Appearance, Problem, Sampling)
        self._options = {
            name: option
            for name, option in options.items()
            if option.metadata["typed"] and name not in _ELSEWHERE | _LEFT_OUT
        }
        self.fields = {name: self._field(option) for name, option in self._options.items()}

    def rows(self, *names: str) -> dict[str, QWidget]:
        """By their labels."""
        return {_label(name): self._with_browser(name) for name in names}

    def given(self) -> dict[str, Any]:
        """Those that the user has set."""
        values = {
            name: field.value
            if isinstance(field, Choice)
            else parsed(_label(name), field.text(), self._options[name].metadata["typed"])
            for name, field in self.fields.items()
        }
        return {name: value for name, value in values.items() if value is not None}

    def count_set(self, *names: str) -> int:
        fields = (self.fields[name] for name in names)
        return sum(bool(each.currentIndex() if isinstance(each, Choice) else each.text()) for each in fields)

    def restore(self, options: dict[str, Any]) -> None:
        for name, field in self.fields.items():
            value = None if (name, options.get(name)) == ("rng", 0) else options.get(name)
            with QSignalBlocker(field):
                if isinstance(field, Choice):
                    field.value = value
                else:
                    field.setText(
                        " ".join(map(str, value if isinstance(value, list) else [value] * (value is not None)))
                    )

    def _field(self, option: Field[Any]) -> Any:
        if choices := _choices(option):
            field = Choice(entries=choices)
            field.activated.connect(self.edited)
        else:
            default = 0 if option.name == "rng" else option.default  # so that the same scribbles give the same result
            field = QLineEdit(placeholderText="automatic" if default is None else f"{default:g}")
            on_entry(field, self.edited.emit)
        field.setToolTip(tip(option.metadata["doc"]))
        return field

    def _with_browser(self, name: str) -> QWidget:
        field = self.fields[name]
        if self._options[name].metadata["typed"] is not Path:
            return field
        return side_by_side(
            field, button("…", "Choose the file.", lambda: field.setText(QFileDialog.getOpenFileName()[0]))
        )


def _label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def _choices(option: Field[Any]) -> list[tuple[str, Any]]:
    """The default first. The words that an option takes are those that its documentation quotes."""
    if option.metadata["typed"] is bool:
        entries: list[tuple[str, Any]] = [("automatic", None), ("no", False), ("yes", True)]
    elif option.metadata["typed"] is str:
        quoted = dict.fromkeys(re.findall(r'"([\w-]+)"', option.metadata["doc"]))
        entries = [("none", None), *((word, word) for word in quoted)]
    else:
        return []
    usual = [(name, None) for name, value in entries if value == option.default]
    return usual + [(name, value) for name, value in entries if value not in (None, option.default)]


def parsed(label: str, text: str, typed: Any) -> Any:
    """None for no text."""
    if not (text := text.strip()):
        return None
    if typed is Path:
        return Path(text).expanduser().absolute()
    (kind,) = get_args(typed) or (typed,)
    try:
        return [kind(word) for word in re.split(r",?\s+", text)] if get_args(typed) else kind(text)
    except ValueError:
        example = ("2" if kind is int else "1.5") + (", or several with spaces between" if get_args(typed) else "")
        raise ValueError(f"{label} is {text!r}; type a number such as {example}") from None
