"""The folded part of the panel, made from the declarations in `options`."""

import re
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args

from qtpy.QtWidgets import QFileDialog, QFormLayout, QLabel, QLineEdit, QWidget

from stochseg.napari.widgets import Choice, button, side_by_side, tip
from stochseg.options import Appearance, Picking, Problem, Sampling

# Layers and the panel's own fields give these. A fixed topology needs a start, which no layer gives.
_ELSEWHERE = {"regions", "spacing", "channel_axis", "mask", "seeds", "corrections", "connected", "box"}
_LEFT_OUT = {"init", "topology", "checkpoint"}


class MoreOptions(QWidget):
    def __init__(self) -> None:
        super().__init__()
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        self.fields: dict[str, QWidget] = {}
        self._readers: dict[str, Callable[[], Any]] = {}
        for option in (option for group in (Appearance, Problem, Picking, Sampling) for option in fields(group)):
            if option.metadata["typed"] and option.name not in _ELSEWHERE | _LEFT_OUT:
                label, row = QLabel(option.name.replace("_", " ").capitalize()), self._field(option)
                for widget in (label, self.fields[option.name]):
                    widget.setToolTip(tip(option.metadata["doc"]))
                form.addRow(label, row)

    def given(self) -> dict[str, Any]:
        """Those that the user has set."""
        return {name: value for name, read in self._readers.items() if (value := read()) is not None}

    def _field(self, option: Field[Any]) -> QWidget:
        name, typed, default = option.name, option.metadata["typed"], option.default
        if choices := _choices(option):
            choice = self.fields[name] = Choice(entries=choices)
            self._readers[name] = lambda: choice.value
            return choice
        line = self.fields[name] = QLineEdit()
        line.setPlaceholderText("default" if default is None else f"{default:g}")
        self._readers[name] = lambda: _parsed(name, line.text().strip(), typed)
        if typed is not Path:
            return line
        browse = button("…", "Choose the file.", lambda: line.setText(QFileDialog.getOpenFileName(self)[0]))
        return side_by_side(line, browse)


def _choices(option: Field[Any]) -> list[tuple[str, Any]]:
    """The default first. The words that an option takes are those that its documentation quotes."""
    if option.metadata["typed"] is bool:
        entries: list[tuple[str, Any]] = [("default", None), ("no", False), ("yes", True)]
    elif option.metadata["typed"] is str:
        quoted = dict.fromkeys(re.findall(r'"([\w-]+)"', option.metadata["doc"]))
        entries = [("default", None), *((word, word) for word in quoted)]
    else:
        return []
    usual = [(name, None) for name, value in entries if value == option.default]
    return usual + [(name, value) for name, value in entries if value not in (None, option.default)]


def _parsed(name: str, text: str, typed: Any) -> Any:
    if not text:
        return None
    if typed is Path:
        return Path(text).expanduser().absolute()
    (kind,) = get_args(typed) or (typed,)
    try:
        return [kind(word) for word in re.split(r",?\s+", text)] if get_args(typed) else kind(text)
    except ValueError:
        example = ("2" if kind is int else "1.5") + (", or several with spaces between" if get_args(typed) else "")
        raise ValueError(f"under More options, {name} is {text!r}; type a number such as {example}") from None
