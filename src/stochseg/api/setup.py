"""From a problem's options to the parts of its energy that need no pilot."""

from typing import Any

import numpy as np

from stochseg.api.marks import checked_marks
from stochseg.api.masks import mask_array
from stochseg.core.image import Image, checked_spacing
from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.extra import Extra
from stochseg.energy.lattice import Lattice, ranks
from stochseg.options import Appearance, Problem, one_of


def layout(image: Image, appearance: Appearance, problem: Problem) -> tuple[Any, int | None]:
    """The spacing and the channel axis, as given or else as the image has them."""
    if image.time_axis is not None:
        raise ValueError(
            f"the image has {image.data.shape[image.time_axis]} time points, which are not slices; "
            "segment them one by one"
        )
    spacing = image.spacing if problem.spacing is None else problem.spacing
    return spacing, image.channel_axis if appearance.channel_axis is None else appearance.channel_axis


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
