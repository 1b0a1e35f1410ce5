"""Small widgets that the panel's parts share."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget

from stochseg.napari.look import colour


class Words(QLabel):
    """Wrapped text that is never taken for markup, since it may hold names and units. It hides when empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setText(text)

    def say(self, text: str, is_alarming: bool = False) -> None:
        self.setText(text)
        style = "border-left: 3px solid #e8912d; padding-left: 4px" if is_alarming else ""
        if style != self.styleSheet():
            self.setStyleSheet(style)
        self.setVisible(bool(text))


class Choice(QComboBox):
    """A list of named values. Qt is not given the values, since it would convert them."""

    def __init__(self, hint: str = "", entries: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setToolTip(tip(hint))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.offer(entries)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value))

    def offer(self, entries: Iterable[tuple[str, Any]]) -> None:
        """Replace the list. The choice stays if it can, and is otherwise the first."""
        entries, before = list(entries), self.value
        with QSignalBlocker(self):
            self.clear()
            self._values = [value for _, value in entries]
            self.addItems([name for name, _ in entries])
            if before in self._values:
                self.value = before
        if self.value != before:
            self.currentIndexChanged.emit(self.currentIndex())


def tip(text: str) -> str:
    """A tooltip. Qt wraps only those that are markup."""
    return f"<p>{escape(text)}</p>" if text else ""


def button(text: str, hint: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip(hint))
    made.clicked.connect(lambda: action())
    return made


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold; margin-top: 6px")
    return label


def side_by_side(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def unfolder(title: str, content: QWidget) -> QPushButton:
    """A button that shows and hides `content`."""

    def unfold() -> None:
        content.setVisible(made.isChecked())
        made.setText(f"{'▾' if made.isChecked() else '▸'} {title}")

    made = button(title, "", unfold)
    made.setCheckable(True)
    made.setStyleSheet("text-align: left; background: transparent")
    unfold()
    return made


def swatch(region: int) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(colour(region)))
    return QIcon(square)
