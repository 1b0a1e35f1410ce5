"""The forms that `mask` may take."""

from typing import Any

import numpy as np

from stochseg.core.image import checked_spacing, on_pixels
from stochseg.features.specimen import find_specimen, padding, padding_caution
from stochseg.options import Problem, one_of


def image_mask(pixels: np.ndarray, problem: Problem) -> tuple[Any, tuple[str, ...]]:
    """The mask for a (*spatial, channels) image, and what the user should be told of it."""
    if isinstance(problem.mask, str):
        one_of("mask", problem.mask, ["specimen"])
        return find_specimen(pixels, checked_spacing(problem.spacing, pixels.ndim - 1)), ()
    if (
        any(given is not None for given in (problem.mask, problem.seeds, problem.box))
        or (frame := padding(pixels)) is None
    ):
        return problem.mask, ()
    return ~frame, (padding_caution(float(frame.mean())),)


def mask_array(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """One boolean for each pixel. A 2D mask is repeated along the first axis of a volume, or failing that the last."""
    if isinstance(mask, str):
        raise ValueError(f"mask is {mask!r}, but there is no image to look for a specimen in; give an array")
    if len(shape) == 3 and np.shape(mask) in (shape[1:], shape[:2]):
        mask = np.broadcast_to(np.expand_dims(mask, 0 if np.shape(mask) == shape[1:] else 2), shape)
    return on_pixels(mask, "mask", shape) != 0
