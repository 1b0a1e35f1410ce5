"""Doubt about the model: where an outline lies and which pieces belong, put into the draws of an energy."""

from collections.abc import Sequence

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.energy.bound import BoundEnergy
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.calibration import Calibration, people_shift
from stochseg.uncertainty.misfit import Misfit, edge_shift
from stochseg.uncertainty.shifts import Shift, likeliest, normal_levels, shifted

_LEAST_SHARE = 1e-4  # no draw takes a region that is less likely than this


def with_doubt(
    draws: Draws,
    energy: BoundEnergy,
    costs: np.ndarray,
    misfit: Misfit | None,
    doubts: Sequence[Doubt] = (),
    calibration: Calibration | None = None,
    *,
    seed: int | Sequence[int],
    corner: Sequence[int] = (0, 0, 0),
    radius: float | None = None,
) -> tuple[Draws, np.ndarray] | None:
    """The draws with their outlines moved, and their (draws, regions) sizes. None if there is no such doubt.

    A calibration takes the place of the misfit, since it has measured what that only estimates. The blocks of one
    image agree with each other if they get one `seed`, the `corner` at which each begins, the same number of draws,
    and for a calibration the whole image's `thinnest_radius`.
    """
    rng = np.random.default_rng(seed)
    shifts = [_stated_shift(draws, doubt, rng) for doubt in doubts]
    if calibration is not None:
        shifts.insert(0, people_shift(draws, calibration, radius))
    elif misfit is not None:
        shifts.insert(0, edge_shift(energy, costs, draws, misfit))
    return shifted(draws, energy, shifts, rng, corner) if shifts else None


def _stated_shift(draws: Draws, doubt: Doubt, rng: np.random.Generator) -> Shift:
    from scipy.special import ndtri

    own, regions = likeliest(draws), len(draws.ids)
    rivals, held, most = np.zeros_like(own), *np.zeros((2, len(own)), np.float32)
    for label in range(1, 1 + regions):
        shares = draws.lattice.pad(doubt.shares[..., label - 1], np.float32)
        np.copyto(held, shares, where=own == label)
        is_rival = (shares > np.maximum(most, _LEAST_SHARE)) & (own != label)
        np.copyto(rivals, label, where=is_rival)
        np.copyto(most, shares, where=is_rival)
    pixels, margins = np.flatnonzero(rivals), np.full(len(own), np.inf, np.float32)
    margins[pixels] = ndtri((held[pixels] / (held[pixels] + most[pixels])).clip(_LEAST_SHARE))
    levels = doubt.shared**0.5 * normal_levels(len(draws), regions)
    levels += doubt.own**0.5 * normal_levels(len(draws), regions, rng)
    return Shift(rivals, margins, levels, max(1 - doubt.shared - doubt.own, 0) ** 0.5, doubt.length)
