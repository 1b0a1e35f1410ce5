"""How a region's fraction varies from place to place: by slice, and by block."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from stochseg.fitted.scene import checked_index
from stochseg.mcmc.draws import Draws
from stochseg.measure.subject import Subject
from stochseg.measure.totals import Zones, pixel_counts
from stochseg.uncertainty.quantity import SHARE, Quantity


def profile(subject: Subject, axis: int = 0) -> Quantity:
    shape = subject.scene.lattice.shape
    axis = checked_index("axis", axis, len(shape))
    fractions = _fractions(subject, [n if each == axis else 1 for each, n in enumerate(shape)], whole_image=True)
    return Quantity(subject.name, "", lambda draws, sizes: fractions(draws)[0], SHARE)


def by_block(subject: Subject, blocks: ArrayLike = 4) -> Quantity:
    grid = checked_grid(blocks, subject.scene.lattice.shape)
    fractions = _fractions(subject, grid)
    return Quantity(subject.name, "", lambda draws, sizes: fractions(draws)[0].reshape(-1, *grid), SHARE)


def spread(subject: Subject, blocks: ArrayLike = 4) -> Quantity:
    fractions = _fractions(subject, checked_grid(blocks, subject.scene.lattice.shape))

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        shares, room = fractions(draws)
        shares, weights = shares[:, room > 0], room[room > 0] / room.sum()
        if len(weights) < 2:
            raise ValueError(f"blocks is {blocks!r}, which leaves one block and so no spread; ask for more")
        return np.sqrt((shares - (shares @ weights)[:, None]) ** 2 @ weights / (1 - weights @ weights))

    return Quantity(subject.name, "", in_each, SHARE)


def checked_grid(blocks: ArrayLike, shape: tuple[int, ...]) -> list[int]:
    grid = np.asarray(blocks)
    if grid.dtype.kind not in "iu" or grid.shape not in ((), (len(shape),)) or (grid < 1).any():
        raise ValueError(f"blocks is {blocks!r}, which makes no grid; give a whole number from 1 up, or one per axis")
    return np.minimum(grid, shape).tolist()


def _fractions(
    subject: Subject, grid: list[int], *, whole_image: bool = False
) -> Callable[[Draws], tuple[np.ndarray, np.ndarray]]:
    """From draws to (draws, blocks) fractions, NaN outside the mask, and the number of pixels in each block.

    The grid covers the whole image, or else the box around the mask.
    """
    lattice = subject.scene.lattice

    @cache
    def divided(guide: Draws) -> tuple[Zones, np.ndarray]:
        inside, numbers = lattice.crop(guide.reference) > 0, np.zeros((), np.int32)
        for axis, (n, parts) in enumerate(zip(lattice.shape, grid, strict=True)):
            others = tuple(other for other in range(inside.ndim) if other != axis)
            first, last = (0, n - 1) if whole_image else np.flatnonzero(inside.any(others))[[0, -1]]
            numbers = np.add.outer(numbers * parts, ((np.arange(n) - first) * parts // (last + 1 - first)).astype("i4"))
        zones = Zones(lattice.pad((numbers + 1) * inside), math.prod(grid))
        return zones, np.bincount(zones.numbers, minlength=1 + zones.total)[1:]

    def fractions(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        zones, room = divided(subject.guide(draws))
        return pixel_counts(draws, subject.label, zones) / np.where(room, room, np.nan), room

    return fractions
