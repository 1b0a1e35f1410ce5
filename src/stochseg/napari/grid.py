"""Which pixels of an image layer are segmented, where they lie, and what other layers say about them."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pint
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils.transforms import CompositeAffine

from stochseg.core.geometry import short_unit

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


class LayerGrid:
    """A plane or a volume of an image layer. Along the other axes, such as time, it lies at the point on view.

    Attributes
    ----------
    axes : list of int
        The layer's axes that it spans.
    index : tuple of int
        Where it lies along the others.
    placement, whole_placement : dict
        The keywords that put a layer on it, and on all of the image at its resolution.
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
        self.index = tuple(np.delete(self._corner, self.axes).tolist())
        self.placement, self.whole_placement = self._placement_at(self._corner), self._placement_at(0 * self._corner)
        self.spacing, self.unit = pixel_size(layer, self.axes, self._factors[self.axes])

    def _placement_at(self, corner: Any) -> dict[str, Any]:
        """The keywords for a layer of this resolution whose first pixel lies at `corner`."""
        layer = self.layer
        parts = {name: np.array(getattr(layer, name)) for name in ("scale", "translate", "rotate", "shear")}
        return parts | {
            "scale": parts["scale"] * self._factors,
            "translate": CompositeAffine(**parts, ndim=layer.ndim)(self._in_finest(corner)),
            "affine": np.array(layer.affine.affine_matrix),
            "units": layer.units,
            "axis_labels": layer.axis_labels,
        }

    def _in_finest(self, index: Any) -> np.ndarray:
        return np.add(index, 0.5) * self._factors - 0.5

    def in_layer(self, position: Any) -> np.ndarray:
        """A position on the grid, as an index along all axes of this resolution."""
        index = self._corner.astype(float)
        index[self.axes] = position
        return index

    def to_world(self, position: Any) -> np.ndarray:
        return np.array(self.layer.data_to_world(self._in_finest(self.in_layer(position))))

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


class LayerOverlay:
    """A layer of labels or values as it lies on a grid, whatever its own pixels are. It must cover the same ground."""

    def __init__(self, layer: Labels | Image, grid: LayerGrid) -> None:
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
        """A copy of the value that shows at each of the grid's pixels."""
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


def length_unit(unit: str | None) -> str:
    """The name that napari knows. A file may state anything, and to napari an A is an ampere."""
    name, known = "angstrom" if short_unit(unit) == "A" else short_unit(unit), pint.get_application_registry()
    return name if name and name.isalpha() and name in known and known.Quantity(1, name).check("[length]") else "pixel"


def world_factors(layer: Layer, world_units: tuple[Any, ...] | None) -> np.ndarray:
    """From a layer's units to the viewer's, which are the smallest among all layers."""
    pairs = zip(layer.units, (world_units or layer.units)[-layer.ndim :], strict=True)
    return np.array([(1 * own).to(world).magnitude for own, world in pairs], float)


def rescale(image: Image, axes: list[int], sides: np.ndarray, unit: str | None, attached: Iterable[Layer]) -> None:
    """Give an image's pixels these sides along these axes, and move the `attached` layers so that they stay on it."""
    before, ratios = data_to_world(image), np.ones(image.ndim)
    ratios[axes] = sides / _sides(before[:-1, axes])
    units = tuple(length_unit(unit) if axis in axes else own for axis, own in enumerate(image.units))
    image.scale, image.units = image.scale * ratios, units
    change = data_to_world(image) @ np.linalg.inv(before)
    for layer in attached:
        wanted, shared = _for_layer(change, layer) @ data_to_world(layer), min(layer.ndim, image.ndim)
        layer.scale = layer.scale * _for_layer(np.diag([*ratios, 1]), layer).diagonal()[:-1]
        layer.units = (*layer.units[:-shared], *units[-shared:])
        # The scale is all that changes for a layer in the image's frame. The affine takes up the rest for any other.
        _move(layer, wanted @ np.linalg.inv(data_to_world(layer)))


def straighten(image: Image, attached: Iterable[Layer]) -> bool:
    """Turn an oblique volume onto the world's axes, with the `attached` layers. Returns whether it was one.

    napari cannot slice it otherwise: a brush then paints elsewhere than it shows.
    """
    steps, change = data_to_world(image)[:-1, :-1], np.eye(image.ndim + 1)
    upright = np.diag(np.copysign(_sides(steps), steps.diagonal()))
    if len(spatial_axes(image)) < 3 or np.allclose(steps, upright, 0, 1e-9 * abs(steps).max()):
        return False
    change[:-1, :-1] = upright @ np.linalg.inv(steps)
    for layer in (image, *attached):
        _move(layer, _for_layer(change, layer))
    return True


def _for_layer(change: np.ndarray, layer: Layer) -> np.ndarray:
    """Layers of other dimensions share their last axes."""
    own, last = np.eye(layer.ndim + 1), slice(-min(layer.ndim + 1, len(change)), None)
    own[last, last] = change[last, last]
    return own


def _move(layer: Layer, change: np.ndarray) -> None:
    layer.affine = (change @ layer.affine.affine_matrix).round(12)


def data_to_world(layer: Layer) -> np.ndarray:
    """As a matrix in homogeneous coordinates."""
    origin, matrix = np.array(layer.data_to_world(np.zeros(layer.ndim))), np.eye(layer.ndim + 1)
    matrix[:-1] = np.column_stack([*(layer.data_to_world(step) - origin for step in np.eye(layer.ndim)), origin])
    return matrix


def _sides(steps: np.ndarray) -> np.ndarray:
    """These are the scale under any rotation or shear, and multiply to a pixel's true size under any affine."""
    return abs(np.linalg.qr(steps).R.diagonal())


def pixel_size(layer: Image, axes: list[int], factors: Any = 1) -> tuple[tuple[float, ...] | None, str | None]:
    """The spacing in the last axis's unit, and that unit. None for both if the layer has no calibration."""
    sides, units = _sides(data_to_world(layer)[:-1, axes]) * factors, [layer.units[axis] for axis in axes]
    are_lengths = [unit.dimensionality == {"[length]": 1} for unit in units]
    if any(are_lengths) and not all(are_lengths):
        names = ", ".join(map(str, units))
        raise ValueError(f"the image's axes are in {names}, so a size has no unit; give all of them a length")
    if all(are_lengths):
        sides = sides * [(1 * unit).to(units[-1]).magnitude for unit in units]
    spacing = tuple(float(f"{side:.12g}") for side in sides)
    if all(are_lengths):
        return spacing, short_unit(f"{units[-1]:~}")
    return None if set(spacing) == {1} else spacing, None


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))
