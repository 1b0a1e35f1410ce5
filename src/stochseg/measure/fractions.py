"""How a region's fraction varies from place to place: by slice, and by block."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from stochseg.fitted.scene import checked_index
from stochseg.mcmc.draws import Draws
from stochseg.measure.blocks import Blocks, Box, Position, Subject, shape_of
from stochseg.measure.totals import Zones, pixel_counts
from stochseg.uncertainty.quantity import SHARE, Quantity

Fractions = Callable[[Draws], tuple[np.ndarray, np.ndarray]]


def profile(subject: Subject, axis: int = 0) -> Quantity:
    shape = subject.scene.lattice.shape
    axis = checked_index("axis", axis, len(shape))
    parts = [n if each == axis else 1 for each, n in enumerate(shape)]
    return _by_part(subject, _fractions(subject, parts, whole_image=True), [shape[axis]])


def by_block(subject: Subject, blocks: ArrayLike = 4) -> Quantity:
    grid = checked_grid(blocks, subject.scene.lattice.shape)
    return _by_part(subject, _fractions(subject, grid), grid)


def _by_part(subject: Subject, fractions: Fractions, shape: list[int]) -> Quantity:
    fractions = lru_cache(2)(fractions)  # one pass over the tiles gives both the values and the parts' sizes
    return Quantity(
        subject.name,
        "",
        lambda draws, sizes: fractions(draws)[0].reshape(-1, *shape),
        SHARE,
        per_pixel=lambda draws: 1 / fractions(draws)[1].reshape(shape).clip(1),
    )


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


def _fractions(subject: Subject, parts: list[int], *, whole_image: bool = False) -> Fractions:
    """From draws to (draws, *parts) fractions, NaN outside the mask, and the number of pixels in each part.

    The parts cover the whole image, or else the box around the mask.
    """
    label = subject.label

    def divided(blocks: Blocks, position: Position) -> tuple[Box, Zones, np.ndarray]:
        """Which parts a block reaches, their zones in it, and their numbers of pixels."""
        box, numbers, reached = blocks.grid.box(position), np.zeros((), np.int32), []
        ends = [(0, n - 1) for n in blocks.grid.shape] if whole_image else blocks.bounds.tolist()
        for cut, count, (first, last) in zip(box, parts, ends, strict=True):
            places = ((np.arange(cut.start, cut.stop) - first) * count // (last + 1 - first)).clip(0, count - 1)
            reached.append(slice(int(places[0]), int(places[-1]) + 1))
            numbers = np.add.outer(numbers * int(np.ptp(places) + 1), (places - places[0]).astype(np.int32))
        total = math.prod(shape_of(tuple(reached)))
        zones = Zones(blocks.lattice(position).pad((numbers + 1) * blocks.inside(box)), total)
        return tuple(reached), zones, np.bincount(zones.numbers, minlength=1 + total)[1:]

    def counts(blocks: Blocks, position: Position) -> tuple[Box, np.ndarray]:
        reached, zones, room = blocks.prepared(divided, position)
        rows = np.vstack([room, pixel_counts(blocks.draws(position), label, zones)])
        return reached, rows.reshape(-1, *shape_of(reached))

    def fractions(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
        blocks = subject.blocks(draws)
        table = np.zeros((1 + len(blocks), *parts))
        for reached, rows in blocks.map(partial(counts, blocks), blocks.positions):
            table[:, *reached] += rows
        return table[1:] / np.where(table[0], table[0], np.nan), table[0]

    return fractions
