"""`boundaries`: how often draws from a posterior over partitions put a boundary at each pixel of a photograph."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.running import generator
from stochseg.core.image import Image, channels_last, real_array
from stochseg.core.threads import Workers
from stochseg.features.catalogue import FEATURES, users_features
from stochseg.features.standardise import standardised
from stochseg.fitting.learning.classifier import PRETRAINED
from stochseg.models import MODELS, RegionModel
from stochseg.models.laplacian import LaplacianDivergence
from stochseg.options import Appearance, Sampling, one_of
from stochseg.partitions.descent import descended
from stochseg.partitions.energy import PLAIN, WITH_PRETRAINED, Weights, cut_costs
from stochseg.partitions.graph import Adjacency
from stochseg.partitions.lines import ridges
from stochseg.partitions.looks import DEFAULT_MODEL, Looks, filled, looks_of, reduced, reduction, stretched
from stochseg.partitions.pretrained import pretrained_looks
from stochseg.partitions.sampling import cut_frequencies


def boundaries(
    image: ArrayLike | Image,
    /,
    *,
    channel_axis: int | None = None,
    method: str = "auto",
    features: str | Callable[[np.ndarray], np.ndarray] | None = None,
    model: str | RegionModel = "auto",
    chains: int = 16,
    rng: Any = None,
    workers: int | None = None,
) -> np.ndarray:
    """The probability of a boundary at each pixel of a photograph, on lines one pixel wide.

    The picture is divided into any number of regions, many times over. These partitions are drawn from one posterior,
    by moves that split and merge regions, and the result is the share of them with a boundary at a pixel or close by.

    Parameters
    ----------
    image : array or Image
        2D, with or without channels. Three channels are taken for RGB. NaN and inf pixels are missing data.
    channel_axis : int, optional
        The axis that holds colours or channels, if any.
    method : "auto" or "descent"
        "descent" gives the outline, as 0 and 1, of one partition: the end of a greedy descent on the same energy.
    features : str or function, optional
        What takes the place of the colours by which areas are compared, as in `sample`. Edges and texture still come
        from the image. "pretrained" adds a pretrained network's view to the colours, and needs the deep extra.
    model : "auto", "gaussian", "mixture", "kde" or a model object
        Describes the colours of each small patch. "auto" is a kernel density as wide as a barely visible difference.
    chains : int
        More give a steadier map, in more time.
    rng : int or Generator, optional
        The same seed gives the same result for any workers.
    workers : int, optional
        The number of threads. By default, one for each core.

    Returns
    -------
    (rows, columns) float32 array
    """
    run = Sampling(method=one_of("method", method, ["auto", "descent"]), chains=chains, workers=workers)
    rngs = generator(rng).spawn(run.chains)
    source = image if isinstance(image, Image) else Image(real_array(image, "image"))
    given = Appearance(model=model, features=features, channel_axis=channel_axis)
    pixels = _photograph(source, source.channel_axis if channel_axis is None else channel_axis)
    shape, factor = pixels.shape[:-1], reduction(pixels.shape[:-1])
    looks, weights = looks_and_weights(source, pixels, given)
    graph = Adjacency.of(looks.graph.pairs, len(looks.graph.sizes))
    if graph.nodes == 1:
        return np.zeros(shape, np.float32)
    with Workers(run.workers) as team:
        costs = cut_costs(looks, weights)
        outline = graph.cut(descended(graph, costs))
        if method == "descent":
            return (ridges(looks.graph.painted(outline), factor, shape) > 0.5).astype(np.float32)
        shares = cut_frequencies(graph, costs, outline, rngs, team).mean(0)
    return ridges(looks.graph.painted(shares), factor, shape)


def looks_and_weights(source: Image, pixels: np.ndarray, given: Appearance) -> tuple[Looks, Weights]:
    """All that the energy is made of, on the reduced picture."""
    factor, model = reduction(pixels.shape[:-1]), _separate_model(given.model)
    picture, described = reduced(stretched(pixels), factor), _described(source, pixels, given.features)
    looks = looks_of(picture, None if described is None else reduced(described, factor), model)
    if given.features != PRETRAINED:
        return looks, PLAIN
    return looks._replace(of_nodes=looks.of_nodes | pretrained_looks(filled(picture), looks.graph)), WITH_PRETRAINED


def _photograph(source: Image, channel_axis: int | None) -> np.ndarray:
    pixels = channels_last(real_array(source.data, "image"), channel_axis, source.spacing is not None)
    if pixels.ndim != 3 or min(pixels.shape[:2]) < 2 or source.time_axis is not None:
        raise ValueError(
            f"an image of shape {source.data.shape} is not one 2D picture of at least 2 by 2 pixels; pass slices or "
            "time points one by one, or for a volume use sample(image).boundary_probability"
        )
    return pixels


def _described(source: Image, pixels: np.ndarray, features: Any) -> np.ndarray | None:
    """The standardised features that take the place of the colours, if any do."""
    everywhere = np.ones(pixels.shape[:-1], bool)
    if callable(features):
        return standardised(users_features(features, source.data, everywhere.shape), everywhere)
    if features is None or one_of("features", features, [*FEATURES, PRETRAINED]) == PRETRAINED:
        return None
    named, own = FEATURES[features], standardised(pixels, everywhere)
    values = named.of_colours(pixels) if named.of_colours else named.compute(own, (1, 1))
    return standardised(values, ~np.isnan(own[..., 0]))


def _separate_model(model: object) -> RegionModel:
    models = {**MODELS, "auto": DEFAULT_MODEL}
    found = model if isinstance(model, RegionModel) and not isinstance(model, type) else models.get(str(model))
    if found is None or getattr(found, "shared", False) or isinstance(found, LaplacianDivergence):
        raise ValueError(
            f"model is {model!r}, but a boundary map needs a model that fits each region from its own values alone; "
            "choose from 'auto', 'gaussian', 'mixture', 'kde'"
        )
    return found
