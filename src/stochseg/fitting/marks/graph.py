"""An image as a graph of about a thousand cells, on which questions about whole objects are cheap to ask."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.features.cells import cut_into_cells

_CELLS = {2: 1000, 3: 2000}  # by dimension; comparing all pairs of them takes a few hundredths of a second at most
_LEAST_FILL = 1 / 64  # of a view by a mask, down to which cells shrink to keep their number
_MARGIN = 0.5  # around a box on each side, as a share of its length, from which the background is learnt
_STRIDE = 0.2  # what a cell's width adds to a path, beside 1 for a typical contrast; from 0.02 to 0.4 does as well
_SPREAD = 0.7  # the weight of the variation within a cell beside its mean, which lets textures differ


class Graph(NamedTuple):
    """Sizes and lengths are in units of a typical cell."""

    cells: np.ndarray  # (*spatial): each pixel's cell; where none is needed, the number after the last
    window: tuple[int, ...]  # an odd number of pixels along each axis that about spans a cell
    sizes: np.ndarray
    places: np.ndarray  # (cells, axes): their centres
    looks: np.ndarray  # (cells, n): NaN for a cell without data
    marks: np.ndarray  # the label that all pixels of a cell are marked with, or 0
    pairs: np.ndarray  # (2, pairs): cells that touch
    borders: np.ndarray  # how much of their outlines they share
    contrasts: np.ndarray  # how unlike they look; 1 on average

    def distances(self, sources: np.ndarray) -> np.ndarray:
        """Geodesic distances from a boolean set of cells: the contrast that the best path has to cross."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        strides = np.linalg.norm(self.places[self.pairs[0]] - self.places[self.pairs[1]], axis=1)
        steps = self.contrasts + _STRIDE * strides + 1e-9
        matrix = csr_array((steps, tuple(self.pairs)), (len(self.sizes),) * 2)
        return np.minimum(dijkstra(matrix, False, np.flatnonzero(sources), min_only=True), 1 + steps.sum())

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """A number for each connected set of cells with one label."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        joined = self.pairs[:, labels[self.pairs[0]] == labels[self.pairs[1]]]
        return connected_components(csr_array((np.ones(joined.shape[1]), tuple(joined)), (len(labels),) * 2), False)[1]

    def grown(self, chosen: np.ndarray) -> np.ndarray:
        """A (cells, ...) boolean array, with the neighbours of the chosen cells."""
        wider = chosen.copy()
        np.logical_or.at(wider, self.pairs.ravel(), chosen[self.pairs[::-1].ravel()])
        return wider

    def means(self, values: np.ndarray) -> np.ndarray:
        """(cells, channels) means of (*spatial, channels) values, without the NaNs."""
        return _means(self.cells, values, len(self.sizes))[0]

    def on_pixels(self, values: np.ndarray) -> np.ndarray:
        """(*spatial, n) from (cells, n), blurred over a cell's width so that no cell's outline is favoured."""
        from scipy.ndimage import uniform_filter

        table = np.pad(values.astype(np.float32), ((0, 1), (0, 0)))
        return uniform_filter(table.take(self.cells, axis=0), (*self.window, 1))


def cell_graph(energy: BoundEnergy, values: np.ndarray, smooth: np.ndarray) -> Graph:
    """From (*spatial, channels) values and a blurred copy. Cells are cut again where marks begin and end."""
    assert energy.seeds is not None
    lattice, labels = energy.lattice, energy.regions + 1
    marks, sides = lattice.crop(energy.seeds), np.array(lattice.sides)
    view = _surroundings(lattice.crop(energy.inside) & (marks != 1))
    if not (marks[view] == 1).any():  # the mask hides all background nearby
        view = _surroundings(lattice.crop(energy.inside))
    inside = lattice.crop(energy.inside)[view]
    count = round(_CELLS[len(sides)] / max(inside.mean(), _LEAST_FILL))
    keys = cut_into_cells(smooth[view], lattice.spacing, count) * labels + marks[view]
    keys[~inside] = absent = (int(keys.max()) // labels + 1) * labels
    pixels = np.bincount(keys.ravel(), minlength=absent + 1)[:absent]
    present = np.flatnonzero(pixels)
    cells = np.full(lattice.shape, len(present), np.int32)
    cells[view] = np.append(np.cumsum(pixels > 0) - 1, len(present)).take(keys)

    usual = pixels.sum() / len(np.unique(present // labels))
    width = (usual * sides.prod()) ** (1 / len(sides))
    window = tuple(2 * int(width / side / 2) + 1 for side in lattice.spacing)
    seen = cells[view] if len(sides) == cells.ndim else cells[view].squeeze(lattice.shape.index(1))
    places = _means(seen, np.moveaxis(np.indices(seen.shape, np.float32), 0, -1), len(present))[0] * sides / width
    pairs, borders = _borders(seen, len(present), width / sides / usual)

    # A few marked pixels are too noisy to show their own looks, so they take those of the cell that they were cut from.
    own, whole = (
        _looks(cells[view], values[view], len(present)),
        _looks(keys // labels, values[view], absent // labels + 1),
    )
    whole, share = whole[present // labels], (pixels[present] / usual).clip(max=1)[:, None]
    looks = np.where(np.isnan(own), whole, whole + share * (own - whole))
    contrasts = np.nan_to_num(np.linalg.norm(looks[pairs[0]] - looks[pairs[1]], axis=1))
    contrasts /= (contrasts @ borders / borders.sum() if len(borders) else 0) or 1
    return Graph(cells, window, pixels[present] / usual, places, looks, present % labels, pairs, borders, contrasts)


def _surroundings(chosen: np.ndarray) -> tuple[slice, ...]:
    """The box that holds these pixels, and a margin. A small box thus gets as many cells as a large one."""
    view = []
    for axis in range(chosen.ndim):
        at = np.flatnonzero(chosen.any(tuple(other for other in range(chosen.ndim) if other != axis)))
        margin = 1 + int(_MARGIN * (at[-1] - at[0]))
        view.append(slice(max(at[0] - margin, 0), at[-1] + 1 + margin))
    return tuple(view)


def _looks(cells: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    means, variances = _means(cells, values, count)
    return np.column_stack([means, _SPREAD * np.sqrt(variances.sum(1))])


def _means(cells: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """And the variances."""
    sums = np.zeros((count + 1, 3, values.shape[-1]))
    _add_powers(cells.ravel(), np.ascontiguousarray(values, np.float32).reshape(cells.size, -1), sums)
    means, squares = np.moveaxis(sums[:-1, 1:] / np.where(sums[:-1, :1], sums[:-1, :1], np.nan), 1, 0)
    return means, (squares - means**2).clip(0)


@kernel
def _add_powers(cells: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for x in range(len(cells)):
        for c in range(rows.shape[1] if not np.isnan(rows[x, 0]) else 0):
            value = np.float64(rows[x, c])
            sums[cells[x], 0, c] += 1
            sums[cells[x], 1, c] += value
            sums[cells[x], 2, c] += value * value


def _borders(cells: np.ndarray, count: int, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of cells that touch, and the sum of the pixel faces between them."""
    keys, weights = [], []
    for axis, face in enumerate(faces):
        lines = np.moveaxis(cells, axis, 0)
        differ = lines[1:] != lines[:-1]
        low, high = np.sort([lines[1:][differ], lines[:-1][differ]], axis=0).astype(np.int64)
        keys.append((low * count + high)[high < count])
        weights.append(np.full(len(keys[-1]), face))
    unique, which = np.unique(np.concatenate(keys), return_inverse=True)
    return np.array(np.divmod(unique, count), np.int32), np.bincount(which, np.concatenate(weights))
