"""Small widgets that the panel's parts share."""

from collections.abc import Callable, Iterable
from functools import cache
from html import escape
from typing import Any

from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QKeySequence, QPixmap, QShortcut
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

_COMPILING = "Preparing stochseg for this computer. Runs are slow until that is done, which is needed only once."


class WrappedLabel(QLabel):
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
        """One that is not on offer stands for the first."""
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)

    def offer(self, entries: Iterable[tuple[str, Any]]) -> None:
        """Replace the list. The choice stays if it can, and is otherwise the first."""
        entries, before = list(entries), self.value
        with QSignalBlocker(self):
            self.clear()
            self._values = [value for _, value in entries]
            self.addItems([name for name, _ in entries])
            self.value = before
        if self.value != before:
            self.currentIndexChanged.emit(self.currentIndex())


class CollapsibleSection(QWidget):
    """A button that shows and hides `content`."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self._title, self._content, self._note = title, content, ""
        self.button = button(title, "", self._update)
        self.button.setCheckable(True)
        self.button.setStyleSheet("text-align: left; background: transparent")
        column(self.button, content, holder=self)
        self._update()

    def note_set(self, count: int) -> None:
        """So that no hidden field counts unnoticed."""
        self._note = f" ({count} set)" * bool(count)
        self._update()

    def _update(self) -> None:
        self._content.setVisible(self.button.isChecked())
        self.button.setText(f"{'▾' if self.button.isChecked() else '▸'} {self._title}{self._note}")


class StatusLine(QWidget):
    """What the panel says of the work under way."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.progress = QProgressBar(textVisible=False, maximumHeight=6)
        words, self._compiling = WrappedLabel(text), WrappedLabel()
        self.say, self.text = words.say, words.text
        self._compiled = QTimer(self, singleShot=True, interval=2000)  # bridges the gaps between kernels
        self._compiled.timeout.connect(self._compiling.hide)
        column(self.progress, words, self._compiling, holder=self)
        self._compiling.hide()

    def advance(self, text: str, percent: float) -> None:
        """The plan grows when a run needs longer, and the bar then waits."""
        self.say(text)
        self.progress.setValue(max(self.progress.value(), int(percent)))

    def note_compiling(self, is_busy: bool) -> None:
        if is_busy:
            self._compiled.stop()
            self._compiling.say(_COMPILING)
        else:
            self._compiled.start()


def tip(text: str) -> str:
    """A tooltip. Qt wraps only those that are markup."""
    return f"<p>{escape(text)}</p>" if text else ""


def button(text: str, hint: str, action: Callable[[], object], key: str = "") -> QPushButton:
    made = QPushButton(text, toolTip=tip(hint))
    if key:  # a button's own shortcut would miss a second press that comes soon
        QShortcut(QKeySequence(key), made, autoRepeat=False).activated.connect(made.click)
    made.clicked.connect(lambda: action())
    return made


def on_entry(field: QLineEdit, action: Callable[[], object]) -> None:
    """When the user has changed the text, and leaves the field or presses Enter."""

    def act() -> None:
        if field.isModified():
            field.setModified(False)
            action()

    field.editingFinished.connect(act)


def heading(text: str) -> QLabel:
    return QLabel(text, styleSheet="font-weight: bold; margin-top: 4px")


def side_by_side(*widgets: QWidget) -> QWidget:
    layout = QHBoxLayout(holder := QWidget())
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def column(*widgets: QWidget, stretch: QWidget | None = None, margin: int = 0, holder: Any = None) -> QWidget:
    layout = QVBoxLayout(holder := holder or QWidget())
    layout.setContentsMargins(margin, 0, margin, margin)
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget is stretch))
    return holder


def form(rows: dict[str, QWidget]) -> QWidget:
    layout = QFormLayout(holder := QWidget())
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(3)
    for label, field in rows.items():
        layout.addRow(QLabel(label, toolTip=field.toolTip()), field)
    return holder


@cache
def swatch(colour: str) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(colour))
    return QIcon(square)
