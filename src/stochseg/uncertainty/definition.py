"""Doubt about the model: where an outline lies and which pieces belong, put into the draws of an energy."""

from collections.abc import Sequence

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.windows import Faces
from stochseg.fitting.resolve import Fit
from stochseg.mcmc.diagnostics import Tolerance
from stochseg.mcmc.draws import Draws
from stochseg.models import LocalMeans
from stochseg.uncertainty.calibration import Calibration, people_shift, thinnest_radius
from stochseg.uncertainty.misfit import Misfit, edge_shift, misfit
from stochseg.uncertainty.shifts import Shift, likeliest, normal_levels, shifted, strongest_rivals
from stochseg.uncertainty.simulation import alike_share, can_simulate

_PIXELS_PER_PROBIT = 0.35  # that each face moves; nuclei, sandstone and cement gave 0.45 and more
_LEAST_SHARE = 1e-4  # no draw takes a region that is less likely than this


def tolerance(fit: Fit, labels: np.ndarray, is_calibrated: bool) -> Tolerance:
    """A cheap lower bound on the doubt about the model, from good flat labels. It is 0 for an exact model."""
    energy, parts = fit.energy, [np.zeros(fit.energy.regions)]
    is_approximate = bool(energy.blur or is_calibrated) or (energy.edge_weights is not None and can_simulate(energy))
    if not is_approximate and (found := misfit(energy, fit.costs, labels, fit.edge_doubt)):
        faces = Faces.of(energy.lattice, labels, energy.regions).counts
        parts.append(_PIXELS_PER_PROBIT * np.linalg.norm(faces * found.strays, axis=1))
    for doubt in () if is_calibrated else fit.doubts:
        is_free = energy.lattice.crop(energy.inside if energy.seeds is None else energy.inside & (energy.seeds == 0))
        sizes = [np.minimum(each, 1 - each).sum(where=is_free) for each in np.moveaxis(doubt.shares, -1, 0)]
        parts.append(np.multiply(sizes, (doubt.shared + doubt.own) ** 0.5))
    if len(parts) == 1 and not is_approximate:
        return Tolerance()
    return Tolerance(alike_share(energy.regions, isinstance(energy.model, LocalMeans)), np.linalg.norm(parts, axis=0))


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
    threads: int = 1,
) -> tuple[Draws, np.ndarray] | None:
    """The draws with their outlines moved, and their (draws, regions) sizes. None if there is no such doubt.

    A calibration takes the place of the misfit, and of the other doubts' levels, since it has measured what those only
    estimate. Their part that varies from place to place stays.

    The blocks of one image agree with each other if they get one `seed`, the `corner` at which each begins, the same
    number of draws, and for a calibration the whole image's `thinnest_radius`.
    """
    if unexplained is None and calibration is None and not doubts:
        return None
    own, rng = likeliest(draws), np.random.default_rng(seed)
    shifts = [_stated_shift(draws, own, doubt, rng) for doubt in doubts]
    if calibration is not None:
        shifts = [each._replace(levels=0 * each.levels) for each in shifts]
        shifts.insert(0, people_shift(draws, own, calibration, thinnest_radius(draws) if radius is None else radius))
    elif unexplained is not None:
        shifts.insert(0, edge_shift(energy, costs, draws, own, unexplained))
    with Workers(threads) as workers:
        return shifted(draws, own, energy, shifts, rng, corner, workers)


def _stated_shift(draws: Draws, own: np.ndarray, doubt: Doubt, rng: np.random.Generator) -> Shift:
    from scipy.special import ndtri

    shares = (draws.lattice.pad(each, np.float32) for each in np.moveaxis(doubt.shares, -1, 0))
    rivals, margins = strongest_rivals(own, shares, _LEAST_SHARE)
    pixels = np.flatnonzero(rivals)
    margins[pixels] = ndtri(margins[pixels].clip(_LEAST_SHARE))
    levels = doubt.shared**0.5 * normal_levels(len(draws), len(draws.ids))
    levels += doubt.own**0.5 * normal_levels(len(draws), len(draws.ids), rng)
    return Shift(rivals, margins, levels, max(1 - doubt.shared - doubt.own, 0) ** 0.5, doubt.length)
