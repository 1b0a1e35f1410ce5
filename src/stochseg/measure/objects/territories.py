"""Objects as places. Each has a fixed territory, so whatever a draw puts there is that object, with no matching."""

import math
from functools import cached_property

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws
from stochseg.measure.components import find_runs
from stochseg.measure.objects.watershed import depths, hills
from stochseg.measure.totals import Zones, pixel_counts
from stochseg.options import Picking

_FRINGE = 0.02  # the least probability in a territory; a Gaussian outline leaves 0.007 of its sd beyond it
_FAINTEST = 0.2  # by which an unlikely object's probability must stand out; the specks of noise seldom reach it
PRESENT = 0.25  # of its core, that a draw must fill; a half would deny an object that is merely drawn small
LEAST_SIDE = 2  # pixels across the smallest object by default, since a single one may be noise
# By how many of the shortest pixel sides a bulge's radius must pass its neck's. On 40 images of nuclei, F1 is level
# from 0.3 to 0.6; adding the intensity to the depth gained under 0.002.
_NECK = 0.5


class Territories:
    """A region's objects. One's *core* is where its probability is over half of its highest.

    Attributes
    ----------
    pixels, owners, weights, in_core
        For each pixel in a territory: its flat place, its object from 0 up, its probability, and if it is in the core.
    """

    def __init__(self, scene: Scene, draws: Draws, label: int, picking: Picking) -> None:
        lattice, probability = scene.lattice, draws.frequencies[label - 1]
        self._lattice, self._label, self._split = lattice, label, picking.split
        voxel, speck = math.prod(lattice.spacing), LEAST_SIDE ** len(lattice.sides)
        least = speck * voxel if picking.min_size is None else picking.min_size
        most = math.inf if picking.max_size is None else picking.max_size
        inside = draws.reference > 0
        pixels = np.flatnonzero(probability >= _FRINGE)
        weights = probability[pixels]
        # Probable pixels form a plateau above all others, which only necks divide.
        plateau = 1 + 1 / _FAINTEST + (_bulges(lattice, (probability > 0.5) | ~inside)[pixels] if self._split else 0)
        heights = np.where(weights > 0.5, plateau, weights / _FAINTEST).astype(np.float32)
        owners = hills(lattice, pixels, heights, int(min(speck, least / voxel)))
        peaks = np.zeros(owners.max(initial=-1) + 1, np.float32)
        np.maximum.at(peaks, owners, weights)
        in_core = weights > peaks[owners] / 2
        cores = np.bincount(owners[in_core], minlength=len(peaks))
        cut = np.bincount(owners[in_core & lattice.dilated(~inside, 1)[pixels]], minlength=len(peaks)) > 0
        kept = (peaks >= _FAINTEST) & (cores >= least / voxel * (1 - 1e-9)) & (cores <= most / voxel * (1 + 1e-9))
        kept &= ~(cut & picking.exclude_border)
        taken = kept[owners]
        self.pixels, self.weights, self.in_core = pixels[taken], weights[taken], in_core[taken]
        self.owners = (np.cumsum(kept, dtype=np.int32) - 1)[owners[taken]]
        self.touches_border, self._cores = cut[kept], cores[kept]
        self.zones = Zones(np.zeros(lattice.size, np.int32), int(kept.sum()))
        self.zones.numbers[self.pixels] = self.owners + 1

    def present(self, pixels: np.ndarray) -> np.ndarray:
        """Whether each object exists, given how many pixels a draw puts in its territory."""
        return pixels >= PRESENT * self._cores

    def count(self, draws: Draws) -> np.ndarray:
        """The number of objects in each draw. Unless they are split, a draw may join two or break one."""
        if self._split:
            return self.present(pixel_counts(draws, self._label, self.zones)).sum(1)
        counts = []
        for number in range(len(draws)):
            runs = find_runs(self._lattice, draws.flat(number) == self._label, corners=True)
            filled = runs.by_piece(self._cores_before[runs.stops] - self._cores_before[runs.starts])
            counts.append(np.count_nonzero(filled >= PRESENT))
        return np.array(counts)

    @cached_property
    def _cores_before(self) -> np.ndarray:
        """How many cores' worth of pixels lie before each flat place."""
        shares = np.zeros(self._lattice.size + 1)
        shares[self.pixels[self.in_core] + 1] = 1 / self._cores[self.owners[self.in_core]]
        return np.cumsum(shares, out=shares)


def _bulges(lattice: Lattice, within: np.ndarray) -> np.ndarray:
    """Flat depths, in units of the least neck, with the steps of the pixels blurred away."""
    from scipy.ndimage import gaussian_filter

    sides = np.divide(lattice.sides, min(lattice.sides))
    depth = depths(np.ascontiguousarray(lattice.boxed(within)), tuple(sides))
    return lattice.pad(gaussian_filter(depth, 1 / sides, output=depth).reshape(lattice.shape)) / np.float32(_NECK)
