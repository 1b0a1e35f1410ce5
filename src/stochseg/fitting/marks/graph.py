"""An image as a graph of about a thousand superpixels, on which questions about whole objects are cheap to ask."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.features.edges import blurred
from stochseg.features.superpixels import superpixels

_NODES = {2: 1000, 3: 2000}  # by dimension; comparing all pairs of them takes a few hundredths of a second at most
_LEAST_FILL = 1 / 64  # of a view by a mask, down to which superpixels shrink to keep their number
_MARGIN = 0.5  # around a box on each side, as a share of its length, from which the background is learnt
_CLEARNESS = 20.0  # superpixels grow until the variance of their looks is this many times that from noise,
_MOST_MERGED = 8  # but by at most this factor
_STRIDE = 0.2  # what a superpixel's width adds to a path, beside 1 for a typical contrast; 0.02 to 0.4 do as well
_SPREAD = 0.7  # the weight of the variation within a superpixel beside its mean, which lets textures differ


class SuperpixelGraph(NamedTuple):
    """Each node is a superpixel. Sizes and lengths are in units of a typical one."""

    view: tuple[slice, ...]  # the part of the image that it covers; all the rest is marked as background
    nodes: np.ndarray  # each pixel's node in that part; outside the mask, the number after the last
    width: float  # of a typical superpixel, in the units of the spacing
    sizes: np.ndarray
    places: np.ndarray  # (nodes, axes): their centres
    looks: np.ndarray  # (nodes, n): NaN for a node without data
    marks: np.ndarray  # the label that all pixels of a node are marked with, or 0
    pairs: np.ndarray  # (2, pairs): nodes that touch
    borders: np.ndarray  # how much of their outlines they share
    contrasts: np.ndarray  # how unlike they look; 1 on average

    def distances(self, sources: np.ndarray) -> np.ndarray:
        """Geodesic distances from a boolean set of nodes: the squared contrasts that the best path has to cross."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        strides = np.linalg.norm(self.places[self.pairs[0]] - self.places[self.pairs[1]], axis=1)
        steps = _over_their_mean(self.contrasts**2, self.borders) + _STRIDE * strides + 1e-9
        matrix = csr_array((steps, tuple(self.pairs)), (len(self.sizes),) * 2)
        return np.minimum(dijkstra(matrix, False, np.flatnonzero(sources), min_only=True), 1 + steps.sum())

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """A number for each connected set of nodes with one label."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        joined = self.pairs[:, labels[self.pairs[0]] == labels[self.pairs[1]]]
        return connected_components(csr_array((np.ones(joined.shape[1]), tuple(joined)), (len(labels),) * 2), False)[1]


def superpixel_graph(energy: BoundEnergy, values: np.ndarray, blur: float) -> SuperpixelGraph:
    """From (*spatial, channels) values. Superpixels follow a blurred copy, and are cut again where marks end."""
    assert energy.seeds is not None
    lattice, labels = energy.lattice, energy.regions + 1
    sides, view = np.array(lattice.sides), open_part(energy)
    values, marks, inside = values[view], lattice.crop(energy.seeds)[view], lattice.crop(energy.inside)[view]
    count = round(_NODES[len(sides)] / max(inside.mean(), _LEAST_FILL))
    noise = _noise_share(values)
    count = min(count, max(round(inside.size * (1 - noise) / (_CLEARNESS * noise + 1e-9)), count // _MOST_MERGED))
    uncut = superpixels(np.stack(blurred(values, lattice.spacing, blur), -1), lattice.spacing, count)
    uncut[~inside] = count = int(uncut.max()) + 1
    keys = uncut * labels + marks * inside
    pixels = np.bincount(keys.ravel(), minlength=count * labels)[: count * labels]
    present = np.flatnonzero(pixels)
    nodes = np.append(np.cumsum(pixels > 0) - 1, len(present)).astype(np.int32).take(keys)

    usual = pixels.sum() / len(np.unique(present // labels))
    width, sizes = (usual * sides.prod()) ** (1 / len(sides)), pixels[present] / usual
    seen = nodes if len(sides) == nodes.ndim else nodes.squeeze(lattice.shape.index(1))
    places = _moments(seen, np.moveaxis(np.indices(seen.shape, np.float32), 0, -1), len(present))[0] * sides / width
    pairs, borders = _borders(seen, len(present), width / sides / usual)

    # A few marked pixels are too noisy to show their own looks, so they lean on the superpixel that they were cut from.
    own, whole = _looks(nodes, values, len(present)), _looks(uncut, values, count)[present // labels]
    looks = np.where(np.isnan(own), whole, whole + sizes.clip(max=1)[:, None] * (own - whole))
    looks[:, -1] *= _SPREAD * (1 - noise)
    contrasts = _over_their_mean(np.nan_to_num(np.linalg.norm(looks[pairs[0]] - looks[pairs[1]], axis=1)), borders)
    return SuperpixelGraph(view, nodes, width, sizes, places, looks, present % labels, pairs, borders, contrasts)


def _noise_share(values: np.ndarray) -> float:
    """The share of the values' variance that is independent from one pixel to the next."""
    steps = np.diff(values, axis=int(np.argmax(values.shape[:-1]))).reshape(-1, values.shape[-1])
    if not len(steps := steps[~np.isnan(steps[:, 0])]):
        return 0.0
    variance = np.nanvar(values.reshape(-1, values.shape[-1]), 0).sum()
    return min(float((steps**2).mean(0).sum() / 2 / (variance or 1)), 0.999)


def open_part(energy: BoundEnergy) -> tuple[slice, ...]:
    """The part of the image that is not marked as background, with some that is."""
    inside = energy.lattice.crop(energy.inside)
    if energy.seeds is not None:
        is_background = energy.lattice.crop(energy.seeds) == 1
        if (rest := inside & ~is_background).any() and is_background[view := surroundings(rest)].any():
            return view
    return surroundings(inside)


def surroundings(chosen: np.ndarray, least: int = 0) -> tuple[slice, ...]:
    """The box that holds these pixels and a margin, which makes it at least `least` long if the image allows."""
    view = []
    for axis in range(chosen.ndim):
        at = np.flatnonzero(chosen.any(tuple(other for other in range(chosen.ndim) if other != axis)))
        margin = 1 + max(int(_MARGIN * (at[-1] - at[0])), (least - at[-1] + at[0]) // 2)
        view.append(slice(max(at[0] - margin, 0), at[-1] + 1 + margin))
    return tuple(view)


def _over_their_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values / ((values @ weights / weights.sum() if len(weights) else 0) or 1)


def _looks(nodes: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Each node's mean in each channel, and its spread."""
    means, variances = _moments(nodes, values, count)
    return np.column_stack([means, np.sqrt(variances.sum(1))])


def _moments(nodes: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(nodes, channels) means and variances of (*spatial, channels) values, without the NaNs."""
    sums = np.zeros((count + 1, 3, values.shape[-1]))
    _add_powers(nodes.ravel(), np.ascontiguousarray(values, np.float32).reshape(nodes.size, -1), sums)
    means, squares = np.moveaxis(sums[:-1, 1:] / np.where(sums[:-1, :1], sums[:-1, :1], np.nan), 1, 0)
    return means, (squares - means**2).clip(0)


@kernel
def _add_powers(nodes: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for x in range(len(nodes)):
        for c in range(rows.shape[1] if not np.isnan(rows[x, 0]) else 0):
            value = np.float64(rows[x, c])
            sums[nodes[x], 0, c] += 1
            sums[nodes[x], 1, c] += value
            sums[nodes[x], 2, c] += value * value


def _borders(nodes: np.ndarray, count: int, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of nodes that touch, and the sum of the pixel faces between them."""
    keys, weights = [], []
    for axis, face in enumerate(faces):
        lines = np.moveaxis(nodes, axis, 0)
        differ = lines[1:] != lines[:-1]
        low, high = np.sort([lines[1:][differ], lines[:-1][differ]], axis=0).astype(np.int64)
        keys.append((low * count + high)[high < count])
        weights.append(np.full(len(keys[-1]), face))
    unique, which = np.unique(np.concatenate(keys), return_inverse=True)
    return np.array(np.divmod(unique, count), np.int32), np.bincount(which, np.concatenate(weights))
