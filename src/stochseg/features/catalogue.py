"""The features that the `features` option names."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stochseg.core.image import real_array
from stochseg.features.stains import hematoxylin
from stochseg.features.texture.filters import WINDOW
from stochseg.features.texture.laplacians import filter_statistics, window_moments
from stochseg.features.texture.responses import responses
from stochseg.features.texture.shape_operator import shape_operator
from stochseg.features.texture.steerable import PYRAMID_WINDOW, steerable_pyramid
from stochseg.options import one_of


class Features(NamedTuple):
    """What is segmented in place of an image's own values."""

    # From standardised (*spatial, channels) float32 values, NaN for no data, the spacing and a `Learnt`, to the like.
    compute: Callable[..., np.ndarray]
    reach: int = 0  # pixels over which they make neighbours alike
    models: tuple[str, ...] = ()  # what model="auto" chooses among, if not the usual ones
    of_colours: Callable[[np.ndarray], np.ndarray] | None = None  # in its place, from the pixels as they are
    # From the same arguments, images whose means for each code the first of those models needs.
    statistics: Callable[..., Iterator[np.ndarray]] | None = None


_APART = 4  # two windows that are this many widths apart hardly overlap
FEATURES: dict[str, Features] = {
    "texture": Features(responses, round(_APART * WINDOW), ("gaussian",)),
    "filter-statistics": Features(filter_statistics, round(_APART * WINDOW), ("laplacian",), statistics=window_moments),
    "shape-operator": Features(shape_operator, 0, ("kde",)),
    "steerable-pyramid": Features(steerable_pyramid, round(_APART * PYRAMID_WINDOW), ("kde",)),
    "hematoxylin": Features(lambda values, *_: values, of_colours=hematoxylin),
}


def named_features(name: object) -> Features:
    return FEATURES[one_of("features", name, FEATURES)]


def users_features(
    function: Callable[[np.ndarray], np.ndarray], image: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """`function(image)` as (*spatial, channels)."""
    values = real_array(function(image.copy()), "the result of features")
    if values.shape != shape and values.shape[:-1] != shape:
        raise ValueError(
            f"features returned shape {values.shape} for an image of {shape} pixels; "
            "return one value for each pixel, or several along a last axis"
        )
    return values.reshape(*shape, -1)
