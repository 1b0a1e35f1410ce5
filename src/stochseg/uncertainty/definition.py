"""Doubt about the model: where an outline lies and which pieces belong, put into the draws of an energy."""

from collections.abc import Sequence

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.resolve import Fit
from stochseg.mcmc.draws import Draws
from stochseg.models import LocalMeans
from stochseg.uncertainty.calibration import Calibration, people_shift, thinnest_radius
from stochseg.uncertainty.misfit import Misfit, edge_shift, misfit
from stochseg.uncertainty.shifts import Shift, likeliest, normal_levels, shifted, strongest_rivals
from stochseg.uncertainty.simulation import alike_share

_LEAST_SHARE = 1e-4  # no draw takes a region that is less likely than this


def tolerance(fit: Fit, labels: np.ndarray, is_calibrated: bool) -> float:
    """The share of a region's doubtful pixels by which its size will be in doubt, however long the chains run.

    It is 0 where the model is taken to be exact, as on a sharp image under plain noise. `labels` are good flat ones.
    """
    energy = fit.energy
    is_approximate = energy.blur or fit.doubts or is_calibrated or misfit(energy, fit.costs, labels, fit.edge_doubt)
    return alike_share(energy.regions, isinstance(energy.model, LocalMeans)) if is_approximate else 0.0


def with_doubt(
    draws: Draws,
    energy: BoundEnergy,
    costs: np.ndarray,
    unexplained: Misfit | None,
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
    if unexplained is None and calibration is None and not doubts:
        return None
    own, rng = likeliest(draws), np.random.default_rng(seed)
    shifts = [_stated_shift(draws, own, doubt, rng) for doubt in doubts]
    if calibration is not None:
        shifts.insert(0, people_shift(draws, own, calibration, thinnest_radius(draws) if radius is None else radius))
    elif unexplained is not None:
        shifts.insert(0, edge_shift(energy, costs, draws, own, unexplained))
    return shifted(draws, own, energy, shifts, rng, corner)


def _stated_shift(draws: Draws, own: np.ndarray, doubt: Doubt, rng: np.random.Generator) -> Shift:
    from scipy.special import ndtri

    shares = (draws.lattice.pad(each, np.float32) for each in np.moveaxis(doubt.shares, -1, 0))
    rivals, margins = strongest_rivals(own, shares, _LEAST_SHARE)
    pixels = np.flatnonzero(rivals)
    margins[pixels] = ndtri(margins[pixels].clip(_LEAST_SHARE))
    levels = doubt.shared**0.5 * normal_levels(len(draws), len(draws.ids))
    levels += doubt.own**0.5 * normal_levels(len(draws), len(draws.ids), rng)
    return Shift(rivals, margins, levels, max(1 - doubt.shared - doubt.own, 0) ** 0.5, doubt.length)
