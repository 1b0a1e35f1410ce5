"""Pilot segmentations: labels and parameters, each improved in turn."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.pyramid import Pyramid
from stochseg.optimize.coarse_to_fine import CoarseToFine


class Pilot(NamedTuple):
    energy: BoundEnergy
    state: State
    depth: int  # the level down to which it is refined

    def under(self, energy: BoundEnergy) -> "Pilot":
        """The same labels, with parameters fitted under another energy."""
        if energy.codes is not self.energy.codes:
            return Pilot(energy, energy.state(self.state.labels), self.depth)
        return Pilot(energy, self.state._replace(costs=energy.fitted_costs(self.state.counts)), self.depth)

    def changed(self, **changes: Any) -> "Pilot":
        """The same labels, under the energy with these changes."""
        return self.under(replace(self.energy, **changes))

    def on_pixels_of(self, source: BoundEnergy) -> "Pilot":
        """The same labels and model on another energy's pixel values, such as those before shading was divided out."""
        return self.changed(palette=source.palette, codes=source.codes)

    def settled(self) -> "Pilot":
        """With the choices made that its model leaves open."""
        energy = self.energy
        if energy.model is None or not hasattr(energy.model, "settled"):
            return self
        model = energy.model.settled(energy.palette, self.state.counts[:-1, 1:] / energy.temperature)
        return self if model is energy.model else self.changed(model=model)

    def improved(self, pyramid: Pyramid) -> "Pilot":
        """New labels under the present parameters, then new parameters for those labels."""
        state = CoarseToFine(self.energy, pyramid, self.state.costs).search(np.random.default_rng(0), depth=self.depth)
        return self._replace(state=state).under(self.energy)
