"""Anything that can be measured in a draw, and the one way from it to an `Estimate`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.correction import corrected
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.simulation import Simulation

ANY, POSITIVE, SHARE = (-math.inf, math.inf), (0, math.inf), (0, 1)
_SHIFT_AS_DOUBT = 0.6  # a 90% interval then reaches 1.3 shifts, about what winding pores lose of their outline in noise


class Quantity(NamedTuple):
    name: str
    unit: str
    in_each: Callable[[Draws, np.ndarray], np.ndarray]  # from draws and their (draws, regions) sizes to a value each
    limits: tuple[float, float] | None = ANY  # None: as the values suggest
    is_whole: bool = False
    is_conditional: bool = False  # NaN then marks a draw that lacks the thing measured
    # For a quantity that rests on detail finer than the image shows: its standard deviation for that reason.
    vagueness: Callable[[Draws], float] | None = None

    def of(self, draws: Draws, sizes: np.ndarray) -> np.ndarray:
        values = self.in_each(draws, sizes)
        return filled(values) if self.is_conditional else values


class Evidence(NamedTuple):
    """A run's draws, and what is known of their errors."""

    draws: Draws
    sizes: np.ndarray
    simulation: Simulation | None
    calibrated: bool  # people's outlines have shown the bias of such draws, so they need no further correction

    def estimate(self, quantity: Quantity) -> Estimate:
        raw = quantity.of(self.draws, self.sizes)
        limits, is_whole = quantity.limits or _evident_limits(raw), quantity.is_whole or raw.dtype == bool
        draws = raw = raw.astype(float, copy=False)
        if self.simulation is not None:
            draws = corrected(raw, self._errors(quantity, raw, self.simulation), self.sizes, self.simulation)
            draws = (draws.round() if is_whole else draws).clip(*limits) + 0.0  # which turns -0 into 0
        is_corrected = self.calibrated or self.simulation is not None
        return Estimate(draws, raw, quantity.name, quantity.unit, is_corrected, is_whole)

    def _errors(self, quantity: Quantity, raw: np.ndarray, simulation: Simulation) -> np.ndarray:
        errors = []
        for trial in simulation.trials:
            misses = quantity.in_each(trial.draws, trial.sizes) - raw[trial.truth]
            errors.append((filled(misses) if quantity.is_conditional else misses).mean(0))
        if quantity.vagueness is None:
            return np.array(errors)
        # The trials' truths are draws, and as rough as those. The real outline may be so too, or smooth, so the mean
        # error widens such a quantity and does not shift it. Signs alternate in step with none of the trials' settings.
        shift = np.mean(errors)
        doubt = math.hypot(quantity.vagueness(self.draws), _SHIFT_AS_DOUBT * shift)
        return np.array(errors) - shift + doubt * np.resize([1, -1, -1, 1, -1, 1, 1, -1], len(errors))


def _evident_limits(values: np.ndarray) -> tuple[float, float]:
    """Those of a yes or no, or of a count, if the values look like one."""
    if not np.array_equal(values, np.rint(abs(values))):
        return ANY
    return SHARE if values.max(initial=0) <= 1 else POSITIVE


def filled(values: np.ndarray) -> np.ndarray:
    """Draws without a value repeat those with one, which keeps their distribution. With none at all, it is 0."""
    table = values.reshape(len(values), -1)
    for column in np.flatnonzero(np.isnan(table).any(0)):
        lacking = np.isnan(table[:, column])
        known = table[~lacking, column]
        table[lacking, column] = known[np.arange(lacking.sum()) * len(known) // lacking.sum()] if len(known) else 0
    return table.reshape(values.shape)
