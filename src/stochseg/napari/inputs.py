"""The top of the panel, where the user says what to segment."""

import math
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

from napari import Viewer
from napari.layers import Image, Labels, Layer, Shapes
from qtpy.QtWidgets import QFormLayout, QSpinBox, QWidget

import stochseg as ss
from stochseg.napari.grid import Grid, Overlay, levels, spatial_axes
from stochseg.napari.messages import Run, Use, marks_several
from stochseg.napari.more_options import MoreOptions
from stochseg.napari.widgets import Choice, tip
from stochseg.options import MOST_REGIONS

_HANDY_PIXELS = 2**25  # the finest level of a multiscale layer that is chosen unasked


class Inputs(QWidget):
    def __init__(self, viewer: Viewer, results: Container[Layer]) -> None:
        super().__init__()
        self._viewer, self._results = viewer, results
        self.image = Choice("The layer to segment. Its scale is the pixel size.")
        self.depth = Choice("The axis that holds slices. Along any other, such as time, only what is on view is used.")
        self.level = Choice("The level of this multiscale layer to segment.")
        self.regions = QSpinBox()
        self.regions.setRange(2, MOST_REGIONS)
        self.regions.setToolTip(tip("How many kinds of thing to tell apart, counting the background."))
        self.scribbles = Choice("A labels layer with a region's number wherever you are sure. A brush below makes one.")
        self.use = Choice(
            "Scribbles are always obeyed. To teach, mark every region; picking also drops look-alikes far from any "
            "scribble. Corrections leave the regions' numbers and look as the image alone gives them.",
            [(use.value, use) for use in Use],
        )
        self.mask = Choice("A labels layer that is painted wherever pixels take part.")
        self.box = Choice("A shapes layer with a rectangle around one object.")
        self.more = MoreOptions()
        self._lay_out()
        self.image.currentIndexChanged.connect(self._on_image)
        self.scribbles.currentIndexChanged.connect(self._on_scribbles)
        for event in (viewer.layers.events.inserted, viewer.layers.events.removed, viewer.layers.events.reordered):
            event.connect(self.refresh)
        self.refresh()

    def _lay_out(self) -> None:
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        rows = {"Image": self.image, "Depth": self.depth, "Resolution": self.level, "Regions": self.regions}
        rows |= {"Scribbles": self.scribbles, "Used to": self.use, "Mask": self.mask, "Box": self.box}
        for name, field in rows.items():
            self._form.addRow(name, field)

    def refresh(self) -> None:
        """List the layers anew."""
        layers = [layer for layer in self._viewer.layers if layer not in self._results]
        for layer in layers:
            for event in (layer.events.name, layer.events.axis_labels, layer.events.units):
                event.connect(self.refresh)
            if isinstance(layer, Image):
                layer.events.data.connect(self.refresh)

        def named(kind: Any) -> list[tuple[str, Any]]:
            return [(layer.name, layer) for layer in layers if isinstance(layer, kind)]

        self.image.offer(named(Image))
        self.scribbles.offer([("none", None), *named(Labels)])
        self.mask.offer([("none", None), ("find a specimen in air", "specimen"), *named(Labels)])
        self.box.offer([("none", None), *named(Shapes)])
        self._offer_axes()

    def disconnect_layers(self) -> None:
        self._viewer.layers.events.disconnect(self)
        for layer in self._viewer.layers:
            for event in layer.events.emitters.values():
                event.disconnect(self.refresh)

    def _offer_axes(self) -> list[tuple[int, ...]]:
        """Returns the shape of each of the image's levels."""
        layer, depths, sizes = self.image.value, [], []
        if layer is not None:
            sizes = [data.shape[: layer.ndim] for data in levels(layer)]
            depths = [
                (f"{sizes[0][at]} slices, along axis {layer.axis_labels[at]}", at) for at in spatial_axes(layer)[:-2]
            ]
        self.depth.offer([*reversed(depths), ("none: the plane on view", None)])
        self.level.offer((" × ".join(map(str, size)), level) for level, size in enumerate(sizes))
        self._form.setRowVisible(self.depth, bool(depths))
        self._form.setRowVisible(self.level, len(sizes) > 1)
        return sizes

    def _on_image(self) -> None:
        sizes = self._offer_axes()
        fitting = (level for level, size in enumerate(sizes) if math.prod(size[-3:]) <= _HANDY_PIXELS)
        self.level.setCurrentIndex(next(fitting, len(sizes) - 1))
        # Marks on one image say nothing of another.
        for choice in (self.depth, self.scribbles, self.use, self.mask, self.box):
            choice.setCurrentIndex(0)

    def _on_scribbles(self) -> None:
        """Those of a saved run go on doing what they did."""
        if self.scribbles.value is not None and (use := self.scribbles.value.metadata.get("stochseg_use")):
            self.use.value = Use[use]

    def chosen_layers(self) -> list[Layer]:
        values = (choice.value for choice in (self.image, self.scribbles, self.mask, self.box))
        return [value for value in values if isinstance(value, Layer)]

    def grid(self) -> Grid:
        if self.image.value is None:
            raise ValueError("there is no image; drop one into the window, or try File > Open Sample > stochseg")
        return Grid(self.image.value, self._viewer.dims.point, self.depth.value, self.level.value)

    def settle_use(self, grid: Grid) -> None:
        """Unless there is enough to teach from, the image alone settles the regions, and scribbles correct them."""
        layer, box = self.scribbles.value, self.box.value
        if self.use.value is not Use.TEACH or (box is not None and grid.box(box)):
            return
        if layer is None or not marks_several(Overlay(layer, grid).read()):
            self.use.value = Use.CORRECT

    def request(self, grid: Grid, keep: int | None) -> Callable[[], Run]:
        """Check the fields now. The function that is returned reads the pixels, on any thread."""
        layer, use, options = grid.layer, self.use.value, self.more.given()
        scribbles, mask = (
            Overlay(choice.value, grid) if isinstance(choice.value, Labels) else choice.value
            for choice in (self.scribbles, self.mask)
        )
        if self.regions.value() > 2:  # scribbles that teach may name more
            options["regions"] = self.regions.value()
        if self.box.value is not None and (box := grid.box(self.box.value)):
            options["box"] = box
        path = None if self.level.value else layer.metadata.get("stochseg_path") or layer.source.path
        name, channel_axis = layer.name, -1 if layer.rgb else None

        def build() -> Run:
            masks = {} if mask is None else {"mask": mask.read() != 0 if isinstance(mask, Overlay) else mask}
            image = ss.Image(grid.pixels(), grid.spacing, grid.unit, channel_axis)
            marks = None if scribbles is None else scribbles.read()
            return Run(image, name, path and Path(path), options | masks, marks, use, keep)

        return build
