"""Active contours: a level-set front around each region, which the energy drives and the labels follow."""

from collections.abc import Callable

import numpy as np

from stochseg.core.jit import kernel
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, data_cost, seed_at
from stochseg.levelset import Front
from stochseg.levelset.grid import Indices, Values, neighbours
from stochseg.levelset.stepping import stable_steps
from stochseg.optimize.pieces import relabel

Noise = Callable[[Indices], Values]

_TICKS = 8  # stable time steps in one move, which take the fastest point about three pixels
_PIXEL_TICKS_PER_CALL = 2**20  # bounds the time for which Ctrl-C waits
_LEAST_PULL = 1e-9  # without a boundary term, only the sign of the evidence matters
_SHIFTS = 2.0 ** np.arange(1, -8, -1)  # in pixels: from what the band allows, to what turns one pixel in a hundred


class Contours:
    """The speed is e_other - e_own - smoothness · div(g n), with g the edge weight and n the outward normal.

    Lengths are in shortest pixel sides. Regions move in turn, each against the region that lies nearest.
    """

    def __init__(self, energy: BoundEnergy, state: State, workers: Workers) -> None:
        lattice = energy.lattice
        self.energy, self.workers = energy, workers
        self.sides = np.array(lattice.sides) / min(lattice.sides)
        # Fronts see the nearest pixel in place of one beyond the mask, so that its edge costs nothing.
        self._inside = lattice.crop(energy.inside).ravel()
        self._pixels = self._nearest(self._inside, lattice.crop(np.arange(lattice.size)).ravel())
        self._weights = None if energy.edge_weights is None else energy.edge_weights[self._pixels] / np.float32(255)
        labels = state.labels[self._pixels].reshape(lattice.extent)
        moving = range(2 if energy.regions == 2 else 1, energy.regions + 1)
        self.fronts = {region: Front(labels == region, self.sides.tolist()) for region in moving}
        self.grid = self.fronts[2].grid

    def moved(self, state: State, noise: Callable[[], Noise] | None = None) -> State:
        """The state after one move of every front under its costs. `noise` draws a front's random displacement."""
        state = state.copy()
        for region, front in self.fronts.items():
            labels = state.labels[self._pixels]
            if len(astray := np.flatnonzero((front.phi.ravel() > 0) != (labels == region))):
                front.flip(astray)
            if front.band.size:
                others = self._others(labels, region)
                self._advance(front, region, others, state, noise() if noise else None)
                if self.energy.extra is not None:
                    front.advance(0, noise=self._best_shift(front, region, others, state))
                self._follow(front.phi.ravel() > 0, region, others, state)
        return state

    def _advance(self, front: Front, region: int, others: np.ndarray, state: State, noise: Noise | None) -> None:
        def tension(band: Indices) -> Values:
            return self.energy.smoothness * (np.ones(band.size) if self._weights is None else self._weights[band])

        def speed(band: Indices) -> Values:
            # Evidence beyond an island's cost decides a pixel anyhow, and would only shorten the time step.
            most = max(self.energy.island_cost, _LEAST_PULL)
            pull = _pull(self.energy.terms, state.costs, self._pixels[band], others[band], np.uint8(region), most)
            return pull / self.sides.prod() - self.energy.smoothness * self._edge_slope(front, band)

        # The rate is taken over a long time, since the count of steps is a whole number.
        long = 1e3 / max(np.abs(speeds := speed(front.band)).max(), self.energy.smoothness, _LEAST_PULL)
        duration = _TICKS * long / max(stable_steps(self.grid, speeds * long, tension(front.band) * long), 1)
        calls = min(1 + _TICKS * front.band.size // _PIXEL_TICKS_PER_CALL, 4 * _TICKS)
        share = 0.0 if noise is None else lambda band: noise(band) / calls
        for _ in range(calls):
            self.workers.check()
            front.advance(duration / calls, speed=speed, curvature=tension, noise=share)

    def _edge_slope(self, front: Front, band: Indices) -> Values | float:
        """How fast the edge weight rises along the outward normal."""
        if self._weights is None:
            return 0.0
        around = neighbours(self.grid, band)
        inwards, uphill = (
            (values[around[1::2]] - values[around[::2]]) / (2 * self.sides[:, None])
            for values in (front.phi.ravel(), self._weights)
        )
        return -(inwards * uphill).sum(0) / np.linalg.norm(inwards, axis=0).clip(1e-9)

    def _best_shift(self, front: Front, region: int, others: np.ndarray, state: State) -> float:
        """`extra` has no gradient, so it acts through a line search: how far to swell or shrink the whole front."""

        def value(shift: float) -> float:
            self.workers.check()
            trial = state.copy()
            self._follow(front.phi.ravel() > -shift, region, others, trial)
            return self.energy.value(trial)

        best, least = 0.0, value(0.0)
        for step in _SHIFTS:
            for shift in (best + step, best - step):
                if (found := value(shift)) < least:
                    best, least = shift, found
                    break
        return best

    def _follow(self, within: np.ndarray, region: int, others: np.ndarray, state: State) -> None:
        target = np.zeros_like(state.labels)
        labels = np.where(within, np.uint8(region), others) * self._inside
        self.energy.lattice.crop(target)[...] = labels.reshape(self.energy.lattice.shape)
        relabel(self.energy, state, target)

    def _others(self, labels: np.ndarray, region: int) -> np.ndarray:
        """Each pixel's label if it is not to be `region`."""
        return np.ones_like(labels) if self.energy.regions == 2 else self._nearest(labels != region, labels)

    def _nearest(self, known: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The value at the nearest known pixel."""
        from scipy.ndimage import distance_transform_edt

        if known.all():
            return values
        extent = self.energy.lattice.extent
        places = distance_transform_edt(~known.reshape(extent), self.sides, return_distances=False, return_indices=True)
        return values.reshape(extent)[tuple(places)].ravel()


@kernel
def _pull(
    terms: Terms, costs: np.ndarray, pixels: np.ndarray, others: np.ndarray, region: np.uint8, most: float
) -> np.ndarray:
    """What each pixel saves by joining `region`, within ± `most`. A seed pulls or pushes with all of that."""
    pull = np.empty(len(pixels))
    for i in range(len(pixels)):
        x = Index(pixels[i])
        seed = seed_at(terms.seeds, x)
        saving = data_cost(terms, costs, x, others[i]) - data_cost(terms, costs, x, region)
        pull[i] = min(max(saving, -most), most) if seed == 0 else most if seed == region else -most
    return pull
