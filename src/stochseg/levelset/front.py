"""A moving front: the zero level of phi, with phi > 0 inside."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stochseg.levelset.band import Band, aged, build, clipped, is_stale, rebuild
from stochseg.levelset.grid import Indices, Values, make_grid, neighbours
from stochseg.levelset.stepping import euler_step, heun_step, stable_steps

# A number, an array of the image's shape, or a function of flat indices.
Field = float | np.ndarray | Callable[[Indices], Values]

_NO_PIXELS = np.empty(0, np.intp)


class _SavedFront(NamedTuple):
    band: Band
    values: Values
    flipped: Indices  # pixels that have changed side since


class Front:
    """The zero level of `phi`, which is copied; a boolean mask puts it halfway between pixels.

    With `redistance`, phi is kept near to a signed distance in a narrow band and is constant beyond it, and every
    method costs in proportion to the band. Without, the band is the whole image and phi keeps its scale.
    Pixels are named by their flat index into the C-ordered image. Inputs are trusted to be finite.
    """

    def __init__(self, phi: ArrayLike, spacing: Sequence[float] | None = None, *, redistance: bool = True) -> None:
        given = np.asarray(phi)
        self.grid = make_grid(given.shape, spacing)
        if given.dtype == bool:
            given = (given - 0.5) * min(self.grid.spacing)
        self._phi = np.array(given, np.float64, order="C").ravel()
        self._narrow = redistance
        self._known = np.zeros(self._phi.size, bool)
        self._checkpoint: _SavedFront | None = None
        if redistance:
            self._band = build(self.grid, self._phi, self._known)
        else:
            self._band = Band(np.arange(self._phi.size), np.empty(0))

    @property
    def phi(self) -> Values:
        """A read-only view, in the image's shape, that follows the front as it moves."""
        view = self._phi.reshape(self.grid.shape)
        view.flags.writeable = False
        return view

    @property
    def band(self) -> Indices:
        """The pixels that can move, in rising order; none once the front has vanished. Any move may replace them."""
        return self._band.pixels

    def advance(
        self, dt: float, *, speed: Field = 0.0, curvature: Field = 0.0, noise: Field = 0.0, ito: bool = False
    ) -> None:
        """Move outwards by `(speed - curvature * κ) * dt + noise`.

        A move of any size is split into stable steps. `ito` takes a single Euler step instead, which the caller must
        keep small.
        """
        remaining = 1.0
        while remaining > 0 and self.band.size:
            band = self.band
            push = self._sample(speed) * dt + self._sample(noise)
            bend = self._sample(curvature) * dt
            needed = stable_steps(self.grid, push * remaining, bend * remaining)
            if not needed:
                break
            steps = 1 if ito else needed
            was_inside = self._phi[band] > 0
            taken = self._take(steps, push * (remaining / steps), bend * (remaining / steps), ito)
            remaining *= (steps - taken) / steps
            self._log(band[was_inside != (self._phi[band] > 0)])
            if self._narrow and is_stale(self.grid, self._band):
                self.redistance()

    def redistance(self) -> None:
        """Make phi a signed distance and centre the band on the front, now. No pixel changes side."""
        if self._narrow:
            self._band = rebuild(self.grid, self._phi, self._known, self.band)

    def flip(self, pixels: Indices) -> None:
        """Put `pixels` on the other side, wherever they are: this starts pieces and holes, which motion cannot."""
        pixels = np.unique(pixels)
        half = 0.5 * min(self.grid.spacing)
        self._phi[pixels] = np.where(self._phi[pixels] > 0, -half, half)
        around = neighbours(self.grid, pixels)
        facing = around[(self._phi[around] > 0) != (self._phi[pixels] > 0)]
        self._phi[facing] = self._phi[facing].clip(-half, half)
        self._band = self._band._replace(pixels=np.union1d(self.band, np.concatenate([pixels, facing])))
        self.redistance()
        self._log(pixels)

    def checkpoint(self) -> None:
        """Remember the present state for `rollback`, in place of any earlier one."""
        self._checkpoint = _SavedFront(self._band, self._phi[self.band], _NO_PIXELS)

    def rollback(self) -> None:
        """Return to the checkpoint exactly, which stays valid."""
        if self._checkpoint is None:
            raise RuntimeError("there is no state to return to; call checkpoint() before rollback()")
        band, values, flipped = self._checkpoint
        self._phi[self.band] = clipped(self.grid, self._phi[self.band] > 0)
        self._phi[flipped] *= -1
        self._phi[band.pixels] = values
        self._band, self._checkpoint = band, _SavedFront(band, values, _NO_PIXELS)

    def _take(self, steps: int, push: Values, bend: Values, ito: bool) -> int:
        """Take equal steps until the band goes stale, and say how many."""
        band, step = self.band, euler_step if ito else heun_step
        after = self._phi[band]
        for taken in range(1, steps + 1):
            before, after = after, step(self.grid, self._phi, band, push, bend)
            self._phi[band] = after
            if self._narrow:
                self._band = aged(self.grid, self._band, before, after, bend.max())
                if is_stale(self.grid, self._band):
                    return taken
        return steps

    def _sample(self, field: Field) -> Values:
        """A field's values on the present band."""
        if callable(field):
            return np.asarray(field(self.band), np.float64)
        if np.ndim(field) == 0:
            return np.full(self.band.size, field, np.float64)
        return np.asarray(field).flat[self.band].astype(np.float64)

    def _log(self, flipped: Indices) -> None:
        if self._checkpoint is not None:
            self._checkpoint = self._checkpoint._replace(flipped=_either(self._checkpoint.flipped, flipped))


def _either(first: Indices, second: Indices) -> Indices:
    """The pixels in just one of two sets, since two flips cancel."""
    return np.setxor1d(first, second, assume_unique=True) if first.size else second
