"""The layers that show a result. They are known by identity, so a user's layer of the same name is left alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari.layers import Layer
from napari.utils import Colormap, DirectLabelColormap

from stochseg.napari.grid import LayerGrid, world_factors
from stochseg.napari.messages import Preview, ResultMaps, ResultTables
from stochseg.plots.colours import MARKS, colour, doubt_ramp

if TYPE_CHECKING:
    from napari import Viewer

_RING = 0.07  # the marker's diameter, as a share of the image's longest side
_CLOSER = 3  # how much larger than in the whole image's view a place is shown
_DOUBT = Colormap(np.column_stack([doubt_ramp(9) / 255, np.linspace(0, 1, 9) ** 1.5]), name="doubt")
_WHITE = DirectLabelColormap(color_dict={None: "white", 0: "transparent"})

# The kind of each layer, from the lowest up, and how it first looks. The user may change that, and it then stays.
STYLES: dict[str, tuple[str, dict[str, Any]]] = {
    "prior": ("image", {"visible": False, "rgb": False}),
    "mask": ("labels", {"visible": False}),
    "probability": ("image", {"colormap": "viridis", "contrast_limits": (0, 1), "visible": False, "rgb": False}),
    "labels": ("labels", {"opacity": 0.4}),
    "draw": ("labels", {"opacity": 0.4}),
    "draws": ("labels", {"opacity": 0.4, "visible": False}),
    "uncertainty": ("image", {"colormap": _DOUBT, "contrast_limits": (0, 1), "opacity": 0.6, "rgb": False}),
    "objects": ("labels", {"colormap": _WHITE, "opacity": 0.9, "visible": False}),
    "numbers": ("points", {"face_color": "transparent", "border_width": 0, "size": 1, "visible": False}),
    "scribble here": ("points", {"face_color": "transparent", "border_color": "cyan", "border_width": 0.1}),
    "audit": ("vectors", {"edge_color": MARKS, "vector_style": "line", "opacity": 1.0}),
    "box": ("shapes", {"shape_type": "rectangle", "edge_color": MARKS, "face_color": "transparent", "edge_width": 2}),
    "scribbles": ("labels", {"opacity": 1.0}),
}


def region_colour(region: int, ids: Sequence[int], background: int, of_marks: bool = False) -> str:
    """That of the report. Its gray would not show as a mark on a gray image."""
    return MARKS if of_marks and region == background else colour(ids.index(region), ids.index(background))


@lru_cache
def region_colours(ids: tuple[int, ...], background: int, of_marks: bool = False) -> DirectLabelColormap:
    """The background is clear, except in marks."""
    colours = {
        region: region_colour(region, ids, background, of_marks) for region in ids if of_marks or region != background
    }
    return DirectLabelColormap(color_dict={None: "white", 0: "transparent", background: "transparent"} | colours)


class ResultLayers:
    """Each image layer gets one set of layers, just above it."""

    def __init__(self, viewer: "Viewer") -> None:
        self._viewer = viewer
        self._sets: WeakKeyDictionary[Layer, dict[str, Layer]] = WeakKeyDictionary()
        self._applied: WeakKeyDictionary[Layer, dict[str, Any]] = WeakKeyDictionary()  # the keywords last set
        self.own: WeakSet[Layer] = WeakSet()

    def layer(self, image: Layer, role: str) -> Layer | None:
        """None if there is none yet, or the user has deleted it."""
        layer = self._sets.get(image, {}).get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def layers(self, image: Layer) -> list[Layer]:
        return [layer for role in STYLES if (layer := self.layer(image, role)) is not None]

    def adopt(self, image: Layer, role: str, layer: Layer) -> None:
        """Take over a layer of a saved run."""
        self._sets.setdefault(image, {})[role] = layer
        self.own.add(layer)

    def show(self, grid: LayerGrid, role: str, array: np.ndarray, title: str = "", **keywords: Any) -> Layer:
        return self._put(grid, role, grid.expanded(array), grid.placement | keywords, title)

    def show_labels(self, grid: LayerGrid, result: Preview | ResultMaps, role: str = "labels") -> None:
        self.show(grid, role, result.labels, colormap=region_colours(result.ids, result.background))

    def show_suggestion(self, grid: LayerGrid, maps: ResultMaps) -> None:
        """Ring the place where a scribble helps most, if there is one."""
        if maps.suggestion or self.layer(grid.layer, "scribble here") is not None:
            ring = self._points(grid, "scribble here", [maps.suggestion[0]] if maps.suggestion else [])
            ring.size = max(_RING * max(grid.shape), 5)

    def show_objects(self, grid: LayerGrid, tables: ResultTables) -> None:
        """Their outlines, which show the cuts, and their numbers."""
        if (outlines := self.show(grid, "objects", tables.object_labels)).contour == 0:
            outlines.contour = 1
        rows = [row for row in tables.objects if np.isfinite(row.position).all()]
        numbers = self._points(grid, "numbers", [np.rint(row.position) for row in rows])
        numbers.text = {"string": [row.cells[0] for row in rows] or "", "color": "white", "size": 9}

    def show_cross(self, grid: LayerGrid, position: Sequence[float], reach: float) -> None:
        """Four arms that point at a pixel, and leave it clear."""
        steps = np.eye(len(grid.axes))[-2:]
        arms = [(position + 0.2 * reach * step, position + reach * step) for step in (*steps, *-steps)]
        ends = np.array([[grid.in_layer(end) for end in arm] for arm in arms])
        vectors = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], 1)
        self._put(grid, "audit", vectors, grid.whole_placement | {"edge_width": reach / 16})

    def go_to(self, grid: LayerGrid, position: Sequence[float], span: float | None = None) -> None:
        """Bring a pixel's slice on view, and the pixel to the middle of a canvas that spans so many pixels."""
        dims, camera = self._viewer.dims, self._viewer.scene.camera
        factors, point = world_factors(grid.layer, dims.units), np.array(dims.point, float)
        point[-grid.layer.ndim :] = grid.to_world(position) * factors
        dims.point, zoom = tuple(point), camera.zoom
        if dims.ndisplay == 2:
            side = min(grid.spacing or (1,)) * factors[-1]
            wanted = min(self._viewer.canvas.size) / side / (span or max(grid.shape) / _CLOSER)
            camera.zoom = wanted if span else max(zoom, wanted)
        camera.center = tuple(point[list(dims.displayed)])

    def forget_placements(self) -> None:
        """After the layers have been moved."""
        self._applied.clear()

    def reveal(self, image: Layer, role: str, is_visible: bool) -> None:
        if (layer := self.layer(image, role)) is not None and layer.visible != is_visible:
            layer.visible = is_visible

    def remove(self, image: Layer, role: str) -> None:
        if (layer := self.layer(image, role)) is not None:
            self._viewer.layers.remove(layer)

    def new_marks(self, grid: LayerGrid, role: str) -> Layer:
        """An empty layer of scribbles or for a box, at all of the image's time points. It is then the user's."""
        keywords = {"name": f"{role} ({grid.layer.name})"} | grid.whole_placement | STYLES[role][1]
        if role == "box":
            return self._viewer.add_shapes(ndim=grid.layer.ndim, **keywords)
        layer = self._viewer.add_labels(np.zeros(grid.whole_shape, np.uint8), **keywords)
        layer.brush_size, layer.metadata["stochseg_colours"] = max(2, round(max(grid.shape) / 80)), ()
        return layer

    def _points(self, grid: LayerGrid, role: str, positions: list[Any]) -> Layer:
        points = np.reshape([grid.in_layer(each) for each in positions], (-1, grid.layer.ndim))
        return self._put(grid, role, points, grid.whole_placement)

    def _put(self, grid: LayerGrid, role: str, data: np.ndarray, keywords: dict[str, Any], title: str = "") -> Layer:
        layer, name = self.layer(grid.layer, role), f"{title or role} ({grid.layer.name})"
        if layer is not None and layer.ndim == grid.layer.ndim:
            applied: Any = self._applied.get(layer, {})
            for key, value in keywords.items():
                if not (value is applied.get(key) or (key != "colormap" and np.array_equal(value, applied.get(key)))):
                    setattr(layer, key, value)
            layer.data = data
            if title and not layer.name.startswith(name):
                layer.name = name
        else:
            self.remove(grid.layer, role)
            kind, style = STYLES[role]
            layer = Layer.create(data, {"name": name} | style | keywords, kind)
            self._insert(grid.layer, role, layer)
        self._applied[layer] = keywords
        layer.editable = False  # the next update would wipe any edit
        return layer

    def _insert(self, image: Layer, role: str, layer: Layer) -> None:
        layers, roles = self._viewer.layers, list(STYLES)
        below = [image, *(self.layer(image, other) for other in roles[: roles.index(role)])]
        self.adopt(image, role, layer)
        selected = list(layers.selection)
        layers.insert(1 + max(layers.index(each) for each in below if each is not None), layer)
        layers.selection = selected
