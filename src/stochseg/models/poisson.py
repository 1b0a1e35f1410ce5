"""Regions that differ in their rate of photons, where many pixels have none."""

from dataclasses import dataclass

import numpy as np

from stochseg.features.palette import Palette

_FEW_STEPS = 4  # a typical bright pixel holds no more photons, if the steps between values are single ones
# No rate is below this share of the highest. Under a blur, which the model lacks, a region with no photons at all would
# be pushed back to the last stray one. Chosen by the area of sharp and of blurred discs.
_STRAY_LIGHT = 0.05


@dataclass(frozen=True)
class Poisson:
    """The lowest value stands for no photon. The gain is read from the image's own values."""

    order = 1

    def fit(self, palette: Palette, counts: np.ndarray) -> np.ndarray:
        photons = _photons(palette)
        rates = (photons @ counts + np.average(photons, weights=palette.sizes)) / (counts.sum(0) + 1)
        return rates.clip(_STRAY_LIGHT * rates.max())

    def costs(self, palette: Palette, parameters: np.ndarray) -> np.ndarray:
        return parameters - np.outer(_photons(palette), np.log(parameters))


def _photons(palette: Palette) -> np.ndarray:
    """For each code. A detector that gives each photon a pulse of its own height counts the median pulse as one."""
    if palette.channels > 1:
        raise ValueError('model="poisson" counts the photons of one channel; choose one with channels')
    heights = palette.means[:, 0] - palette.means[0, 0]
    typical = heights[1:][np.searchsorted(sizes := np.cumsum(palette.sizes[1:]), sizes[-1] / 2)]
    return heights / (heights[1] if typical < (_FEW_STEPS + 0.5) * heights[1] else typical)
