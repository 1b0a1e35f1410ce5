"""A viewer with the panel docked in it."""

from pathlib import Path

from napari import Viewer
from qtpy.QtCore import QTimer

from stochseg.napari.opening import layers_of
from stochseg.napari.panel import Panel


def open_window(path: Path | None) -> tuple[Viewer, Panel]:
    layers = layers_of(path) if path else []  # first, so that a bad file gets a message and no window
    viewer = Viewer(title="stochseg")
    for data, keywords, kind in layers:
        getattr(viewer, f"add_{kind}")(data, **keywords)
    _, panel = viewer.window.add_plugin_dock_widget("stochseg", "Segment with error bars")
    QTimer.singleShot(0, viewer.reset_view)  # once the panel has taken its room
    return viewer, panel
