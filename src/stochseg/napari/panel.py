"""The panel: its controls, and what each of them does."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari import Viewer
from qtpy.QtCore import QEvent, QSignalBlocker, QSize, Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QLabel,
    QOpenGLWidget,
    QScrollArea,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from stochseg.napari import messages as m
from stochseg.napari.brushes import Brushes
from stochseg.napari.display import Display
from stochseg.napari.findings import Findings
from stochseg.napari.grid import Grid, Overlay
from stochseg.napari.inputs import Inputs
from stochseg.napari.runs import Runs
from stochseg.napari.status import Status, advice
from stochseg.napari.widgets import Words, button, heading, side_by_side, tip, unfolder


class Panel(QScrollArea):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari hands over a proxy, whose layers are new objects at each access.
        self.viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.display = Display(viewer)
        self.runs, self.inputs = Runs(self, self.display), Inputs(viewer, self.display.own)
        self.brushes, self.findings = Brushes(viewer), Findings()
        self._followed: tuple[Any, int] | None = None  # the image of the last run, and a checksum of its scribbles
        self._build()
        self._connect()
        self._on_change()
        self._on_inputs()

    def _build(self) -> None:
        self.run_button = button("Run", "Segment the image.", self.run)
        self.run_button.setStyleSheet("font-weight: bold")
        self.cancel_button = button("Cancel", "Stop, and keep the last result.", self.cancel)
        self.go_button = button("Go to the ring", "Show the place where a scribble helps most.", self.go_to_doubt)
        self.save_button = button("Save…", "Write the results, scribbles and settings into a new folder.", self._ask)
        self.more_button = unfolder("More options", self.inputs.more)
        self.follow = QCheckBox("Update after each stroke", checked=True)
        self.draws = QSlider(Qt.Orientation.Horizontal)
        self.draws.setToolTip(tip("Step through outlines that all fit the image. At the far left is the likeliest."))
        self.status, self.advice = Status(), Words()
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setSpacing(4)
        for widget in [
            *(heading("1. Segment"), self.inputs, side_by_side(self.run_button, self.cancel_button)),
            *(self.status, self.more_button, self.inputs.more),
            *(heading("2. Scribble where it is wrong or unsure"), self.brushes, self.advice),
            *(side_by_side(self.go_button, self.follow), side_by_side(QLabel("Other outlines"), self.draws)),
            *(heading("3. Measure"), self.findings, self.save_button),
        ]:
            layout.addWidget(widget, stretch=int(widget is self.findings))
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setMinimumWidth(370)

    def _connect(self) -> None:
        self.runs.changed.connect(self._on_change)
        self.runs.heard.connect(self.status.report)
        self.brushes.picked.connect(self.take_brush)
        self.brushes.edited.connect(self._on_stroke)
        self.findings.region_chosen.connect(self.runs.show_region)
        self.draws.valueChanged.connect(lambda draw: self.runs.show_draw(draw if draw >= 0 else None))
        self.inputs.regions.valueChanged.connect(self._on_inputs)
        for choice in (self.inputs.image, self.inputs.depth, self.inputs.scribbles):
            choice.currentIndexChanged.connect(self._on_inputs)
        events = self.viewer.layers.events
        events.removed.connect(self._on_removal)
        for event in (events.removing, events.removed):  # several layers are freed together, after the last
            event.connect(self._enter_canvas, position="last")
        link = self.runs.link
        self.destroyed.connect(lambda: link.close())

    def sizeHint(self) -> QSize:
        return QSize(390, 2000)

    def changeEvent(self, event: QEvent) -> None:
        """Closing the dock only takes the panel out of it."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.runs.close()
            self.brushes.watch(None)
            self.inputs.disconnect_layers()
            self.viewer.layers.events.disconnect(self)
        super().changeEvent(event)

    def run(self) -> None:
        with self._reporting():
            grid = self.inputs.grid()
            self.inputs.settle_use(grid)
            self._start(grid, self._checksum(grid))

    def cancel(self) -> None:
        self.runs.stop()
        self.status.say("Cancelled. The last result is shown." if self.runs.held else "Cancelled.")

    def take_brush(self, label: int) -> None:
        """Get the scribbles layer ready to paint, making one if there is none."""
        with self._reporting():
            if self.inputs.scribbles.value is None:
                self.inputs.scribbles.value = self.display.new_scribbles(self.inputs.grid())
            layer = self.viewer.layers.selection.active = self.inputs.scribbles.value
            layer.visible, layer.mode = True, "paint" if label else "erase"
            layer.selected_label = label or layer.selected_label

    def go_to_doubt(self) -> None:
        if (held := self.runs.held) and held.maps and held.maps.doubt:
            self.display.go_to(held.grid, held.maps.doubt[0])

    def save(self, parent: Path) -> None:
        self.runs.save(parent)
        self.status.say("Saving…")

    def _ask(self) -> None:
        if parent := QFileDialog.getExistingDirectory(self, "Where to put the new folder of results"):
            self.save(Path(parent))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, MemoryError) as error:
            self.status.say(m.failure(error).message, is_alarming=True)

    def _start(self, grid: Grid, checksum: int) -> None:
        build = self.inputs.request(grid, self.runs.held.number if self.runs.held else None)
        self._followed = grid.layer, checksum
        self.draws.setValue(-1)
        self.runs.start(grid, self.inputs.chosen_layers(), build)
        self.status.say("Starting…")

    def _checksum(self, grid: Grid) -> int:
        layer = self.inputs.scribbles.value
        return 0 if layer is None or not (marks := Overlay(layer, grid).read()).any() else zlib.crc32(marks.data)

    def _on_stroke(self) -> None:
        if self.follow.isChecked() and self._followed and self._followed[0] is self.inputs.image.value:
            with self._reporting():
                grid = self.inputs.grid()
                if (checksum := self._checksum(grid)) != self._followed[1]:
                    self._start(grid, checksum)

    def _on_inputs(self) -> None:
        self.runs.warm_up(2 if self.inputs.depth.value is None else 3)
        self.brushes.watch(self.inputs.scribbles.value)
        self._offer_brushes()

    def _offer_brushes(self) -> None:
        held, wanted = self.runs.held, self.inputs.regions.value()
        found = held.maps.ids if held and held.maps and held.grid.layer is self.inputs.image.value else ()
        self.brushes.offer(found if len(found) >= wanted else range(1, wanted + 1))

    def _enter_canvas(self) -> None:
        """napari frees a deleted layer in whichever OpenGL context is current. In another one, Mesa later crashes."""
        for canvas in self.window().findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_removal(self, event: Any) -> None:
        if self.runs.held and event.value is self.runs.held.grid.layer:
            self.runs.forget()
        if self.runs.running and event.value in self.runs.running.layers:
            self.runs.stop()
            self.status.say(f"The run was stopped, because '{event.value.name}' was deleted.", is_alarming=True)
        if self._followed and event.value is self._followed[0]:
            self._followed = None

    def _on_change(self) -> None:
        held, running = self.runs.held, self.runs.running
        maps, is_busy = held.maps if held else None, bool(running or self.runs.saving)
        self.cancel_button.setEnabled(running is not None)
        self.save_button.setEnabled(held is not None and not is_busy)
        self.go_button.setEnabled(bool(maps and maps.doubt))
        if not running:
            self.status.progress.setValue(0)
        with QSignalBlocker(self.draws):
            self.draws.setRange(-1, maps.draws - 1 if maps else -1)
        self.draws.setEnabled(maps is not None)
        # Numbers of an earlier result must not pass for those of the one to come.
        self.findings.present(*((held.maps, held.rows) if held and running in (None, held) else (None, [])))
        self.advice.say(advice(maps))
        self._offer_brushes()
