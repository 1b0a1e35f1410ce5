"""The temperature and the smoothness that suit a pilot, where the user has left them open."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.smoothness import bearable_temperature, suited_smoothness


class Tuning(NamedTuple):
    """Which of the two are open."""

    temperature: bool
    smoothness: bool

    def applied(self, pilot: Pilot, noise_temperature: Callable[[BoundEnergy, State], float]) -> Pilot:
        """The temperature comes first, since it scales the evidence that sets the smoothness."""
        if self.temperature:
            estimates = noise_temperature, bearable_temperature
            pilot = pilot.changed(temperature=min(estimate(pilot.energy, pilot.state) for estimate in estimates))
        if self.smoothness:
            smoothness = suited_smoothness(pilot.energy, pilot.state)
            pilot = pilot._replace(energy=replace(pilot.energy, smoothness=smoothness))
        return pilot
