"""The page of an audit: each point in its surroundings, without the result, and a key press for each."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from stochseg.napari.display import ResultLayers, region_colour
from stochseg.napari.runs import ShownRun
from stochseg.napari.widgets import WrappedLabel, button, heading, swatch

_SPAN, _ARM = 90, 8  # of the canvas and of the cross, in pixels of the image
_ASKING = (
    "Which region holds the pixel in the middle of the cross? Judge by the image alone, as you would when you draw an "
    "outline. A best guess serves better than “cannot tell”. The points come in random order, so you may stop early."
)


class AuditPage(QWidget):
    ended = Signal(object, object)  # the run, and an answer or None for each point

    def __init__(self, viewer: Viewer, display: ResultLayers) -> None:
        super().__init__()
        self._viewer, self._display = viewer, display
        self.run: ShownRun | None = None
        self.points = np.empty((0, 0), int)
        self.buttons: dict[int, QPushButton] = {}
        self.counter, self._choices, self._hidden = WrappedLabel(), QVBoxLayout(), list[Layer]()
        self.back = button("Back (Backspace)", "Ask about the last point again.", self._go_back, "Backspace")
        self.stop = button("Stop (Esc)", "Work out the figure from the answers so far.", self.end, "Esc")
        layout = QVBoxLayout(self)
        for widget in (heading("Audit"), WrappedLabel(_ASKING), self.counter):
            layout.addWidget(widget)
        layout.addLayout(self._choices)
        for widget in (self.back, self.stop):
            layout.addWidget(widget)
        layout.addStretch()

    def begin(self, run: ShownRun, points: np.ndarray, telling: Sequence[Layer]) -> None:
        """Go on from the run's answers so far. The layers that are `telling` of the result are hidden meanwhile."""
        assert run.maps is not None
        self.run, self.points, ids = run, points, run.maps.ids
        del run.answers[len(points) - 1 :]
        while self.buttons:
            self.buttons.popitem()[1].setParent(None)
        for place, region in enumerate([*ids, 0], 1):
            key = "0" if not region else str(place) if place < 10 else ""
            text = (f"Region {region}" if region else "Cannot tell") + f" (key {key})" * bool(key)
            self.buttons[region] = answer = button(text, "", partial(self._answer, region), key)
            if region:
                answer.setIcon(swatch(region_colour(region, ids, run.maps.background)))
            self._choices.addWidget(answer)
        self._hidden = [layer for layer in telling if layer.visible]
        for layer in self._hidden:
            layer.visible = False
        self._viewer.dims.ndisplay = 2
        self._ask()

    def end(self) -> None:
        if run := self.run:
            self.run = None
            self._display.remove(run.grid.layer, "audit")
            for layer in self._hidden:
                layer.visible = True
            self._hidden = []
            self._viewer.reset_view()
            self.ended.emit(run, [*run.answers, *[None] * (len(self.points) - len(run.answers))])

    def _ask(self) -> None:
        assert self.run is not None
        point = self.points[len(self.run.answers)]
        self.counter.say(f"Point {len(self.run.answers) + 1} of {len(self.points)}")
        self._display.show_cross(self.run.grid, point, _ARM)
        self._display.go_to(self.run.grid, point, min(_SPAN, 1.5 * max(self.run.grid.shape)))

    def _answer(self, region: int) -> None:
        if self.run:
            self.run.answers.append(region)
            self._ask() if len(self.run.answers) < len(self.points) else self.end()

    def _go_back(self) -> None:
        if self.run:
            del self.run.answers[-1:]
            self._ask()
