"""The terms of an energy that are given pixel by pixel: costs, edge weights and the balloon."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from stochseg.core.image import on_pixels
from stochseg.energy.bound import BoundEnergy

HIGHEST_COST = 1e6  # stands for an infinite one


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
        energy.lattice.crop(field)[..., region] += np.where(known, np.minimum(cost - least, HIGHEST_COST), 0)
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
