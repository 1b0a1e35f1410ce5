"""Objects that the user gives, as markers or as parents, and the parent of each part."""

from functools import partial
from typing import Any

import numpy as np

from stochseg.core.image import Image
from stochseg.measure.blocks import Blocks
from stochseg.measure.objects.division import BlockTask, Numbered
from stochseg.measure.objects.draws import ObjectDraws
from stochseg.measure.objects.graph import best_by, sum_by

# The standard deviation of the lead, as a share of both, that one parent has over the next in an object's pixels.
_PARENT_DOUBT = 0.35


def numbered(name: str, given: Any, shape: tuple[int, ...]) -> Numbered:
    """From `Objects`, from an array with a number for each object, or from a mask whose pieces are the objects."""
    from scipy.ndimage import label

    labels = given.data if isinstance(given, Image) else getattr(given, "labels", given)
    labels, numbers = labels if hasattr(labels, "dask") else np.asarray(labels), getattr(given, "numbers", None)
    if numbers is None and (hasattr(given, "labels") or labels.dtype.kind not in "biuf"):
        raise ValueError(f"{name} is a {type(given).__name__}; give its objects(region), or an array of numbers")
    if labels.shape != shape:
        raise ValueError(f"{name} has shape {labels.shape}, but the image has {shape}; give objects of the same image")
    if numbers is not None:
        return Numbered(labels, numbers)
    values = np.asarray(np.unique(labels), float)
    if not (is_number := (values >= 0) & (values < 2**32) & (values == np.rint(values))).all():
        raise ValueError(f"{name} holds {values[~is_number][0]:g}; give each object a whole number, and the rest 0")
    if values[values > 0].tolist() in ([1], [255]):
        labels, count = label(np.asarray(labels), np.ones((3,) * len(shape)))
        values = np.arange(count + 1)
    return Numbered(labels, values[values > 0].astype(np.int64))


class Parents:
    """An object's parent holds most of it. One that straddles a border goes to either side in the draws.

    Attributes
    ----------
    likeliest : ndarray
        For each part, the place of its object's parent from 1 up, or 0 for none.
    """

    def __init__(self, source: ObjectDraws, parents: Numbered) -> None:
        self.numbers, self._source, blocks = parents.numbers, source, source.blocks
        items = [(task, parents.labels[blocks.grid.box(at)]) for at, (task, _) in source.division.blocks.items()]
        found = blocks.map(partial(_overlaps, blocks), items)
        keys, shared = [], []
        for (_, parts), (basins, numbers, amounts) in zip(source.division.blocks.values(), found, strict=True):
            keys.append(
                source.leaders[parts[basins]].astype(np.int64) << 32 | np.searchsorted(self.numbers, numbers, "right")
            )
            shared.append(amounts)
        pairs, which = np.unique(np.concatenate(keys), return_inverse=True)
        amounts, count = sum_by(which, np.concatenate(shared), len(pairs)), len(source.leaders)
        best = best_by(pairs >> 32, amounts, count)
        rest = np.where(np.isin(np.arange(len(pairs)), best), 0, amounts)
        ranked = np.array([best, best_by(pairs >> 32, rest, count)])[:, source.leaders]
        self.likeliest, self._next = np.append(pairs & (2**32 - 1), 0)[ranked]
        most, less = np.append(amounts, 1)[ranked[0]], np.append(rest, 0)[ranked[1]]
        self._leads = (most - less) / (most + less).clip(1e-9)

    def drawn(self) -> np.ndarray:
        """(draws, parts)"""
        shape = len(self._source.blocks), len(self._leads)
        noise = self._source.generator().spawn(1)[0].standard_normal(shape, np.float32)
        return np.where((_PARENT_DOUBT * noise > self._leads) & (self._leads < 1), self._next, self.likeliest)

    def total(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(draws, parents) sums of (draws, parts) values."""
        width = 1 + len(self.numbers)
        slots = places + width * np.arange(len(values))[:, None]
        return sum_by(slots.ravel(), values.ravel(), width * len(values)).reshape(-1, width)[:, 1:]


def _overlaps(blocks: Blocks, item: tuple[BlockTask, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a basin and a parent's number, and the probability that they share."""
    task, parents = item
    numbers = task.basins(blocks).numbers
    where = np.nonzero(numbers)
    keys, pairs = np.unique(
        (numbers[where] - np.int64(1)) << 32 | np.asarray(parents)[where].astype(np.int64), return_inverse=True
    )
    weights = blocks.probability(task.label, blocks.grid.box(task.position))[where]
    return keys >> 32, keys & (2**32 - 1), sum_by(pairs, weights, len(keys))
