"""Starts with many small regions, whose borders run where the boundary term is cheap."""

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.options import MOST_REGIONS

# Regions start densest where boundaries are cheap nearby, or thin objects would have none of their own.
# The blur is in pixels. All three were chosen by the F-measure on BSDS500 photographs.
_NEARBY, _CROWDING = 3.0, 2
_CHANCE = 0.7  # the scale of the Gumbel noise on a basin's log weight; from 0.5 to 2 it matters little


class Basins:
    """The watershed basins of an energy's edge weights. Each of the weightiest founds a region, and floods the rest."""

    def __init__(self, energy: BoundEnergy) -> None:
        from scipy.ndimage import gaussian_filter
        from skimage.segmentation import watershed

        assert energy.edge_weights is not None
        self._lattice = energy.lattice
        weights = energy.lattice.crop(energy.edge_weights)
        self._relief = 255 - weights
        self._basins = watershed(self._relief).clip(1) - 1  # level ground has no basin, and counts as one
        crowding = gaussian_filter(self._relief + 1.0, _NEARBY) ** _CROWDING
        self._merits = np.log(np.bincount(self._basins.ravel(), (crowding * (weights + 1.0)).ravel()))
        self._regions = min(len(self._merits), MOST_REGIONS)

    def labels(self, rng: np.random.Generator | None) -> np.ndarray:
        """Flat labels from 1 up. With a generator, the founders are drawn at random, by weight."""
        from skimage.segmentation import watershed

        merits = self._merits if rng is None else self._merits + rng.gumbel(0, _CHANCE, len(self._merits))
        numbers = np.zeros(len(merits), np.uint8)
        numbers[np.argsort(-merits, kind="stable")[: self._regions]] = 1 + np.arange(self._regions)
        return self._lattice.pad(watershed(self._relief, numbers[self._basins]), np.uint8)
