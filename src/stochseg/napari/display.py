"""The layers that show a result. They are known by identity, so a user's layer of the same name is left alone."""

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer

from stochseg.napari.grid import Grid
from stochseg.napari.look import LOOKS
from stochseg.napari.messages import Maps

_RING = 0.07  # the marker's diameter, as a share of the image's longest side
_CLOSER = 3  # how much larger than the whole image's view the place of doubt is shown


class Display:
    """Each image layer gets one set of layers, just above it."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._sets: WeakKeyDictionary[Layer, dict[str, Layer]] = WeakKeyDictionary()
        self._placements: WeakKeyDictionary[Layer, dict[str, Any]] = WeakKeyDictionary()
        self._under_preview: WeakKeyDictionary[Layer, tuple[np.ndarray, dict[str, Any]] | None] = WeakKeyDictionary()
        self.own: WeakSet[Layer] = WeakSet()

    def layer(self, grid: Grid, role: str) -> Layer | None:
        """None if there is none yet, or the user has deleted it."""
        layer = self._sets.get(grid.layer, {}).get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def show(self, grid: Grid, role: str, array: np.ndarray, title: str = "") -> Layer:
        layer = self._put(grid, role, grid.expanded(array), grid.placement, title)
        self._under_preview.pop(layer, None)
        return layer

    def preview(self, grid: Grid, labels: np.ndarray) -> None:
        """Show labels that `withdraw` can take back."""
        layer = self.layer(grid, "labels")
        before = None if layer is None else self._under_preview.get(layer, (layer.data, self._placements[layer]))
        self._under_preview[self.show(grid, "labels", labels)] = before

    def withdraw(self, grid: Grid) -> None:
        if (layer := self.layer(grid, "labels")) is not None and layer in self._under_preview:
            if before := self._under_preview.pop(layer):
                self._put(grid, "labels", *before)
            else:
                self.remove(grid, "labels")

    def show_doubt(self, grid: Grid, maps: Maps | None) -> None:
        """Ring the place where a scribble helps most, if there is one."""
        places = [grid.to_world(maps.doubt[0])] if maps and maps.doubt else []
        if places or self.layer(grid, "scribble here") is not None:
            # Points are sized in their own data's units, so these are pixels of the image.
            scale = abs(grid.placement["scale"])
            frame = {name: grid.placement[name] for name in ("units", "axis_labels")} | {"scale": scale}
            points = np.reshape(places, (-1, grid.layer.ndim)) / scale
            marker = self._put(grid, "scribble here", points, frame)
            marker.size = max(_RING * max(grid.shape), 5)

    def go_to(self, grid: Grid, position: tuple[int, ...]) -> None:
        """Bring a pixel's slice on view, and the pixel to the middle of the canvas."""
        dims, camera = self._viewer.dims, self._viewer.scene.camera
        point = np.array(dims.point, float)
        point[-grid.layer.ndim :] = grid.to_world(position)
        dims.point, zoom = tuple(point), camera.zoom
        if dims.ndisplay == 2:
            self._viewer.reset_view()
            camera.zoom = max(zoom, _CLOSER * camera.zoom)
        camera.center = tuple(point[list(dims.displayed)])

    def reveal(self, grid: Grid, role: str, is_visible: bool) -> None:
        if (layer := self.layer(grid, role)) is not None and layer.visible != is_visible:
            layer.visible = is_visible

    def remove(self, grid: Grid, role: str) -> None:
        if (layer := self.layer(grid, role)) is not None:
            self._viewer.layers.remove(layer)

    def new_scribbles(self, grid: Grid) -> Labels:
        """An empty layer that fits the image, at all of its time points. It is the user's from then on."""
        data = np.zeros(grid.whole_shape, np.uint8)
        placement = grid.placement_at(np.zeros(data.ndim))
        layer = self._viewer.add_labels(data, name="scribbles", **placement, **LOOKS["scribbles"][1])
        layer.brush_size = max(2, round(max(grid.shape) / 80))
        return layer

    def _put(self, grid: Grid, role: str, data: np.ndarray, placement: dict[str, Any], title: str = "") -> Layer:
        layer, name = self.layer(grid, role), f"{title or role} ({grid.layer.name})"
        if layer is not None and layer.ndim == grid.layer.ndim:
            if not all(np.array_equal(value, self._placements[layer][key]) for key, value in placement.items()):
                for key, value in placement.items():
                    setattr(layer, key, value)
            layer.data = data
            if title and not layer.name.startswith(name):
                layer.name = name
        else:
            self.remove(grid, role)
            kind, look = LOOKS[role]
            layer = Layer.create(data, {"name": name} | placement | look, kind)
            self._insert(grid, role, layer)
        self._placements[layer] = placement
        layer.editable = False  # the next update would wipe any edit
        return layer

    def _insert(self, grid: Grid, role: str, layer: Layer) -> None:
        layers, roles = self._viewer.layers, list(LOOKS)
        below = [grid.layer, *(self.layer(grid, other) for other in roles[: roles.index(role)])]
        self._sets.setdefault(grid.layer, {})[role] = layer
        self.own.add(layer)
        selected = list(layers.selection)
        layers.insert(1 + max(layers.index(each) for each in below if each is not None), layer)
        layers.selection = selected
