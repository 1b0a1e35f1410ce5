"""Another tool's answer, given as `prior`: a mask, numbered objects or probabilities."""

from typing import Any, NamedTuple

import numpy as np

from stochseg.core.image import Image, label_array, real_array
from stochseg.fitting.marks.guide import Guide
from stochseg.options import MOST_REGIONS

_SLACK = 0.05  # by which probabilities may leave their range or miss their sum, as after rounding or resampling
_MOST_PIECES = 8  # for each number, on average; gray levels fall into far more pieces than numbered objects do
_FEWEST_LEVELS = 32


class Prior(NamedTuple):
    """Exactly one of `labels` and `chances` is there."""

    regions: int
    labels: np.ndarray | None = None  # a mask's region at each pixel, from 0
    chances: np.ndarray | None = None  # (*spatial, regions), with NaN where the tool said nothing
    numbers: np.ndarray | None = None  # a mask's numbers, if they tell objects apart

    def guide(self, spacing: tuple[float, ...]) -> Guide:
        if self.chances is not None:
            return Guide.of_chances(self.chances)
        assert self.labels is not None
        return Guide.of_labels(self.labels, self.regions, spacing)


def asks_for_sam(given: Any) -> bool:
    return isinstance(given, str) and given.lower() == "sam"


def checked_prior(given: Any, shape: tuple[int, ...], regions: int | None) -> Prior | None:
    """The prior for an image of this shape, if it is an array. `regions` is None if nothing has fixed their number."""
    if given is None or asks_for_sam(given):
        return None
    values = _with_regions_last(given, shape)
    if values.shape[-1] > 1:
        prior = Prior(values.shape[-1], chances=_all_chances(values))
    elif values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        chances = _checked_range(values)
        prior = Prior(2, chances=np.concatenate([1 - chances, chances], -1))
    else:
        prior = _mask(label_array(values[..., 0], "prior", shape), regions or 2)
    if regions not in (None, prior.regions):
        raise ValueError(
            f"prior holds the probabilities of {prior.regions} regions, but the run has {regions}; "
            f"give one map for each region, in an array of shape {(regions, *shape)}"
        )
    return prior


def _with_regions_last(given: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = real_array(given.data if isinstance(given, Image) else given, "prior")
    while values.ndim > len(shape) and len(values) == 1:  # a network's batch of one
        values = values[0]
    if values.shape == shape:
        return values[..., None]
    is_last = isinstance(given, Image) and given.channel_axis in (-1, values.ndim - 1)
    if values.shape[1:] == shape and len(values) <= MOST_REGIONS and not is_last:
        return np.moveaxis(values, 0, -1)
    if values.shape[:-1] == shape and values.shape[-1] <= MOST_REGIONS:
        return values
    raise ValueError(
        f"prior has shape {values.shape} but the image has {shape}; give one value for each pixel, "
        "or one such array for each region along a first axis"
    )


def _all_chances(values: np.ndarray) -> np.ndarray:
    full = np.iinfo(values.dtype).max if values.dtype.kind == "u" and values.max() > 1 else 1
    chances = _checked_range(values / np.float32(full))
    sums = chances.sum(-1, keepdims=True)
    if (astray := abs(sums - 1) > _SLACK).mean() > 0.01:
        raise ValueError(
            f"prior's {values.shape[-1]} maps add up to {sums[astray][0]:.3g} at some pixels, so they are not the "
            "probabilities of all regions; include the background's, or give the map of region 2 alone"
        )
    return chances / np.where(sums, sums, np.nan)


def _checked_range(values: np.ndarray) -> np.ndarray:
    least, most = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    if not -_SLACK <= least <= most <= 1 + _SLACK:
        raise ValueError(
            f"prior runs from {least:g} to {most:g}, so it holds neither probabilities nor whole numbers; "
            "scale it to 0..1, and pass a network's logits through a sigmoid or a softmax first"
        )
    return values.clip(0, 1).astype(np.float32)


def _mask(numbers: np.ndarray, regions: int) -> Prior:
    least, most = int(numbers.min()), int(numbers.max())
    if regions > 2:
        if most >= regions:
            raise ValueError(
                f"prior holds {most}, but with {regions} regions its numbers are classes from 0 to {regions - 1}; "
                + ("subtract 1 from it" if least and most == regions else "renumber it, or ask for more regions")
            )
        return Prior(regions, numbers.astype(np.uint8))
    if least == 1 < most:
        raise ValueError(
            f"prior runs from 1 to {most} and has no 0, so all of the image would be region 2; "
            "if 1 is the background, subtract 1 from it"
        )
    distinct = len(np.unique(numbers[numbers > 0])) if most > 1 else most
    if distinct >= _FEWEST_LEVELS:
        from skimage.measure import label

        if label(numbers).max() > _MOST_PIECES * distinct:
            raise ValueError(
                f"prior holds whole numbers up to {most}, which would number objects, but they vary like gray levels; "
                "if they are probabilities, scale them to 0..1"
            )
    return Prior(2, (numbers > 0).view(np.uint8), numbers=numbers.copy() if distinct > 1 else None)
