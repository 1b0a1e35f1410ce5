"""The forms that `mask` may take."""

from typing import Any

import numpy as np

from stochseg.features.specimen import find_specimen, padding
from stochseg.image import checked_spacing
from stochseg.options import Problem, one_of


def image_mask(pixels: np.ndarray, problem: Problem) -> tuple[Any, tuple[str, ...]]:
    """The mask for a (*spatial, channels) image, and what the user should be told of it."""
    if isinstance(problem.mask, str):
        one_of("mask", problem.mask, ["specimen"])
        return find_specimen(pixels, checked_spacing(problem.spacing, pixels.ndim - 1)), ()
    if problem.mask is not None or problem.seeds is not None or (frame := padding(pixels)) is None:
        return problem.mask, ()
    return ~frame, (
        f"The constant padding around the field of view ({frame.mean():.0%} of the image) was left out. Any air "
        'around a specimen still counts as a region, so a fraction is no porosity; for that, set mask="specimen".',
    )
