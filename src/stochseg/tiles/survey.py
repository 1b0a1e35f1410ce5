"""Which blocks of the image the model is fitted on."""

import math
from collections import Counter
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import Folder
from stochseg.tiles.grid import SAMPLE_PIXELS, Box, Index, dimensions, within

_BLOCK_SIDE = {2: 160, 3: 40}  # wide against blur and correlated noise, yet dozens of them fit in the sample
_FULL = 0.25  # of the fullest block, that one must have inside the mask
_BIN = 3  # the side of the boxes whose medians show a small object, and no hot pixel
_STRIKING = 0.25  # the share of the sample that is added where a region is scarce
_MARKED = 3  # blocks that join the sample for each id among the seeds


class Candidate(NamedTuple):
    box: Box
    pixels: int  # that have data
    contrast: np.ndarray  # the range of its values in each channel, without noise
    marks: Counter[int]  # seeds of each id


class Survey:
    def __init__(self, folder: Folder, crew: Crew) -> None:
        self._shape = folder.grid.shape
        found = crew.map("surveying", partial(_survey, folder), folder.grid.tiles)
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
        room = max(math.prod(each.stop - each.start for each in block.box) for block in blocks)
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


def _survey(folder: Folder, tile: Index) -> tuple[list[Candidate], list[int]]:
    grid = folder.grid
    block, found = folder.read(box := grid.box(tile)), []
    side = math.ceil(grid.side / max(round(grid.side / _BLOCK_SIDE[dimensions(grid.shape)]), 1))
    known = block.inside & np.isfinite(block.pixels).all(-1)
    cuts = ([slice(i, min(i + side, each.stop)) for i in range(each.start, each.stop, side)] for each in box)
    for part in product(*cuts):
        at = within(part, box)
        marks = Counter[int]() if block.seeds is None else _tally(block.seeds[at][block.inside[at]])
        found.append(Candidate(part, int(known[at].sum()), _contrast(block.pixels[at], known[at]), marks))
    return found, [] if block.corrections is None else list(_tally(block.corrections[block.inside]))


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
