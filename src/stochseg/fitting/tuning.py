"""The temperature and the smoothness that suit a pilot, where the user has left them open."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import has_one_variance, is_piled_up, region_quantiles
from stochseg.fitting.residuals import outline_variance
from stochseg.fitting.smoothness import bearable_temperature, suited_smoothness

_MOST_ERASED = 0.04  # of a region; chosen on binned scans of cement and sandstone


class Tuning(NamedTuple):
    """Which of the two are open, and how high each may be."""

    temperature: bool
    smoothness: bool
    most_temperature: float = math.inf
    most_smoothness: float = math.inf

    def applied(self, pilot: Pilot, noise_temperature: float) -> Pilot:
        """The temperature comes first, since it scales the evidence that sets the smoothness."""
        if self.temperature:
            temperature = min(noise_temperature, bearable_temperature(pilot.energy, pilot.state), self.most_temperature)
            pilot = pilot.changed(temperature=max(temperature, round(outline_variance(pilot.energy, pilot.state), 1)))
        if self.smoothness:
            smoothness = suited_smoothness(pilot.energy, pilot.state, self.most_smoothness)
            pilot = pilot._replace(energy=replace(pilot.energy, smoothness=smoothness))
        return pilot

    def keeping_detail(self, pilot: Pilot) -> "Tuning":
        """With lower limits, if the pilot has erased parts that the image plainly shows, such as half-filled pores.

        Such parts pass for correlated noise, which raises the temperature, and that erases more of them. The
        smoothness is held, or it would rise with the evidence and undo the gain.
        """
        energy = pilot.energy
        if not self.temperature or energy.temperature == 1 or pilot.depth or not has_one_variance(energy):
            return self
        if is_piled_up(energy, pilot.state.counts) or (erased := _erased_share(pilot)) <= _MOST_ERASED:
            return self
        temperature = max(round(energy.temperature * max(_MOST_ERASED / erased, 0.3), 1), 1.0)
        return self._replace(most_temperature=temperature, most_smoothness=energy.smoothness)


def _erased_share(pilot: Pilot) -> float:
    """Of the region that has lost most: the pixels elsewhere that look like it, beyond those that noise explains."""
    assert pilot.energy.palette is not None
    counts, values = pilot.state.counts[:-1, 1:], pilot.energy.palette.means[:, 0]
    (low, middle, high), sizes = region_quantiles(pilot.energy, pilot.state.counts), counts.sum(0)
    order, lost = np.argsort(middle), np.zeros(len(sizes))
    for darker, brighter in pairwise(order):
        gap, strays = (middle[brighter] - middle[darker]) / 2, []
        for own, sign, spread in (darker, 1, middle - low), (brighter, -1, high - middle):
            # The far side of a region's histogram shows its noise alone.
            by_noise = sizes[own] * math.erfc(gap / (spread[own] + 1e-9) / math.sqrt(2)) / 2
            strays.append(max(counts[sign * (values - middle[own]) > gap, own].sum() - 1.5 * by_noise, 0))
        lost[[brighter, darker]] += np.array([1, -1]) * (strays[0] - strays[1])
    return float((lost / sizes.clip(1)).max())
