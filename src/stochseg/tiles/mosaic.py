"""The sample that the model is fitted on: blocks from all over an image, laid in a row as one small image."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from stochseg.measure.blocks import Box, Position, shape_of, widened, within
from stochseg.tiles.folder import Crop, TileFolder
from stochseg.tiles.memory import SAMPLE_PIXELS, dimensions
from stochseg.tiles.stages import Stages

_BLOCK_SIDE = {2: 160, 3: 40}  # wide against blur and correlated noise, yet dozens of them fit in the sample
_FULL = 0.25  # of the fullest block, that one must have inside the mask
_BIN = 3  # the side of the boxes whose medians show a small object, and no hot pixel
_STRIKING = 0.25  # the share of the sample that is added where a region is scarce
_MARKED = 3  # blocks that join the sample for each id among the seeds
# Masked pixels between blocks, so that no seam passes for an edge, and no estimate of noise or blur spans one.
_GAP = 8


class _BlockSummary(NamedTuple):
    box: Box
    pixels: int  # that have data
    contrast: np.ndarray  # the range of its values in each channel, without noise
    marks: Counter[int]  # seeds of each id


class BlockChoice:
    """One pass over the image, after which blocks can be chosen from it."""

    def __init__(self, folder: TileFolder, stages: Stages) -> None:
        self._shape = folder.grid.shape
        found = stages.run("choosing a sample", partial(_summaries, folder), folder.grid.positions)
        self._blocks = [block for blocks, _ in found for block in blocks if block.pixels]
        self.corrected_ids = sorted({each for _, ids in found for each in ids})
        self.seeded_ids = sorted({each for block in self._blocks for each in block.marks})
        if not self._blocks:
            raise ValueError(
                "every pixel is NaN, inf or outside the mask, so there is no data; check the image and the mask"
            )

    @property
    def is_small(self) -> bool:
        return math.prod(self._shape) <= SAMPLE_PIXELS[dimensions(self._shape)]

    def boxes(self, *, striking: bool) -> list[Box]:
        """Blocks from all over the image and around its seeds, and with `striking` those of most contrast too."""
        if self.is_small:
            return [tuple(slice(0, n) for n in self._shape)]
        blocks, sizes = self._blocks, np.array([block.pixels for block in self._blocks])
        room = max(math.prod(shape_of(block.box)) for block in blocks)
        full = np.flatnonzero(sizes >= _FULL * sizes.max())
        count = max(SAMPLE_PIXELS[dimensions(self._shape)] // room, 1)
        # Even steps could keep pace with the image's width, so each block lies anywhere within its step.
        rng = np.random.default_rng(0)
        chosen = {int(rng.choice(part)) for part in np.array_split(full, min(count, len(full)))}
        for region in self.seeded_ids:
            marks = np.array([block.marks[region] for block in blocks])
            chosen |= {int(each) for each in np.argsort(-marks, kind="stable")[:_MARKED] if marks[each]}
        if striking:
            contrast = np.array([block.contrast for block in blocks])
            contrast = (contrast / contrast.mean(0).clip(1e-30)).max(1)
            chosen |= set(np.argsort(-contrast, kind="stable")[: math.ceil(_STRIKING * count)].tolist())
        return [blocks[number].box for number in sorted(chosen)]


class Mosaic:
    """The blocks go by rising brightness, so that uneven light varies slowly along the row, as it does in an image.

    Attributes
    ----------
    crop : Crop
        The row. Of the marks it has the seeds alone, since corrections teach nothing.
    places : list of two boxes
        Where each block lies in the image, and where in the row.
    """

    def __init__(self, folder: TileFolder, boxes: list[Box]) -> None:
        self._shape = folder.grid.shape
        crops = sorted(map(folder.read, boxes), key=_brightness)
        axis, shape = int(np.argmax(folder.grid.shape)), np.max([shape_of(box) for box in boxes], 0)
        self.places, end = [], -_GAP
        for crop in crops:
            place = [slice(0, n) for n in shape_of(crop.box)]
            place[axis] = slice(end + _GAP, end := end + _GAP + place[axis].stop)
            self.places.append((crop.box, tuple(place)))
        shape[axis] = end
        self._row = tuple(slice(0, n) for n in shape.tolist())
        names = crops[0].layers.keys() - {"corrections", "init"}
        layers = {name: self._laid([crop.layers[name] for crop in crops]) for name in names}
        pixels, inside = self._laid([crop.pixels for crop in crops]), self._laid([crop.inside for crop in crops])
        self.crop = Crop(self._row, pixels, inside, layers)

    def row(self, of_box: Callable[[Box], np.ndarray], margin: int = 0) -> np.ndarray:
        """The row of a (*spatial, ...) map of the image, which is worked out with a margin around each block."""
        parts = []
        for box, _ in self.places:
            outer = widened(box, margin, self._shape)
            parts.append(of_box(outer)[within(box, outer)].copy())
        return self._laid(parts)

    def _laid(self, parts: list[np.ndarray]) -> np.ndarray:
        row = np.zeros((*shape_of(self._row), *parts[0].shape[len(self._row) :]), parts[0].dtype)
        for (_, place), part in zip(self.places, parts, strict=True):
            row[place] = part
        return row


def _brightness(crop: Crop) -> float:
    values = crop.pixels[crop.inside & np.isfinite(crop.pixels).all(-1)]
    return float(values.sum(dtype=float) / max(len(values), 1))


def _summaries(folder: TileFolder, tile: Position) -> tuple[list[_BlockSummary], list[int]]:
    """Those of a tile's blocks, and the ids that its corrections name."""
    grid = folder.grid
    (box, pixels, inside, layers), found = folder.read(grid.box(tile)), []
    side = math.ceil(grid.side / max(round(grid.side / _BLOCK_SIDE[dimensions(grid.shape)]), 1))
    known = inside & np.isfinite(pixels).all(-1)
    cuts = ([slice(i, min(i + side, each.stop)) for i in range(each.start, each.stop, side)] for each in box)
    for part in product(*cuts):
        at = within(part, box)
        marks = _tally(layers["seeds"][at][inside[at]]) if "seeds" in layers else Counter[int]()
        found.append(_BlockSummary(part, int(known[at].sum()), _contrast(pixels[at], known[at]), marks))
    return found, list(_tally(layers["corrections"][inside])) if "corrections" in layers else []


def _tally(marks: np.ndarray) -> Counter[int]:
    ids, counts = np.unique(marks[marks > 0], return_counts=True)
    return Counter(dict(zip(ids.tolist(), counts.tolist(), strict=True)))


def _contrast(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    sides = [min(_BIN, n) for n in known.shape]
    values = np.where(known[..., None], pixels.astype(np.float32), np.nan)
    values = values[tuple(slice(n - n % side) for n, side in zip(known.shape, sides, strict=True))]
    split = values.reshape(
        *(each for n, side in zip(known.shape, sides, strict=True) for each in (n // side, side)), -1
    )
    bins = np.moveaxis(split, range(1, 2 * known.ndim, 2), range(-known.ndim, 0))
    ordered = np.sort(bins.reshape(-1, pixels.shape[-1], math.prod(sides)))
    medians = ordered[~np.isnan(ordered[:, 0, -1]), :, ordered.shape[-1] // 2]
    return np.ptp(medians, axis=0) if len(medians) else np.zeros(pixels.shape[-1])
