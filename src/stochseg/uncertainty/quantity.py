"""Anything that can be measured in a draw, and the one way from it to an `Estimate`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.correction import common_share, correction
from stochseg.uncertainty.estimate import Estimate, spread
from stochseg.uncertainty.simulation import Simulation

ANY, POSITIVE, SHARE = (-math.inf, math.inf), (0, math.inf), (0, 1)
_EXACT_DRAWS = 32  # they give the noise to an eighth of itself
_SHIFT_AS_DOUBT = 0.6  # a 90% interval then reaches 1.3 shifts, about what winding pores lose of their outline in noise
_ROUGHNESS_AS_DOUBT = 0.1  # on phantoms and rock, this gives about what trials on the whole image do


class Quantity(NamedTuple):
    name: str
    unit: str
    in_each: Callable[[Draws, np.ndarray], np.ndarray]  # from draws and their (draws, regions) sizes to a value each
    limits: tuple[float, float] | None = ANY  # None: as the values suggest
    is_whole: bool = False
    is_conditional: bool = False  # NaN then marks a draw that lacks the thing measured
    # For a quantity that rests on detail finer than the image shows: its standard deviation for that reason.
    vagueness: Callable[[Draws], float | np.ndarray] | None = None
    # For the size or the fraction of a part of the image: what one pixel adds. Tiles share out the bias by it.
    per_pixel: Callable[[Draws], float | np.ndarray] | None = None
    # Its value in the run's draws with the doubt about where objects are cut. `in_each` takes the likeliest cuts.
    with_cuts: Callable[[], np.ndarray] | None = None

    def of(self, draws: Draws, sizes: np.ndarray) -> np.ndarray:
        values = self.in_each(draws, sizes)
        return filled(values) if self.is_conditional else values


def estimate(
    quantity: Quantity,
    raw: np.ndarray,
    exact: np.ndarray | None = None,
    correction: np.ndarray | None = None,
    definition: str | None = None,
    *,
    is_calibrated: bool = False,
    common: float = 0.0,
) -> Estimate:
    """From a quantity's value in each draw.

    If the draws hold doubt about the model, `exact` has its value in some draws without. `correction` is what
    simulations say to add to each draw. `definition` and `common` are as in an `Estimate`.
    """
    if quantity.with_cuts:
        exact, raw = raw if exact is None else exact, quantity.with_cuts()
    limits, is_whole = quantity.limits or _evident_limits(raw), quantity.is_whole or raw.dtype == bool
    draws = raw = raw.astype(float, copy=False)
    if correction is not None:
        draws = raw + correction
        draws = (draws.round() if is_whole else draws).clip(*limits) + 0.0  # which turns -0 into 0
    is_corrected, noise = is_calibrated or correction is not None, None if exact is None else spread(exact)
    return Estimate(draws, raw, quantity.name, quantity.unit, is_corrected, is_whole, None, noise, definition, common)


class ExactDraws(NamedTuple):
    """Some of a run's draws as they were before the doubt about the model moved them."""

    draws: Draws
    sizes: np.ndarray

    @classmethod
    def of(cls, draws: Draws, sizes: np.ndarray) -> "ExactDraws":
        records, count = [words for chain in draws.chains for words in chain], min(len(draws), _EXACT_DRAWS)
        numbers, kept = np.arange(count) * len(draws) // count, Draws(draws.lattice, draws.reference, draws.ids, 1)
        kept.chains[0] += [records[number] for number in numbers]
        return cls(kept, sizes[numbers])


class Evidence(NamedTuple):
    """A run's draws, and what is known of their errors."""

    draws: Draws
    sizes: np.ndarray
    simulation: Simulation | None = None
    calibrated: bool = False  # people's outlines have shown the bias of such draws, so they need no further correction
    exact: ExactDraws | None = None  # None if the draws themselves are
    definition: str | None = None  # the digest of the model
    is_stuck: bool = False  # the chains disagree

    def estimate(self, quantity: Quantity) -> Estimate:
        raw = quantity.of(self.draws, self.sizes)
        exact = None if self.exact is None else quantity.of(*self.exact)
        values, sizes = (raw if exact is None else exact).astype(float, copy=False), (self.exact or self).sizes
        apart = self._chain_offsets(values)
        added, common = None, 0.0
        if self.simulation is not None:
            errors = _errors(quantity, values, self.simulation)
            # The trials show each chain's own errors, so what lies between the chains comes on top of them.
            added = correction(values - apart, errors, sizes - self._chain_offsets(sizes), self.simulation)
            common = common_share(errors)
        found = estimate(quantity, raw, exact, added, self.definition, is_calibrated=self.calibrated, common=common)
        return replace(found, disagreement=spread(apart)) if self.is_stuck else found

    def _chain_offsets(self, values: np.ndarray) -> np.ndarray:
        """For each of some evenly spaced draws, how far its chain's mean lies from that of all, if they disagree."""
        if not self.is_stuck:
            return np.zeros(1)
        values = np.nan_to_num(values, posinf=0, neginf=0)
        chains = np.array_split(values - values.mean(0), min(len(self.draws.chains), len(values)))
        return np.concatenate([np.broadcast_to(chain.mean(0), chain.shape) for chain in chains])


def _errors(quantity: Quantity, exact: np.ndarray, simulation: Simulation) -> np.ndarray:
    errors = []
    for trial in simulation.trials:
        values = quantity.in_each(trial.draws, trial.sizes)
        with np.errstate(invalid="ignore"):
            misses = values - exact[trial.truth]
            errors.append(np.nan_to_num(filled(misses)).mean(0) if quantity.is_conditional else misses.mean(0))
    if quantity.vagueness is None:
        return np.array(errors)
    # The trials' truths are draws, and as rough as those. The real outline may be so too, or smooth, so the mean
    # error widens such a quantity and does not shift it. Signs alternate in step with none of the trials' settings.
    shift, by_roughness = np.mean(errors, 0), _ROUGHNESS_AS_DOUBT * simulation.roughness * abs(exact.mean(0))
    doubt = np.hypot(quantity.vagueness(simulation.draws), np.maximum(_SHIFT_AS_DOUBT * abs(shift), by_roughness))
    return np.array(errors) - shift + np.multiply.outer(np.resize([1, -1, -1, 1, -1, 1, 1, -1], len(errors)), doubt)


def _evident_limits(values: np.ndarray) -> tuple[float, float]:
    """Those of a share or of a size, if the values look like one."""
    if (values < 0).any():
        return ANY
    return POSITIVE if (values > 1).any() else SHARE


def filled(values: np.ndarray) -> np.ndarray:
    """Draws without a value repeat those with one, which keeps their distribution. With none at all, it stays NaN."""
    table = values.reshape(len(values), -1)
    gaps = np.isnan(table)
    for column in np.flatnonzero(gaps.any(0) & ~gaps.all(0)):
        lacking = gaps[:, column]
        known = table[~lacking, column]
        table[lacking, column] = known[np.arange(lacking.sum()) * len(known) // lacking.sum()]
    return table.reshape(values.shape)
