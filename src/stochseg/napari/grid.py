"""Which pixels of an image layer are segmented, where they lie, and what other layers say about them."""

import math
from itertools import product
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils.transforms import CompositeAffine

MOST_PIXELS = 2**30  # the panel holds the image and its maps in memory, at some 60 bytes a pixel
_NOT_SPACE = {"t", "time", "frame", "frames", "c", "channel", "channels", "draw"}


def levels(layer: Layer) -> list[Any]:
    """A layer's arrays, from the finest to the coarsest."""
    return list(layer.data) if layer.multiscale else [layer.data]


def spatial_axes(layer: Image) -> list[int]:
    """Those that neither a name nor a unit marks as time or channels. The last two of them span the plane."""
    axes = [
        axis
        for axis, (name, unit) in enumerate(zip(layer.axis_labels, layer.units, strict=True))
        if name.lower() not in _NOT_SPACE and "[time]" not in unit.dimensionality
    ]
    return axes if len(axes) >= 2 else [layer.ndim - 2, layer.ndim - 1]


class Grid:
    """A plane or a volume of an image layer. Along the other axes, such as time, it lies at the point on view.

    Attributes
    ----------
    axes : list of int
        The layer's axes that it spans.
    placement : dict
        The keywords that put a layer on it.
    """

    def __init__(self, layer: Image, point: tuple[float, ...], depth: int | None, level: int = 0) -> None:
        self.layer, self._point, self._data = layer, np.array(point, float), levels(layer)[level]
        self.axes = sorted([*spatial_axes(layer)[-2:], *([] if depth is None else [depth])])
        self.whole_shape = tuple(map(int, self._data.shape[: layer.ndim]))
        self.shape = tuple(self.whole_shape[axis] for axis in self.axes)
        if math.prod(self.shape) > MOST_PIXELS:
            raise ValueError(
                f"'{layer.name}' has {_size(self.shape)} pixels, too many for the panel; crop it, choose a coarser "
                "resolution, or use the command line, which works in tiles"
            )
        self._factors = np.divide(levels(layer)[0].shape[: layer.ndim], self.whole_shape)
        on_view = np.floor((np.array(layer.world_to_data(point)) + 0.5) / self._factors)
        self._corner = on_view.clip(0, np.subtract(self.whole_shape, 1)).astype(int)
        self._corner[self.axes] = 0
        self.placement = self.placement_at(self._corner)
        origin = self.to_world(np.zeros(len(self.axes)))
        steps = np.array([self.to_world(step) - origin for step in np.eye(len(self.axes))]).T
        self.spacing, self.unit = _pixel_size(steps, [layer.units[axis] for axis in self.axes])

    def placement_at(self, corner: Any) -> dict[str, Any]:
        """The keywords for a layer of this resolution whose first pixel lies at `corner`."""
        layer = self.layer
        parts = {name: np.array(getattr(layer, name)) for name in ("scale", "translate", "rotate", "shear")}
        return parts | {
            "scale": parts["scale"] * self._factors,
            "translate": CompositeAffine(**parts, ndim=layer.ndim)(self._in_layer(corner)),
            "affine": np.array(layer.affine.affine_matrix),
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }

    def _in_layer(self, index: Any) -> np.ndarray:
        return np.add(index, 0.5) * self._factors - 0.5

    def to_world(self, position: Any) -> np.ndarray:
        index = self._corner.astype(float)
        index[self.axes] = position
        return np.array(self.layer.data_to_world(self._in_layer(index)))

    def expanded(self, array: np.ndarray) -> np.ndarray:
        """An array of this grid's shape, with all of the layer's axes."""
        return array.reshape([length if axis in self.axes else 1 for axis, length in enumerate(self.whole_shape)])

    def pixels(self) -> np.ndarray:
        """Read them, without any transparency. That takes long for a lazy layer."""
        index = tuple(slice(None) if axis in self.axes else int(at) for axis, at in enumerate(self._corner))
        return np.asarray(self._data[(*index, slice(3)) if self.layer.rgb else index])

    def map_to(self, other: Layer) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the offset that take a position on this grid to one in another layer's data."""

        def there(position: np.ndarray) -> np.ndarray:
            world = self._point.copy()
            world[-self.layer.ndim :] = self.to_world(position)
            return np.array(other.world_to_data(world))

        offset = there(np.zeros(len(self.axes)))
        return np.array([there(step) - offset for step in np.eye(len(self.axes))]).T.round(9), offset

    def box(self, shapes: Shapes) -> str | None:
        """The box around all shapes, as text. Along an axis in which they are flat, it takes everything."""
        if not len(shapes.data):
            return None
        matrix, offset = self.map_to(shapes)
        corners = (np.concatenate(shapes.data) - offset) @ np.linalg.pinv(matrix).T
        return ",".join(
            ":" if high - low < 1e-3 else f"{max(math.ceil(low - 1e-3), 0)}:{max(math.floor(high + 1e-3) + 1, 0)}"
            for low, high in zip(corners.min(0), corners.max(0), strict=True)
        )


class Overlay:
    """A labels layer as it lies on a grid, whatever its own pixels are. It must cover the same ground."""

    def __init__(self, layer: Labels, grid: Grid) -> None:
        self._data, self._shape = levels(layer)[0], grid.shape
        self._matrix, self._offset = grid.map_to(layer)
        corners = np.array(list(product(*((0, length - 1) for length in grid.shape)))) @ self._matrix.T + self._offset
        gaps = np.maximum(abs(corners.min(0)), abs(corners.max(0) + 1 - self._data.shape))
        # Layers of other resolutions agree on the image's edge only to within a pixel of the coarser one.
        pixel = abs(self._matrix).sum(1)
        slack = np.where(pixel == 1, 0.5, np.maximum(pixel, 1))
        if (gaps > slack)[pixel > 0].any():
            raise ValueError(
                f"'{layer.name}' ({_size(self._data.shape)} pixels) does not lie on '{grid.layer.name}' "
                f"({_size(grid.whole_shape)}); give it the image's shape, scale and position, or make a new layer"
            )

    def read(self) -> np.ndarray:
        """A copy of the label that shows at each of the grid's pixels."""
        moves = np.count_nonzero(self._matrix, axis=1) > 0
        fixed = np.rint(self._offset).astype(int)
        if ((fixed < 0) | (fixed >= self._data.shape))[~moves].any():
            return np.zeros(self._shape, np.uint8)
        data = self._data[tuple(slice(None) if free else int(at) for free, at in zip(moves, fixed, strict=True))]
        data, matrix = np.asarray(data), self._matrix[moves]
        if data.shape == self._shape and np.array_equal(matrix, np.eye(data.ndim)):
            return data.copy()
        positions = np.indices(self._shape, sparse=True)
        index = (
            np.floor(offset + 0.5 + sum(step * along for step, along in zip(row, positions, strict=True) if step))
            .astype(int)
            .clip(0, length - 1)
            for row, offset, length in zip(matrix, self._offset[moves], data.shape, strict=True)
        )
        return np.broadcast_to(data[tuple(index)], self._shape).copy()


def _pixel_size(steps: np.ndarray, units: list[Any]) -> tuple[tuple[float, ...] | None, str | None]:
    """The spacing in the last axis's unit, and that unit. None for both if the layer has no calibration."""
    # These are the scale under any rotation or shear, and multiply to a pixel's true size under any affine.
    sides = abs(np.linalg.qr(steps).R.diagonal())
    are_lengths = [unit.dimensionality == {"[length]": 1} for unit in units]
    if any(are_lengths) and not all(are_lengths):
        names = ", ".join(map(str, units))
        raise ValueError(f"the image's axes are in {names}, so a size has no unit; give all of them a length")
    if all(are_lengths):
        sides = sides * [(1 * unit).to(units[-1]).magnitude for unit in units]
    spacing = tuple(float(f"{side:.12g}") for side in sides)
    if all(are_lengths):
        return spacing, f"{units[-1]:~}".replace("μ", "µ")
    return None if set(spacing) == {1} else spacing, None


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))
