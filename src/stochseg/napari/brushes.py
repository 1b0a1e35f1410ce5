"""A brush for each region, and a watch on the layer that they paint."""

from functools import partial
from typing import Any

from napari import Viewer
from napari.layers import Labels
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QWidget

from stochseg.napari.display import region_colour, region_colours
from stochseg.napari.widgets import button, swatch

_MOST_BRUSHES = 6  # napari's own controls reach the other labels


class Brushes(QWidget):
    """`edited` comes after a stroke, an undo or new data, and at times when nothing has changed."""

    picked = Signal(int)
    edited = Signal()

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer, self._layer, self._view = viewer, None, ()
        self._offered: tuple[Any, ...] = ()
        self.buttons: dict[int, QPushButton] = {}
        QHBoxLayout(self).setContentsMargins(0, 0, 0, 0)
        self._soon = QTimer(self, singleShot=True, interval=0)  # one edit may send several events
        self._soon.timeout.connect(self.edited)

    def offer(self, ids: tuple[int, ...], background: int) -> None:
        """The scribbles take the regions' colours too, unless their layer is one that the user has made."""
        regions = ids, background
        if self._layer is not None and self._layer.metadata.get("stochseg_colours", regions) != regions:
            self._layer.colormap = region_colours(ids, background, of_marks=True)
            self._layer.metadata["stochseg_colours"] = regions
        if regions == self._offered:
            return
        self._offered = regions
        while self.buttons:
            self.buttons.popitem()[1].setParent(None)
        for label in [*ids[:_MOST_BRUSHES], 0]:
            hint = f"Scribble where region {label} is." if label else "Rub scribbles out."
            brush = self.buttons[label] = button(str(label or "Erase"), hint, partial(self.picked.emit, label))
            if label:
                brush.setIcon(swatch(region_colour(label, ids, background, of_marks=True)))
            self.layout().insertWidget(len(self.buttons) - 1, brush)

    def watch(self, layer: Labels | None) -> None:
        if self._layer is not None:
            self._layer.events.disconnect(self)
        self._layer, self._view = layer, self._present_view()
        if layer is not None:
            layer.events.paint.connect(self._on_edit)
            layer.events.data.connect(self._on_edit)
            layer.events.set_data.connect(self._on_redraw)

    def _on_edit(self) -> None:
        self._soon.start()

    def _on_redraw(self) -> None:
        """An undo shows only as this, but so does a move to another slice."""
        before, self._view = self._view, self._present_view()
        if before == self._view:
            self._soon.start()

    def _present_view(self) -> tuple[Any, ...]:
        dims = self._viewer.dims
        return dims.point, dims.order, dims.ndisplay
