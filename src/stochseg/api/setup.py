"""From a problem's options to the parts of its energy that need no fit: the mask, the marks and the regions' ids."""

from typing import Any

import numpy as np

from stochseg.api.marks import checked_marks
from stochseg.core.image import checked_spacing, on_pixels
from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.extra import Extra
from stochseg.energy.lattice import Lattice, ranks
from stochseg.features.specimen import find_specimen, padding, padding_caution
from stochseg.options import Problem, one_of


def blank_energy(
    shape: tuple[int, ...], problem: Problem, taught_ids: tuple[int, ...] = ()
) -> tuple[BoundEnergy, np.ndarray]:
    """The energy without its data term, and the regions' ids: those of the marks, or else those that were taught."""
    lattice = Lattice(shape, checked_spacing(problem.spacing, len(shape)))
    inside = np.ones(shape, bool) if problem.mask is None else mask_array(problem.mask, shape)
    if not inside.any():
        raise ValueError("mask is zero everywhere, so no pixel takes part; make it nonzero on the pixels to segment")
    ids, marks = checked_marks(problem, inside)
    ids = np.array(taught_ids) if taught_ids and marks is None else ids
    ids = ids.astype(np.min_scalar_type(ids[-1]))
    blank = BoundEnergy(
        Domain(lattice, lattice.pad(inside)),
        len(ids),
        np.zeros(lattice.size, np.uint16),
        temperature=float(problem.temperature or 1),
        seeds=None if marks is None else lattice.pad(ranks(marks, ids)),
        keeps_topology=problem.topology is not None and bool(one_of("topology", problem.topology, ["fixed"])),
        extra=None if problem.extra is None else Extra(problem.extra, lattice, ids),
    )
    return blank, ids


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
    """One boolean for each pixel."""
    if isinstance(mask, str):
        raise ValueError(f"mask is {mask!r}, but there is no image to look for a specimen in; give an array")
    if (axes := mask_axes(np.shape(mask), shape)) != slice(None):
        mask = np.broadcast_to(np.expand_dims(mask, 2 if axes.stop else 0), shape)
    return on_pixels(mask, "mask", shape) != 0


def mask_axes(mask_shape: tuple[int, ...], shape: tuple[int, ...]) -> slice:
    """Those of the image that a mask spans. A 2D mask is repeated along a volume's first axis, or else its last."""
    planes = (slice(1, None), slice(2)) if len(shape) == 3 else ()
    return next((axes for axes in planes if shape[axes] == mask_shape), slice(None))
