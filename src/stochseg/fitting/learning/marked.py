"""The blocks of the taught images that hold marks, each mark with its weight and its fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stochseg.fitting.learning.blocks import Block, Box, ClassifiedPart

FOLDS = 5
FEWEST_IMAGES = 3  # with fewer, parts of images are held out in place of whole ones
_MOST_PIXELS = 2**23  # of all blocks together
_MOST_MARKS = 100_000
_NEIGHBOURHOOD = 25  # pixels across which marks say much the same, and so share one weight
_WHOLE = 0.9  # the marked share of an image or slice that counts as outlined
_CELLS = 6  # along the marks' extent, of the parts that are held out


class MarkedImage(NamedTuple):
    view: ClassifiedPart
    labels: np.ndarray  # (readers, *spatial), from 1 up; 0 is unmarked

    def outlined(self) -> np.ndarray:
        """For each reader, the images, or the slices along any axis, that are marked nearly all over."""
        wanted = self.view.wanted
        usable, result = self.view.usable[wanted], np.zeros(self.labels.shape, bool)
        for labels, out in zip(self.labels, result, strict=True):
            for axes in [(0, 1)] if usable.ndim == 2 else [(0, 1), (0, 2), (1, 2)]:
                marked, all_ = (each.sum(axes, keepdims=True) for each in (usable & (labels[wanted] > 0), usable))
                out[wanted] |= marked > _WHOLE * all_
        return result


@dataclass(eq=False)
class MarkedBlock:
    image: int
    block: Block
    core: Box  # in the image
    labels: np.ndarray  # (readers, *spatial) of the block, 0 in its margin
    usable: np.ndarray  # the flat places in its core that have data
    outlined: np.ndarray  # (readers, *spatial): whether a mark is part of a whole outline
    folds: np.ndarray  # of each pixel, flat


class Marks(NamedTuple):
    """A sample of the marked pixels, in the order of their blocks."""

    blocks: np.ndarray
    places: np.ndarray  # flat, in the block
    regions: np.ndarray  # from 0 up
    weights: np.ndarray  # about the number of independent observations that each stands for
    folds: np.ndarray
    outlined: np.ndarray
    readers: np.ndarray


class MarkedSet:
    """All that there is to learn from."""

    def __init__(self, images: Sequence[MarkedImage], regions: int, rng: np.random.Generator) -> None:
        self.images, self.regions = images, regions
        self.blocks, self.by_image = _marked_blocks(images, regions, rng)
        marks = _sampled_marks(self.blocks, regions, rng)
        self.image_numbers = np.array([each.image for each in self.blocks])[marks.blocks]
        self.is_boxed = all(each.view.is_boxed for each in images)
        if self.is_boxed:  # each object counts alike, whatever its size
            marks.weights[:] /= np.bincount(self.image_numbers, marks.weights)[self.image_numbers]
        self.marks = marks
        self.totals = np.bincount(marks.regions, marks.weights, regions)
        self.is_outlined = len(np.unique(marks.regions[marks.outlined])) == regions

    def at_marks(self, number: int, values: np.ndarray) -> np.ndarray:
        """From (..., pixels) values of one block."""
        return values[..., self.marks.places[self.marks.blocks == number]]

    def labels_at_marks(self, image: int, labels: np.ndarray) -> np.ndarray:
        """The regions, from 0 up, that some labels of an image give its marks."""
        labels, found = labels.reshape(self.images[image].labels.shape[1:]), []
        for number, each in enumerate(self.blocks):
            if each.image == image:
                own = np.ones(each.labels.shape[1:], np.intp)
                own[each.block.core] = labels[each.core]
                found.append(self.at_marks(number, own.ravel()))
        return np.concatenate(found).clip(1) - 1


def _marked_blocks(
    images: Sequence[MarkedImage], regions: int, rng: np.random.Generator
) -> tuple[list[MarkedBlock], bool]:
    """Whole images are held out if there are enough, and each region has marks in several."""
    found = [
        (number, core, np.bincount((labels[:, *core] * view.usable[core]).ravel(), minlength=1 + regions)[1:] > 0)
        for number, (view, labels) in enumerate(images)
        for core in view.cores()
    ]
    if not np.any([present for *_, present in found], 0).all():
        raise ValueError("a region is marked only where the mask or the box leaves the image out; mark it inside too")
    found = _within_budget([each for each in found if each[2].any()], rng)
    numbers = sorted({number for number, *_ in found})
    shown = np.zeros((FOLDS, regions), bool)
    for number, _, present in found:
        shown[numbers.index(number) % FOLDS] |= present
    by_image = len(numbers) >= FEWEST_IMAGES and shown.sum(0).min() > 1
    outlines = {number: images[number].outlined() for number in numbers}
    blocks: list[MarkedBlock] = []
    for number, core, _ in found:
        view, labels = images[number]
        block = view.block(core)
        own = np.zeros((len(labels), *block.values.shape[1:]), np.uint8)
        usable, outlined = np.zeros(own.shape[1:], bool), np.zeros(own.shape, bool)
        usable[block.core] = view.usable[core]
        own[:, *block.core], outlined[:, *block.core] = labels[:, *core] * view.usable[core], outlines[number][:, *core]
        first = numbers.index(number) if by_image else len(blocks)
        folds = first + (np.zeros(usable.size, np.intp) if by_image else _cells(own.max(0) > 0))
        folds = (folds % FOLDS).astype(np.int8)
        blocks.append(MarkedBlock(number, block, core, own, np.flatnonzero(usable), outlined & (own > 0), folds))
    return blocks, bool(by_image)


def _sampled_marks(blocks: list[MarkedBlock], regions: int, rng: np.random.Generator) -> Marks:
    """Each block and region has an equal quota, and those that are drawn weigh for the rest."""
    parts, quota = [], max(_MOST_MARKS // (len(blocks) * regions), 100)
    for number, each in enumerate(blocks):
        for region in range(regions):
            if not len(where := np.flatnonzero(each.labels == 1 + region)):
                continue
            drawn = rng.choice(where, quota, replace=False) if len(where) > quota else where
            (readers, places), outlined = np.divmod(drawn, len(each.folds)), each.outlined.ravel()[drawn]
            crowds = np.full(len(drawn), float(_NEIGHBOURHOOD**2 * len(each.labels)))
            if not outlined.all():
                crowds[~outlined] = _crowding(each, where, drawn[~outlined])
            same = np.ones(len(drawn), int)
            weights = len(where) / len(drawn) / crowds
            parts.append((number * same, places, region * same, weights, each.folds[places], outlined, readers))
    return Marks(*map(np.concatenate, zip(*parts, strict=True)))


def _crowding(each: MarkedBlock, marks: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """How many of the `marks` lie around each of the `asked`."""
    from scipy.spatial import KDTree

    step = len(marks) // 2000 + 1
    points, centres = (
        np.transpose(np.unravel_index(at, each.labels.shape)[1:]) * each.block.sides for at in (marks[::step], asked)
    )
    return (step * KDTree(points).query_ball_point(centres, _NEIGHBOURHOOD / 2, return_length=True)).clip(1)


def _within_budget(
    found: list[tuple[int, Box, np.ndarray]], rng: np.random.Generator
) -> list[tuple[int, Box, np.ndarray]]:
    """Blocks at random, beginning with a few for each region."""
    order = rng.permutation(len(found))
    present = np.array([found[number][2] for number in order])
    is_needed = (present & (present.cumsum(0) <= FEWEST_IMAGES)).any(1)
    sizes = np.array([np.prod([part.stop - part.start for part in found[number][1]]) for number in order])
    is_kept = is_needed | (sizes[is_needed].sum() + (sizes * ~is_needed).cumsum() <= _MOST_PIXELS)
    return [found[number] for number in np.sort(order[is_kept])]


def _cells(marked: np.ndarray) -> np.ndarray:
    """A flat number for each pixel, which differs between neighbouring cells of a grid over the marks."""
    numbers = np.zeros(marked.shape, np.intp)
    for axis, at in enumerate(np.nonzero(marked)):
        places: np.ndarray = np.indices(marked.shape, sparse=True)[axis]
        numbers += (places - at.min()) * _CELLS // (np.ptp(at) + 1) * (1, 2, 1)[axis]
    return numbers.ravel()
