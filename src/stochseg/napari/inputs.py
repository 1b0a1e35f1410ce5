"""The fields that say what to segment, and the request that they make."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Shapes
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QLineEdit, QSpinBox

import stochseg as ss
from stochseg.napari.display import ResultLayers
from stochseg.napari.fields import OptionFields, parsed
from stochseg.napari.grid import (
    LayerGrid,
    LayerOverlay,
    data_to_world,
    levels,
    pixel_size,
    rescale,
    spatial_axes,
    world_factors,
)
from stochseg.napari.messages import LayerImage, RunRequest, ScribbleUse, marks_several
from stochseg.napari.widgets import Choice, tip
from stochseg.options import MOST_REGIONS

_HANDY_PIXELS = 2**25  # the finest level of a multiscale layer that is chosen unasked
_UNITS = {"um": "µm", "nm": "nm", "mm": "mm", "A": "Å", "cm": "cm", "m": "m", None: "no unit"}


class ImageChoices(NamedTuple):
    """What the fields of these names say. Each image has its own."""

    depth: int | None
    level: int
    scribbles: Labels | None = None
    use: ScribbleUse = ScribbleUse.TEACH
    mask: Labels | str | None = None
    box: Shapes | None = None
    prior: Labels | Image | str | None = None

    @property
    def layers(self) -> list[Layer]:
        return [each for each in self if isinstance(each, Layer)]


class PanelInputs(QObject):
    image_changed = Signal()

    def __init__(self, parent: QObject, viewer: Viewer, display: ResultLayers) -> None:
        super().__init__(parent)
        self._viewer, self._display = viewer, display
        self._shown: Image | None = None  # the image that the fields are about
        self._others: dict[Image, ImageChoices] = {}
        self._build()
        self.options = OptionFields(self)
        self.image.currentIndexChanged.connect(self._on_image)
        self.depth.currentIndexChanged.connect(self._show_pixel_size)
        self.use.activated.connect(self._on_use)
        self.model.activated.connect(self._on_model)
        events = viewer.layers.events
        events.inserted.connect(self._on_insertion, position="last")
        for event in (events.removed, events.reordered):
            event.connect(self.refresh)

    def _build(self) -> None:
        self.image = Choice("The layer to segment. Each image keeps its own scribbles and its own result.")
        self.depth = Choice("The axis that holds slices. Along any other, such as time, only what is on view is used.")
        self.level = Choice("The level of this multiscale layer to segment.")
        self.size, self.unit = QLineEdit(placeholderText="the file's, if any"), Choice()
        self.size.setToolTip(tip("The side of a pixel, or one for each axis, such as 2 0.5 0.5."))
        self.regions = QSpinBox(minimum=2, maximum=MOST_REGIONS)
        self.regions.setToolTip(tip("How many kinds of thing to tell apart, counting the background."))
        self.model = Choice("A saved model segments every image by the same rules.", [("fit a new one", None)])
        self.scribbles = Choice("A labels layer with a region's number wherever you are sure. A brush makes one.")
        self.use = Choice(
            "Scribbles are always obeyed. Those that teach count for all images; mark every region in some image. "
            "Picking also drops look-alikes far from any scribble. Corrections teach nothing.",
            [(use.value, use) for use in ScribbleUse],
        )
        self.mask = Choice("A labels layer that is painted wherever pixels take part.")
        self.box = Choice("A shapes layer with a rectangle around one object.")
        self.prior = Choice("Another tool's mask or probability map, which is weighed together with the image.")

    def adopt_layers(self) -> None:
        """Those that were there before the panel."""
        for layer in list(self._viewer.layers):
            self._adopt(layer)

    def refresh(self) -> None:
        """List the layers anew."""
        layers = [layer for layer in self._viewer.layers if layer not in self._display.own]
        self._others = {image: own for image, own in self._others.items() if image in layers}
        for layer in layers:
            for event in (layer.events.name, layer.events.axis_labels, layer.events.units, layer.events.scale):
                event.connect(self.refresh)
            if isinstance(layer, Image):
                layer.events.data.connect(self.refresh)

        def named(kind: Any) -> list[tuple[str, Any]]:
            return [(layer.name, layer) for layer in layers if isinstance(layer, kind)]

        self.scribbles.offer([("none", None), *named(Labels)])
        self.mask.offer([("none", None), ("find a specimen in air", "specimen"), *named(Labels)])
        self.box.offer([("none", None), *named(Shapes)])
        self.prior.offer([("none", None), ("Segment Anything, from a box or marks", "sam"), *named(Labels | Image)])
        self.image.offer(named(Image))
        self._offer_axes()

    def disconnect_layers(self) -> None:
        self._viewer.layers.events.disconnect(self)
        for layer in self._viewer.layers:
            for event in layer.events.emitters.values():
                event.disconnect(self.refresh)

    def _on_insertion(self, event: Any) -> None:
        if event.value not in self._display.own:
            self._adopt(event.value)

    def _adopt(self, layer: Layer) -> None:
        """A new image is chosen, unless it is a further channel. A saved run's layers take up their roles."""
        saved, image = layer.metadata.get("stochseg_saved", {}), self.image.value
        role = saved.get("role", "image")
        is_its = image is not None and saved.get("path") == image.metadata.get("stochseg_saved", {}).get("path")
        if role != "image":
            del layer.metadata["stochseg_saved"]  # so that a duplicate is the user's
        if role != "image" and is_its and role not in ImageChoices._fields:
            self._display.adopt(image, role, layer)
        self.refresh()
        if role in ImageChoices._fields and is_its:
            getattr(self, role).value = layer
        elif role == "image" and isinstance(layer, Image) and (saved or layer.blending != "additive"):
            self.image.value = layer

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
        for choice in (self.depth, self.level):
            choice.parent().layout().setRowVisible(choice, choice.count() > 1)
        self._show_pixel_size()
        return sizes

    def _on_image(self) -> None:
        before, image = self._shown, self.image.value
        if before is not None and before in self._viewer.layers:
            self._others[before] = self.choices()
        self._shown, sizes = image, self._offer_axes()
        if (own := self._others.pop(image, None)) is None:
            fitting = (level for level, size in enumerate(sizes) if math.prod(size[-3:]) <= _HANDY_PIXELS)
            self.depth.setCurrentIndex(0)
            own = ImageChoices(self.depth.value, next(fitting, len(sizes) - 1))
            if image is not None and (saved := image.metadata.get("stochseg_saved")):
                own = own._replace(
                    use=saved["use"], mask=saved["options"].get("mask"), prior=saved["options"].get("prior")
                )
                self._restore(saved["options"])
        elif own.scribbles is None:
            own = own._replace(use=ScribbleUse.TEACH)
        for name, value in own._asdict().items():
            getattr(self, name).value = value
        self.image_changed.emit()

    def _restore(self, options: dict[str, Any]) -> None:
        self.options.restore(options)
        self.regions.setValue(options.get("regions", 2))
        self.take_model(options["model"] if isinstance(options.get("model"), Path) else None)

    def take_model(self, path: Path | None) -> None:
        self.model.offer([("fit a new one", None), *([(path.name, path)] if path else [])])
        self.model.value = path

    def _on_model(self) -> None:
        if self.model.value and self.use.value is ScribbleUse.TEACH:
            self.use.value = ScribbleUse.CORRECT

    def _on_use(self) -> None:
        """A saved model and scribbles that teach exclude each other."""
        if self.use.value is ScribbleUse.TEACH:
            self.model.value = None

    def choices(self) -> ImageChoices:
        return ImageChoices(*(getattr(self, name).value for name in ImageChoices._fields))

    def layers_of(self, image: Image) -> list[Layer]:
        """Its results, and the layers that are chosen for it."""
        own = self.choices() if image is self.image.value else self._others.get(image)
        chosen = [layer for layer in (own.layers if own else []) if layer in self._viewer.layers]
        return self._display.layers(image) + chosen

    def moving_with(self, image: Image) -> list[Layer]:
        """Its own layers, and all that have its shape and pixel size, with theirs."""

        def frame(layer: Layer) -> tuple[Any, ...]:
            return tuple(layer.extent.data[1]), data_to_world(layer)[:, :-1].round(9).tolist(), layer.units

        alike = [layer for layer in self._viewer.layers if frame(layer) == frame(image)]
        moving = dict.fromkeys([*alike, *(layer for each in alike for layer in self.layers_of(each))])
        return [layer for layer in moving if layer is not image]

    def _axes(self) -> list[int]:
        return sorted({*spatial_axes(self.image.value)[-2:], self.depth.value} - {None})

    def _show_pixel_size(self) -> None:
        spacing, unit = None, None
        if (image := self.image.value) is not None and (self.depth.value or 0) < image.ndim:
            with suppress(ValueError):  # a run will say why
                spacing, unit = pixel_size(image, self._axes())
        sides = [f"{side:g}" for side in spacing or ()]
        self.size.setText(" ".join(sides[:1] if len(set(sides)) == 1 else sides))
        self.unit.offer((name, known) for known, name in (_UNITS | {unit: _UNITS.get(unit, unit or "")}).items())
        self.unit.value = unit if spacing else "um"

    def apply_pixel_size(self) -> list[Layer]:
        """Returns the layers that have moved."""
        image, sides = self.grid().layer, parsed("the pixel size", self.size.text(), list[float])
        axes, unit = self._axes(), self.unit.value if sides else None
        if len(sides := sides or [1.0]) not in (1, len(axes)) or not all(1e-30 < side < 1e30 for side in sides):
            raise ValueError(f"the pixel size is {self.size.text()!r}; give one size above 0, or {len(axes)} of them")
        moved = self.moving_with(image)
        position = image.world_to_data(self._point(image))
        rescale(image, axes, np.array(sides), unit, moved)
        self._display.forget_placements()
        point = np.array(self._viewer.dims.point, float)
        point[-image.ndim :] = image.data_to_world(position) * world_factors(image, self._viewer.dims.units)
        self._viewer.dims.point = tuple(point)
        return [image, *moved]

    def _point(self, layer: Layer) -> tuple[float, ...]:
        """That on view, in the layer's units."""
        point = np.array(self._viewer.dims.point, float)
        point[-layer.ndim :] /= world_factors(layer, self._viewer.dims.units)
        return tuple(point)

    def grid(self) -> LayerGrid:
        if (image := self.image.value) is None:
            raise ValueError("there is no image; drop one into the window, or try File > Open Sample > stochseg")
        return LayerGrid(image, self._point(image), self.depth.value, self.level.value)

    def teachers(self, grid: LayerGrid) -> list[tuple[LayerGrid, ImageChoices]]:
        """The further images and time points, of the same kind as this one, whose scribbles teach."""
        shown = self.choices()
        if not _teaches(shown) or self.model.value:
            return []
        return [
            (other, own)
            for image, own in (self._others | {grid.layer: shown}).items()
            if _teaches(own) and own.scribbles is not None and own.scribbles in self._viewer.layers
            if image.rgb == grid.layer.rgb and (own.depth is None) == (shown.depth is None)
            for other in _marked_grids(image, own, self._point(image))
            if (image, other.index) != (grid.layer, grid.index)
        ]

    def settle_use(self, grid: LayerGrid) -> None:
        """Unless there is enough to teach from, the image or a model settles the regions, and scribbles correct."""
        own = self.choices()
        if own.use is not ScribbleUse.TEACH or own.prior == "sam" or (own.box is not None and grid.box(own.box)):
            return
        if self.model.value or not self.can_teach(grid):
            self.use.value = ScribbleUse.CORRECT

    def can_teach(self, grid: LayerGrid) -> bool:
        marked = [(grid, self.choices()), *self.teachers(grid)]
        return marks_several(
            *(LayerOverlay(own.scribbles, at).read() for at, own in marked if own.scribbles is not None)
        )

    def request(self, grid: LayerGrid, is_stroke: bool) -> Callable[[], RunRequest]:
        """Check the fields now. The function that is returned reads the pixels, on any thread."""
        own, options = self.choices(), self.options.given()
        if self.model.value:
            options["model"] = self.model.value
        elif self.regions.value() > 2:  # scribbles that teach may name more
            options["regions"] = self.regions.value()
        shown, *others = (_reader(*each) for each in [(grid, own), *self.teachers(grid)])
        return lambda: RunRequest(shown(), own.use, options, tuple(read() for read in others), is_stroke)


def _teaches(own: ImageChoices) -> bool:
    """A box or a prior belongs to one image, and so do the scribbles beside it."""
    return own.use is ScribbleUse.TEACH and own.prior is None and (own.box is None or not len(own.box.data))


def _marked_grids(image: Image, own: ImageChoices, point: tuple[float, ...]) -> Iterator[LayerGrid]:
    """One for each time point that has scribbles."""
    grid, marks = LayerGrid(image, point, own.depth, own.level), own.scribbles
    assert marks is not None
    if marks.ndim != image.ndim or not grid.index or not isinstance(marks.data, np.ndarray):
        yield grid
        return
    for index in np.argwhere(marks.data.any(tuple(grid.axes), keepdims=True)):
        yield LayerGrid(image, (*point[: -image.ndim], *marks.data_to_world(index)), own.depth, own.level)


def _reader(grid: LayerGrid, own: ImageChoices) -> Callable[[], LayerImage]:
    layer, box = grid.layer, None if own.box is None else grid.box(own.box)
    given = [
        LayerOverlay(each, grid) if isinstance(each, Layer) else each for each in (own.scribbles, own.mask, own.prior)
    ]
    path = None if own.level else layer.metadata.get("stochseg_path") or layer.source.path
    name = layer.name + "".join(f", {at}" for at in grid.index)

    def read() -> LayerImage:
        arrays: list[Any] = [each.read() if isinstance(each, LayerOverlay) else each for each in given]
        scribbles, mask, prior = arrays
        options = {"mask": mask != 0 if isinstance(mask, np.ndarray) else mask, "box": box, "prior": prior}
        options = {key: value for key, value in options.items() if value is not None}
        image = ss.Image(grid.pixels(), grid.spacing, grid.unit, -1 if layer.rgb else None)
        return LayerImage(image, name, path and Path(path), scribbles, options)

    return read
