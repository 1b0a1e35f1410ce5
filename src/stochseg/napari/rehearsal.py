"""Tiny runs that compile, or load, the kernels that the user's runs will need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import ndimage

from stochseg.core.image import Image
from stochseg.napari.messages import Run, Use

_SIDE = {2: 48, 3: 16}


def rehearsals(ndim: int) -> Iterator[Run]:
    """The likeliest first. Blur and picking have kernels of their own."""
    shape = (_SIDE[ndim],) * ndim
    ball = np.linalg.norm(np.indices(shape) / _SIDE[ndim] - 0.5, axis=0) < 0.3
    pixels = ndimage.gaussian_filter(ball * 1.0, 1) + np.random.default_rng(0).normal(0, 0.2, shape)
    marks = np.zeros(shape, np.uint8)
    marks[0], marks[(_SIDE[ndim] // 2,) * ndim] = 1, 2
    sharp: dict[str, Any] = {"blur": 0}
    blurred = {"model": "means", "blur": 1}
    for options, scribbles, use in [
        (sharp, None, Use.CORRECT),
        (blurred, marks, Use.CORRECT),
        ({}, marks, Use.TEACH),
        ({}, marks, Use.PICK),
    ]:
        yield Run(Image(pixels, (1.0,) * ndim), "", None, options | {"draws": 8}, scribbles, use)
