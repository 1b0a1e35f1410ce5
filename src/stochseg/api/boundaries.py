"""`boundaries`: how often draws with many regions put a boundary at each pixel of a photograph."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.running import generator
from stochseg.api.setup import blank_energy
from stochseg.core.image import Image, channels_last, real_array
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.given import with_edges
from stochseg.features.catalogue import named_features, users_features
from stochseg.features.edges import edge_weights
from stochseg.features.photograph import LIGHTNESS_RANGE, colour_and_grain, reduced, reduction, tolerant_palette
from stochseg.features.standardise import standardised
from stochseg.models import MODELS, RegionModel
from stochseg.options import Appearance, Problem, Sampling, one_of
from stochseg.results.ridges import midlines, ridges
from stochseg.uncertainty.tempering import boundary_frequency, descended_boundary

# All chosen by the F-measure on 25 of the BSDS500 validation photographs.
_SMOOTHNESS = 10.0  # high, or with so many labels to choose from, the pixels on an edge would flicker
_EDGE_BLUR, _EDGE_POWER, _LEAST_WEIGHT = 0.7, 2, 0.02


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

    Short chains start apart with up to 255 regions, and climb a ladder of temperatures. On each rung they merge the
    regions that no longer pay for their border, and make one draw. The result is the share of all draws with a
    boundary at a pixel. It pools several energies, and the chains do not converge: it ranks boundaries, and is not the
    marginal of one posterior.

    Parameters
    ----------
    image : array or Image
        2D, with or without channels. Three channels are taken for RGB. NaN and inf pixels are missing data.
    channel_axis : int, optional
        The axis that holds colours or channels, if any.
    method : "auto" or "descent"
        "descent" gives the outline, as 0 and 1, of one deterministic descent on the same kind of energy.
    features : str or function, optional
        What the regions are told apart by, as in `sample`. By default, colour and fine contrast.
    model : "auto", "gaussian", "mixture", "kde" or a model object
        How a region looks. "auto" is "gaussian", or the model that suits the named features.
    chains : int
        More give a steadier map, in proportionally more time.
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
    looks = Appearance(model=model, features=features, channel_axis=channel_axis)
    pixels = _photograph(source, source.channel_axis if channel_axis is None else channel_axis)
    shape, factor = pixels.shape[:-1], reduction(pixels.shape[:-1])
    energy = _energy(source, pixels, factor, looks)
    with Workers(run.workers) as team:
        if method == "descent":
            return midlines(descended_boundary(energy, team), factor, shape)
        return ridges(boundary_frequency(energy, rngs, team), factor, shape)


def _photograph(source: Image, channel_axis: int | None) -> np.ndarray:
    pixels = channels_last(real_array(source.data, "image"), channel_axis, source.spacing is not None)
    if pixels.ndim != 3 or min(pixels.shape[:2]) < 2 or source.time_axis is not None:
        raise ValueError(
            f"an image of shape {source.data.shape} is not one 2D picture of at least 2 by 2 pixels; pass slices or "
            "time points one by one, or for a volume use sample(image).boundary_probability"
        )
    return pixels


def _energy(source: Image, pixels: np.ndarray, factor: int, looks: Appearance) -> BoundEnergy:
    """On the reduced image. Features and model change the data term only."""
    everywhere, suited = np.ones(pixels.shape[:-1], bool), "gaussian"
    values = colour_and_grain(pixels, factor)
    weights = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * edge_weights(values, (1, 1), _EDGE_BLUR) ** _EDGE_POWER
    if looks.features is not None:
        if callable(looks.features):
            described = standardised(users_features(looks.features, source.data, everywhere.shape), everywhere)
        else:
            named, own = named_features(looks.features), standardised(pixels, everywhere)
            described, suited = standardised(named.compute(own, (1, 1)), ~np.isnan(own[..., 0])), named.models[0]
            suited = "gaussian" if named.statistics else suited
        values = LIGHTNESS_RANGE * reduced(described, factor)
    palette, codes = tolerant_palette(values)
    blank, _ = blank_energy(codes.shape, Problem())
    model = _separate_model(suited if looks.model == "auto" else looks.model)
    codes = blank.lattice.pad(codes, fill=len(palette))
    return with_edges(replace(blank, palette=palette, codes=codes, model=model, smoothness=_SMOOTHNESS), weights, 0)


def _separate_model(model: object) -> RegionModel:
    found = model if isinstance(model, RegionModel) and not isinstance(model, type) else MODELS.get(str(model))
    if found is None or getattr(found, "shared", False):
        raise ValueError(
            f"model is {model!r}, but merging regions needs a model that fits each on its own; "
            "choose from 'auto', 'gaussian', 'mixture', 'kde'"
        )
    return found
