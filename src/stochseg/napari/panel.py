"""The panel: its controls, and what each of them does."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QEvent, QSignalBlocker, QSize, Qt, QTimer, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QFileDialog,
    QLabel,
    QOpenGLWidget,
    QScrollArea,
    QSlider,
    QStackedWidget,
)

from stochseg.core.digest import digest
from stochseg.napari import messages as m
from stochseg.napari.audit import AuditPage
from stochseg.napari.brushes import Brushes
from stochseg.napari.display import ResultLayers
from stochseg.napari.grid import LayerGrid, LayerOverlay, straighten
from stochseg.napari.inputs import PanelInputs
from stochseg.napari.opening import layers_of
from stochseg.napari.runs import Runs, ShownRun
from stochseg.napari.tables import MeasurementTabs
from stochseg.napari.widgets import (
    CollapsibleSection,
    StatusLine,
    WrappedLabel,
    button,
    column,
    form,
    heading,
    on_entry,
    side_by_side,
    tip,
)

_OBJECT_OPTIONS = ("split", "min_size", "exclude_border", "objects_of")
_WORTH_A_STROKE = 0.05  # the share of all doubt
_MODEL_FILES = "Models (*.model);;All files (*)"


def open_window(path: Path | None) -> "tuple[Viewer, Panel]":
    """A viewer with the panel docked in it."""
    layers = layers_of(path) if path else []  # first, so that a bad file gets a message and no window
    viewer = Viewer(title="stochseg")
    for data, keywords, kind in layers:
        getattr(viewer, f"add_{kind}")(data, **keywords)
    _, panel = viewer.window.add_plugin_dock_widget("stochseg", "Segment with error bars")
    QTimer.singleShot(0, viewer.reset_view)  # once the panel has taken its room
    return viewer, panel


class Panel(QStackedWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari hands over a proxy, whose layers are new objects at each access.
        self.viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.display = ResultLayers(viewer)
        self.runs, self.inputs = Runs(self, self.display), PanelInputs(self, viewer, self.display)
        self.brushes, self.audit = Brushes(viewer), AuditPage(viewer, self.display)
        self._followed: str | None = None  # the digest of the scribbles in the last run of this image
        self._hidden: list[Layer] = []  # because they belong to other images
        self._report = Path()
        self._settled = QTimer(self, singleShot=True, interval=0)  # until all of a file's layers are there
        self._build()
        self._connect()
        self.inputs.refresh()
        self.inputs.adopt_layers()
        self._on_change()
        self._on_inputs()

    @property
    def result(self) -> ShownRun | None:
        """That of the chosen image."""
        return self.runs.results.get(self.inputs.image.value)

    def _build(self) -> None:
        inputs, options = self.inputs, self.inputs.options
        self.run_button = button("Run", "Segment the image.", self.run)
        self.run_button.setStyleSheet("font-weight: bold")
        self.cancel_button = button("Cancel", "Stop, and keep the last result.", self.cancel)
        self.box_button = button("Box", "Draw a box around one object, and press Run.", self.take_box)
        self.go_button = button("Go to the ring", "Show the place where a scribble helps most.", self.go_to_ring)
        self.audit_button = button(
            "Audit", "Say what 100 pixels are, for a size that needs no model.", self.begin_audit
        )
        self.save_button = button("Save…", "Write the results, scribbles and settings to a new folder.", self._ask_save)
        self.model_button = button("Save model…", "Keep the model, for other images.", self._ask_save_model)
        self.folder_button = button("Run a folder…", "Segment all its images with this model.", self._ask_folder)
        self.report_button = button("Open the report", "", lambda: QDesktopServices.openUrl(self._report_url()))
        self.follow = QCheckBox("Update at each change", checked=True)
        self.draws = QSlider(Qt.Orientation.Horizontal)
        self.draws.setToolTip(tip("Step through outlines that all fit the image. At the far left is the likeliest."))
        self.status, self.advice = (
            StatusLine("Open an image, or drop one into the window, and press Run."),
            WrappedLabel(),
        )
        self.tabs = MeasurementTabs(form(options.rows(*_OBJECT_OPTIONS)))
        self._folded = [name for name in options.fields if name not in (*_OBJECT_OPTIONS, "smoothness")]
        layers = {"Scribbles layer": inputs.scribbles, "Mask": inputs.mask, "Box": inputs.box}
        self.more = CollapsibleSection("More options", form(layers | options.rows(*self._folded)))
        rows = {"Image": inputs.image, "Depth": inputs.depth, "Resolution": inputs.level}
        rows |= {"Pixel size": side_by_side(inputs.size, inputs.unit), "Regions": inputs.regions}
        rows |= options.rows("smoothness") | {"Other tool's map": inputs.prior}
        rows |= {"Model": side_by_side(inputs.model, button("Load…", "Open a saved model.", self._ask_model))}
        self.brushes.layout().addWidget(self.box_button)
        controls = column(
            *(heading("1. Segment"), form(rows), side_by_side(self.run_button, self.cancel_button)),
            *(self.status, self.tabs.cautions, self.more),
            *(heading("2. Scribble where it is wrong or unsure"), self.brushes),
            *(form({"Scribbles": inputs.use}), self.advice, side_by_side(self.go_button, self.follow)),
            *(side_by_side(QLabel("Other outlines"), self.draws), heading("3. Measure"), self.tabs),
            stretch=self.tabs,
            margin=6,
        )
        (scrolled := QScrollArea(widgetResizable=True)).setWidget(controls)
        actions = side_by_side(self.audit_button, self.save_button, self.model_button, self.folder_button)
        self.addWidget(column(scrolled, self.report_button, actions, stretch=scrolled))
        self.addWidget(self.audit)
        self.report_button.hide()
        self.setMinimumWidth(400)

    def _connect(self) -> None:
        inputs, connection, events = self.inputs, self.runs.connection, self.viewer.layers.events
        self.runs.changed.connect(self._on_change)
        self.runs.heard.connect(self._on_reply)
        connection.compiling.connect(self.status.note_compiling)
        self.brushes.picked.connect(self.take_brush)
        self.brushes.edited.connect(self._on_stroke)
        for table in (self.tabs.regions, self.tabs.objects):
            table.chosen.connect(self._on_row)
        self.tabs.currentChanged.connect(self._show_objects)
        self.draws.valueChanged.connect(self._on_draw)
        self.audit.ended.connect(self._on_answers)
        self._settled.timeout.connect(self._on_settled)
        inputs.image_changed.connect(self._on_image)
        for signal in (
            inputs.regions.valueChanged,
            inputs.depth.currentIndexChanged,
            inputs.scribbles.currentIndexChanged,
        ):
            signal.connect(self._on_inputs)
        for choice in (inputs.use, inputs.mask, inputs.prior, inputs.model):
            choice.activated.connect(self._on_option)
        inputs.options.edited.connect(self._on_option)
        inputs.regions.valueChanged.connect(self._on_option)
        on_entry(inputs.size, self.set_pixel_size)
        inputs.unit.activated.connect(lambda: self.set_pixel_size() if inputs.size.text() else None)
        events.removed.connect(self._on_removal)
        for event in (events.removing, events.removed):  # several layers are freed together, after the last
            event.connect(self._enter_canvas, position="last")
        self.destroyed.connect(partial(type(connection).close, connection))
        QApplication.instance().aboutToQuit.connect(connection.close)

    def sizeHint(self) -> QSize:
        return QSize(420, 2000)

    def changeEvent(self, event: QEvent) -> None:
        """Closing the dock only takes the panel out of it."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.audit.end()
            self.runs.cancel()
            self.runs.connection.close()
            self.brushes.watch(None)
            self.inputs.disconnect_layers()
            self.viewer.layers.events.disconnect(self)
        super().changeEvent(event)

    def run(self) -> None:
        with self._reporting():
            self.inputs.settle_use(grid := self.inputs.grid())
            self._start(grid)

    def cancel(self) -> None:
        self.runs.cancel()
        self._say("Cancelled. The last result is shown." if self.result else "Cancelled.")

    def take_brush(self, label: int) -> None:
        """Get the scribbles layer ready to paint, making one if there is none."""
        with self._reporting():
            if self.inputs.scribbles.value is None:
                self.inputs.scribbles.value = self.display.new_marks(self.inputs.grid(), "scribbles")
            layer = self.viewer.layers.selection.active = self.inputs.scribbles.value
            layer.visible, layer.mode = True, "paint" if label else "erase"
            layer.selected_label = label or layer.selected_label

    def take_box(self) -> None:
        with self._reporting():
            if self.inputs.box.value is None:
                self.inputs.box.value = self.display.new_marks(self.inputs.grid(), "box")
            layer = self.viewer.layers.selection.active = self.inputs.box.value
            layer.visible, layer.mode = True, "add_rectangle"

    def go_to_ring(self) -> None:
        if (run := self.result) and run.maps and run.maps.suggestion:
            self.display.go_to(run.grid, run.maps.suggestion[0])

    def set_pixel_size(self) -> None:
        """To what its field says. Sizes in the old unit must not stay on show."""
        with self._reporting():
            had_result = self.result or self.runs.running
            self.runs.stop()
            self.runs.forget(*(moved := self.inputs.apply_pixel_size()))
            self.viewer.reset_view()
            images = [layer.name for layer in moved if isinstance(layer, Image) and layer not in self.display.own]
            self._say(f"The pixel size is set for {', '.join(images)}.")
            if had_result and self.follow.isChecked():
                self.run()

    def load_model(self, path: Path) -> None:
        self.inputs.take_model(path)
        self.run()

    def save(self, parent: Path) -> None:
        self._do("Saving…", "save", parent, then=lambda folder: self._say(f"Saved in {folder}", report=folder))

    def save_model(self, path: Path) -> None:
        self._do("Saving…", "save_model", path, then=lambda path: self._say(f"Saved the model as {path}"))

    def run_folder(self, images: Path, parent: Path) -> None:
        def finish(outcome: tuple[Path, dict[str, str]]) -> None:
            folder, reasons = outcome[0], list(outcome[1].values())
            failed = f"\n{len(reasons)} failed, such as {reasons[0]}" if reasons else ""
            self._say(f"The folder's results are in {folder}{failed}", bool(reasons), report=folder)

        if self.inputs.level.value:
            self._say("A folder is run at full resolution, so choose that here too, and press Run.", True)
        else:
            self._do("Running the folder…", "run_folder", images, parent, then=finish)

    def begin_audit(self) -> None:
        def ask(points: Any) -> None:
            if run and run is self.result:
                self._say("")
                self.setCurrentWidget(self.audit)
                self.audit.begin(run, points, self.inputs.layers_of(run.grid.layer))

        run = self.result
        self._do("Choosing the points…", "audit_points", then=ask)

    def _on_answers(self, run: ShownRun, answers: list[int | None]) -> None:
        def show(rows: list[m.RegionRow]) -> None:
            run.audited = rows
            self.tabs.setCurrentIndex(0)
            self._on_change()
            self._say("The table has the audited size, which Save keeps. A new run would drop it, so updates are off.")

        self.setCurrentIndex(0)
        self.follow.setChecked(self.follow.isChecked() and not run.answers)
        if run is self.result:
            self._do("Working out the audited size…", "audited", answers, then=show)

    def _ask_save(self) -> None:
        if parent := QFileDialog.getExistingDirectory(self, "Where to put the new folder of results"):
            self.save(Path(parent))

    def _ask_save_model(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save the model", "stochseg.model", _MODEL_FILES)[0]:
            self.save_model(Path(path))

    def _ask_model(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a saved model", "", _MODEL_FILES)[0]:
            self.load_model(Path(path))

    def _ask_folder(self) -> None:
        if images := QFileDialog.getExistingDirectory(self, "The folder of images"):
            title = "Where to put the new folder of results"
            if parent := QFileDialog.getExistingDirectory(self, title, str(Path(images).parent)):
                self.run_folder(Path(images), Path(parent))

    def _report_url(self) -> QUrl:
        return QUrl.fromLocalFile(self._report / "report.html")

    def _say(self, text: str, is_alarming: bool = False, report: Path | None = None) -> None:
        self.status.say(text, is_alarming)
        self._report = report or Path()
        self.report_button.setVisible(report is not None)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, MemoryError) as error:
            self._say(m.failure(error).message, is_alarming=True)

    def _do(self, text: str, method: str, *arguments: Any, then: Any) -> None:
        if self.result:
            self.runs.do(self.result, method, *arguments, then=then)
            self._say(text)

    def _start(self, grid: LayerGrid, is_stroke: bool = False) -> None:
        build, keep = self.inputs.request(grid, is_stroke), [run.key for run in self.runs.results.values()]
        self._followed = self._scribbles_digest(grid)
        self.draws.setValue(-1)
        self.status.progress.setValue(0)
        self.runs.start(grid, [grid.layer, *self.inputs.choices().layers], "run", lambda: (build(), keep))
        self._say("Starting…")

    def _scribbles_digest(self, grid: LayerGrid) -> str:
        layer = self.inputs.scribbles.value
        return "" if layer is None or not (marks := LayerOverlay(layer, grid).read()).any() else digest(marks)

    def _on_stroke(self) -> None:
        if self.follow.isChecked() and self._followed is not None and not self.audit.run:
            with self._reporting():
                if self._scribbles_digest(grid := self.inputs.grid()) != self._followed:
                    self._start(grid, is_stroke=True)

    def _on_option(self) -> None:
        self.more.note_set(self.inputs.options.count_set(*self._folded))
        self._say("Press Run to apply this." if self.result else "")
        if self.result and self.follow.isChecked():
            with self._reporting():
                self._start(self.inputs.grid())

    def _on_image(self) -> None:
        self.audit.end()
        self.draws.setValue(-1)
        self.runs.stop()
        self._followed = None
        self._say("")
        self.more.note_set(self.inputs.options.count_set(*self._folded))
        self._settled.start()

    def _on_settled(self) -> None:
        """Bring the chosen image on view, with its saved result or with what the other images have taught."""
        if (image := self.inputs.image.value) is None:
            return
        self._uncover(image)
        if self.runs.running:
            return
        if "stochseg_path" in image.metadata and straighten(image, self.inputs.moving_with(image)):
            self.viewer.reset_view()
            self._say("The volume is oblique, so it is shown along its own axes. Saved results lie as its file does.")
        with self._reporting():
            grid, saved = self.inputs.grid(), image.metadata.get("stochseg_saved", {})
            if saved.pop("has_table", False):
                self.runs.start(grid, [], "reopen", partial(tuple, (saved["path"], image.name)))
            elif self.follow.isChecked() and (
                self.inputs.model.value or (self.inputs.teachers(grid) and self.inputs.can_teach(grid))
            ):
                self.run()
            if saved or self.result:
                self._followed = self._scribbles_digest(grid)

    def _uncover(self, image: Image) -> None:
        """napari lays all images on one another. Further channels let it show through, and stay."""
        layers, own = self.viewer.layers, [image, *self.inputs.layers_of(image)]
        others = [each for each in layers if isinstance(each, Image) and each not in own + list(self.display.own)]
        covering = [each for each in others if "additive" not in (each.blending, image.blending)]
        foreign = [layer for each in others for layer in self.inputs.layers_of(each) if layer not in own]
        hidden = [layer for layer in covering + foreign if layer.visible or layer in self._hidden]
        for layer in {*self._hidden, *hidden}:
            layer.visible = layer not in hidden
        self._hidden = hidden
        if layers.selection.active in hidden:  # a brush must not paint unseen
            layers.selection.active = self.inputs.scribbles.value or image

    def _on_inputs(self) -> None:
        self.runs.warm_up(2 if self.inputs.depth.value is None else 3)
        self.brushes.watch(self.inputs.scribbles.value)
        self._offer_brushes()

    def _offer_brushes(self) -> None:
        maps, wanted = self.result.maps if self.result else None, self.inputs.regions.value()
        if maps and len(maps.ids) >= wanted:
            self.brushes.offer(maps.ids, maps.background)
        else:
            self.brushes.offer(tuple(range(1, wanted + 1)), 1)

    def _on_row(self, row: m.RegionRow | m.ObjectRow) -> None:
        if self.result and isinstance(row, m.RegionRow):
            self.runs.show_region(self.result, row.region)
        elif self.result and isinstance(row, m.ObjectRow):
            self.display.go_to(self.result.grid, row.position)

    def _on_draw(self, draw: int) -> None:
        if self.result and draw >= 0:
            self.runs.show_draw(self.result, draw)
        else:
            self.runs.hide_draw()

    def _show_objects(self) -> None:
        """Their outlines and numbers go with their table."""
        run = self.result
        if is_shown := bool(run and run.tables and self.tabs.shows_objects and not self.runs.running):
            assert run and run.tables
            self.display.show_objects(run.grid, run.tables)
        for role in ("objects", "numbers") if run and not self.audit.run else ():
            self.display.reveal(self.inputs.image.value, role, is_shown)

    def _enter_canvas(self) -> None:
        """napari frees a deleted layer in whichever OpenGL context is current. In another one, Mesa later crashes."""
        for canvas in self.window().findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_removal(self, event: Any) -> None:
        self._hidden = [layer for layer in self._hidden if layer is not event.value]
        if (running := self.runs.running) and event.value in running.layers:
            self.runs.stop()
            self._say(f"The run was stopped, because '{event.value.name}' was deleted.", is_alarming=True)
        if event.value in self.runs.results:
            self.runs.forget(event.value)

    def _on_reply(self, reply: Any) -> None:
        if isinstance(reply, m.StageUpdate):
            self.status.advance(reply.text, reply.percent)
        elif isinstance(reply, m.Failed):
            self._say(reply.message, is_alarming=True)
        elif isinstance(reply, m.Finished):
            self._say("Done.")

    def _on_change(self) -> None:
        run, running, is_busy = self.result, self.runs.running, bool(self.runs.running or self.runs.task)
        maps = run.maps if run else None
        self.cancel_button.setEnabled(is_busy)
        for each in (self.audit_button, self.save_button, self.model_button, self.folder_button):
            each.setEnabled(run is not None and not is_busy)
        self.go_button.setEnabled(bool(maps and maps.suggestion))
        if not is_busy:
            self.status.progress.setValue(0)
        with QSignalBlocker(self.draws):
            self.draws.setRange(-1, maps.draws - 1 if maps else -1)
        self.draws.setEnabled(maps is not None)
        # Numbers of an earlier result must not pass for those of the one to come.
        self.tabs.present(run if running in (None, run) else None)
        self.advice.say(_advice(maps, self.inputs.use.value))
        self._offer_brushes()
        self._show_objects()


def _advice(maps: m.ResultMaps | None, use: m.ScribbleUse) -> str:
    if maps is None:
        return "Pick a region's brush, and draw on the image. Before the first run, this is optional."
    if maps.suggestion is None:
        words = "Nothing is in doubt. Scribble wherever you disagree."
    elif (share := maps.suggestion[1]) < _WORTH_A_STROKE:
        words = "The glow shows doubt. It is thinly spread, and a scribble helps most in the ring."
    else:
        words = f"The glow shows doubt. A scribble in the middle of the ring should remove about {share:.0%} of it."
    hint = "If whole regions are wrong, let the scribbles teach." * (use is m.ScribbleUse.CORRECT)
    return f"{words} {maps.validation or hint}".strip()
