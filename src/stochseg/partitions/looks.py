"""How a picture and each of its superpixels look, in units in which lightness runs from 0 to 100."""

import math
from typing import NamedTuple

import numpy as np

from stochseg.features.kmeans import lloyd, nearest, spread_centres
from stochseg.features.palette import Palette
from stochseg.features.standardise import standardised
from stochseg.features.texture.filters import Filters
from stochseg.models import KernelDensity, RegionModel
from stochseg.partitions.graph import BorderGraph

_LIGHTNESS_RANGE = 100
_WORKING_PIXELS = 160_000  # about a Berkeley photograph
_CHROMA = 2  # the weight of CIELAB's a and b, since shadows change lightness more than colour
_EDGE_SCALES, _FINE_SCALE, _TEXTURE_SCALES = (1, 2), 0.7, (0.7, 1.5)  # of Gaussian blurs, in pixels
_FAINT_RESPONSE = 0.1  # of a filter, which counts as none
_COLOURS, _PATTERNS, _CLUSTERED_PIXELS = 48, 32, 7000  # the bins of the two histograms, and the sample that sets them
_UNIT = 20  # about a photograph's standard deviation, which is the unit that region models expect
_TOLERANCE = 5  # blurs each colour, so that a smooth sky does not break into bands
HISTOGRAMS = ("colours", "patterns")  # among the looks; the others are means
DEFAULT_MODEL = KernelDensity(_TOLERANCE / _UNIT)


class Looks(NamedTuple):
    graph: BorderGraph
    steps: np.ndarray  # of the colour across each border
    gaps: np.ndarray  # the share of missing pixels around each border
    of_nodes: dict[str, np.ndarray]  # each (nodes, n)


def reduction(shape: tuple[int, ...]) -> int:
    """How many pixels, along each axis, become one."""
    return max(1, min(round(math.sqrt(math.prod(shape) / _WORKING_PIXELS)), min(shape) // 2))


def reduced(values: np.ndarray, factor: int) -> np.ndarray:
    """Block means of (rows, columns, channels) values. A block that holds only NaN is NaN."""
    padded = np.pad(values, [(0, -length % factor) for length in values.shape[:2]] + [(0, 0)], constant_values=np.nan)
    blocks = padded.reshape(len(padded) // factor, factor, -1, factor, values.shape[-1])
    sizes = np.isfinite(blocks).sum((1, 3))
    return (np.nansum(blocks, (1, 3)) / np.where(sizes, sizes, np.nan)).astype(np.float32)


def stretched(pixels: np.ndarray) -> np.ndarray:
    """Three channels are RGB, from 0 at the darkest value to 1 at the brightest. Others each span about 1."""
    values = standardised(pixels, np.ones(pixels.shape[:-1], bool))
    if pixels.shape[-1] == 3:
        known = ~np.isnan(values[..., 0])
        rgb = pixels[known].astype(float)
        values[known] = (rgb - rgb.min()) / np.ptp(rgb)
    return values


def filled(values: np.ndarray) -> np.ndarray:
    """(rows, columns, channels) values, in which each missing pixel takes the nearest known one."""
    from scipy.ndimage import distance_transform_edt

    missing = np.isnan(values[..., 0])
    return values[tuple(distance_transform_edt(missing, None, False, True))] if missing.any() else values


def looks_of(picture: np.ndarray, features: np.ndarray | None, model: RegionModel) -> Looks:
    """From a `stretched` and `reduced` picture. The colour histograms are of the `features` if there are any."""
    from scipy.ndimage import gaussian_filter
    from skimage.color import rgb2lab

    if picture.shape[-1] == 3:
        colours = rgb2lab(filled(picture)) * np.array([1, _CHROMA, _CHROMA], np.float32)
        lightness = colours[..., 0]
    else:
        colours = _LIGHTNESS_RANGE * filled(picture)
        lightness = colours.mean(-1)

    def blurred(scale: float) -> np.ndarray:
        return gaussian_filter(colours, (scale, scale, 0))

    slopes = (scale * np.linalg.norm(np.gradient(blurred(scale), axis=(0, 1)), axis=(0, -1)) for scale in _EDGE_SCALES)
    graph = BorderGraph.of_relief(gaussian_filter(sum(slopes), _FINE_SCALE))
    responses, bending = _responses(lightness)
    strength = np.linalg.norm(responses, axis=-1, keepdims=True) + 1e-6
    patterns = _clustered(responses * np.log1p(strength) / strength, _PATTERNS)[0]
    of_nodes = {
        "colours": _modelled(graph, colours if features is None else _LIGHTNESS_RANGE * filled(features), model),
        "patterns": graph.node_counts(patterns, _PATTERNS) / graph.sizes[:, None],
        "mean": graph.node_means(colours),
        "grain": graph.node_means(np.log(abs(bending) + _FAINT_RESPONSE)),
        "place": graph.node_means(np.moveaxis(np.indices(lightness.shape), 0, -1)),
    }
    gaps = graph.border_means(gaussian_filter(np.isnan(picture[..., 0]) * 1.0, max(_EDGE_SCALES)))
    return Looks(graph, graph.border_steps(blurred(_FINE_SCALE)), gaps, of_nodes)


def _responses(lightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, columns, filters) Gaussian derivatives of the first and second order, and those of the second alone."""
    filters = Filters(lightness[..., None], (1, 1))
    jets = [filters.jet(lightness, scale) for scale in _TEXTURE_SCALES]
    bending = [band for jet in jets for band in (jet.hessian[0, 0], jet.hessian[1, 1], 2**0.5 * jet.hessian[0, 1])]
    return np.dstack([*(band for jet in jets for band in jet.gradient), *bending]), np.dstack(bending)


def _clustered(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's cluster by k-means, and the centres. They depend on the picture alone, as the energy must."""
    rows, rng = np.ascontiguousarray(values.reshape(-1, values.shape[-1]), np.float32), np.random.default_rng(0)
    sample = rows[rng.integers(len(rows), size=_CLUSTERED_PIXELS)]
    centres, clusters = spread_centres(sample, count, rng), np.empty(len(rows), np.uint8)
    lloyd(sample, centres)
    nearest(rows, centres, clusters)
    return clusters, centres


def _modelled(graph: BorderGraph, values: np.ndarray, model: RegionModel) -> np.ndarray:
    """(nodes, bins) histograms: the model, fitted to each superpixel, at the centres of the bins."""
    from scipy.special import softmax

    codes, centres = _clustered(values, _COLOURS)
    counts = graph.node_counts(codes, _COLOURS).T.astype(float)
    counts, centres = counts[counts.any(1)], centres[counts.any(1)]
    means = (centres - np.average(centres, 0, counts.sum(1))) / _UNIT
    scatter = np.tile(np.eye(means.shape[1]) * (_TOLERANCE / _UNIT) ** 2, (len(means), 1, 1))
    palette = Palette(means, scatter, counts.sum(1), means[:, 0])
    return softmax(-model.costs(palette, model.fit(palette, counts)).T.astype(float), 1)
