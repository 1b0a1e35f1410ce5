"""The pictures of a page: an image, or a bounded number of slices along each axis of a volume."""

import math
from typing import NamedTuple

import numpy as np

from stochseg.plots import layers
from stochseg.plots.planes import Plane, Result, middle_sections, oriented
from stochseg.plots.sections import Section, cut_axes, section
from stochseg.report.annotations import Annotations
from stochseg.report.markup import data_url

_IMAGE_SIDE, _SLICE_SIDE = 1200, 512  # the most pixels along a picture
_PIXELS_AN_AXIS = 2_400_000  # in all its slices, which bounds the page at about 10 MB
_MOST_SLICES = 25


class Slice(NamedTuple):
    """Its layers are data URLs."""

    at: int
    image: str
    regions: str
    doubt: str | None


class Stack(NamedTuple):
    section: Section  # any of them, for the proportions
    length: int  # of the axis
    slices: list[Slice]
    first: int  # the one to show first
    is_masked: bool


def stacks(result: Result, annotations: Annotations) -> list[Stack]:
    shape, spacing = result.scene.lattice.shape, result.scene.lattice.spacing
    if len(cut_axes(shape)) == 1:
        side, cuts = _IMAGE_SIDE, [middle_sections(result)]
    else:
        side, cuts = _SLICE_SIDE, [[oriented(result, cut) for cut in _spread(shape, spacing, n)] for n in range(3)]
    planes = [[annotations.plane(result, cut) for cut in along] for along in cuts]
    limits = layers.window([plane.picture for along in planes for plane in along])
    return [_stack(*along, shape, side, limits) for along in zip(cuts, planes, strict=True)]


def _spread(shape: tuple[int, ...], spacing: tuple[float, ...], axis: int) -> list[Section]:
    """Evenly spaced sections. Their number is odd unless they are all there are, so that one is the middle."""
    room = min(_PIXELS_AN_AXIS // math.prod(section(shape, spacing, axis, 0, _SLICE_SIDE).shape), _MOST_SLICES)
    count = min((room - 1) | 1, shape[axis])
    return [section(shape, spacing, axis, (2 * n + 1) * shape[axis] // (2 * count), _SLICE_SIDE) for n in range(count)]


def _stack(
    cuts: list[Section], planes: list[Plane], shape: tuple[int, ...], side: int, limits: tuple[float, float]
) -> Stack:
    axis, size = cuts[0].axis, cuts[0].size(side, side)
    slices = [
        Slice(
            0 if axis is None else cut.cut[axis],
            data_url(layers.backdrop(plane.picture, limits)),
            data_url(layers.regions(plane, size)),
            None if plane.doubt is None else data_url(layers.doubt(plane)),
        )
        for cut, plane in zip(cuts, planes, strict=True)
    ]
    # The middle one, unless that misses a small object.
    is_empty = [np.isin(plane.ranks, (0, 1 + plane.background)).all() for plane in planes]
    first = min(range(len(cuts)), key=lambda n: (is_empty[n], abs(n - len(cuts) // 2)))
    return Stack(
        cuts[0], 1 if axis is None else shape[axis], slices, first, not all(plane.ranks.all() for plane in planes)
    )
