"""From a problem's options to the parts of its energy that need no pilot."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.marks import checked_marks
from stochseg.api.masks import mask_array
from stochseg.core.image import Image, checked_spacing, on_pixels
from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.extra import Extra
from stochseg.energy.lattice import Lattice, ranks
from stochseg.options import Appearance, Problem, one_of

_HIGHEST_COST = 1e6  # stands for an infinite one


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


def with_costs(energy: BoundEnergy, costs: np.ndarray) -> BoundEnergy:
    """Add (regions, *spatial) costs to the field. Each pixel's least goes to the offset."""
    least = costs.min(0).astype(float)
    known = ~np.isnan(least) & energy.lattice.crop(energy.inside)
    if np.isinf(least[known]).any():
        where = tuple(np.argwhere(known & np.isinf(least))[0].tolist())
        raise ValueError(
            f"the least cost at pixel {where} is {least[where]}, so no label has a finite probability there; "
            "use finite costs, or NaN for missing data"
        )
    least[~known] = 0
    field = np.zeros((energy.lattice.size, len(costs)), np.float32) if energy.field is None else energy.field.copy()
    for region, cost in enumerate(costs):
        energy.lattice.crop(field)[..., region] += np.where(known, np.minimum(cost - least, _HIGHEST_COST), 0)
    return replace(energy, field=field, offset=energy.offset + float(least.sum()))


def with_edges(energy: BoundEnergy, weights: ArrayLike | None, balloon: float) -> BoundEnergy:
    """Weigh the boundary term by pixel unless `weights` is False or None, and pay each later region for its size."""
    weight = np.ones((), np.float32)
    if weights is not None and (np.ndim(weights) or weights):
        weight = on_pixels(weights, "edges", energy.lattice.shape)
        if weight.min() < 0 or weight.max() > 1:
            raise ValueError(f"edges runs from {weight.min()} to {weight.max()}, but holds weights; scale it to 0..1")
        energy = replace(energy, edge_weights=energy.lattice.pad(np.rint(weight * 255.0), np.uint8))
    if balloon:
        costs = np.zeros((energy.regions, *energy.lattice.shape), np.float32)
        costs[1:] = -balloon * weight
        energy = with_costs(energy, costs)
    return energy
