"""Which pixels to ask about. Every pixel has a known chance, and it is highest where a result is likeliest to err."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from stochseg.measure.blocks import BlockGrid, Box, corner_of, shape_of

_UNIFORM = 0.3  # the share of points that fall anywhere, whatever the result says
_BLURS = (1.0, 4.0)  # in shortest pixel sides: errors lie mostly at an outline, and else near one
_BLUR_WEIGHTS = (1.0, 0.05)
_ODD = 0.15  # the weight of a pixel that looks unlike the rest of its region, against one on an outline
_CANDIDATES = 40  # that are kept of each result for each point, so that results are read one at a time
_WHOLE = 2**23  # pixels up to which a result is read whole; of a larger one, blocks are read that hold about as many
_BLOCK = {2: 256, 3: 48}


class Candidates(NamedTuple):
    points: np.ndarray  # (n, ndim)
    probability: np.ndarray  # (n, regions)
    risk: np.ndarray  # of an error there, on no fixed scale
    depth: np.ndarray  # rises from deep within the first region to deep within the last
    pixels: np.ndarray  # how many each stands for

    def take(self, which: np.ndarray) -> "Candidates":
        return Candidates(*(each[which] for each in self))

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def candidates_of(result: Any, points: int, rng: np.random.Generator) -> Candidates:
    blocks = list(_blocks(result.scene.lattice.shape, rng))
    parts = []
    for box, repeats in blocks:
        found = _in_block(result, box)
        chosen, chances = systematic_sample(relative_chances(found), _CANDIDATES * points // len(blocks) + 1, rng)
        found = found.take(chosen)
        where = np.transpose(np.unravel_index(found.points, shape_of(box)))
        parts.append(found._replace(points=where + corner_of(box), pixels=repeats / chances))
    return Candidates.joined(parts)


def relative_chances(candidates: Candidates) -> np.ndarray:
    aimed = candidates.pixels * candidates.risk
    return (1 - _UNIFORM) * aimed / (aimed.sum() or 1) + _UNIFORM * candidates.pixels / (candidates.pixels.sum() or 1)


def systematic_sample(sizes: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The places of `count` entries, evenly spread along the list, and their chances, which follow their sizes."""
    if count >= len(sizes):
        return np.arange(len(sizes)), np.ones(len(sizes))
    chances = sizes * (count / sizes.sum(dtype=float))
    while chances.max() > 1 + 1e-9:  # no entry can be taken twice, so the others get what it has to spare
        is_sure = chances >= 1
        chances = np.where(is_sure, 1, sizes * ((count - is_sure.sum()) / sizes[~is_sure].sum(dtype=float)))
    chosen = np.searchsorted(np.cumsum(chances, dtype=float), rng.random() + np.arange(count)).clip(max=len(sizes) - 1)
    return chosen, chances[chosen].astype(float)


def probability_in(result: Any, box: Box) -> Any:
    """(regions, *spatial). One segmentation is sure of its labels."""
    if hasattr(result, "probability"):
        return result.probability[:, *box]
    return np.stack([result.labels[box] == region for region in result.ids])


def _blocks(shape: tuple[int, ...], rng: np.random.Generator) -> Iterator[tuple[Box, float]]:
    """Parts of an image, each with the number of parts that it stands for."""
    grid = BlockGrid(shape, max(shape) if math.prod(shape) <= _WHOLE else _BLOCK[len(shape)])
    total = math.prod(grid.counts)
    count = min(total, max(_WHOLE // math.prod(shape_of(grid.box((0,) * len(shape)))), 1))
    for number in ((rng.random() + np.arange(count)) * (total / count)).astype(int):
        yield grid.box(tuple(map(int, np.unravel_index(number, grid.counts)))), total / count


def _in_block(result: Any, box: Box) -> Candidates:
    """All of its pixels inside the mask, by their flat indices."""
    from scipy.ndimage import gaussian_filter

    scene, probability = result.scene, np.asarray(probability_in(result, box), np.float32)
    inside = np.flatnonzero(probability.sum(0) > 0.5)
    steps = min(scene.lattice.spacing) / np.array(scene.lattice.spacing)

    def blurred(values: np.ndarray, width: float) -> np.ndarray:
        return gaussian_filter(values, (0, *width * steps)).reshape(len(values), -1)[:, inside]

    risk, depth = np.zeros((2, len(inside)), np.float32)
    for width, weight in zip(_BLURS, _BLUR_WEIGHTS, strict=True):
        near = blurred(probability, width)
        near /= near.sum(0)
        risk += weight * np.sqrt(2 * (1 - (near**2).sum(0)).clip(0))
        depth += weight * (np.arange(len(near), dtype=np.float32) @ near)
    own = probability.reshape(len(probability), -1)[:, inside]
    if scene.gray is not None and len(inside):
        gray = np.nan_to_num(np.asarray(scene.gray[box], np.float32))
        risk += _ODD * _oddness(blurred(gray[None], _BLURS[0])[0], own)
    return Candidates(inside, own.T, risk, depth, np.ones(len(inside), np.float32))


def _oddness(gray: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """From 0 to 1: how far each pixel's brightness lies from its region's, against the spread between the regions'."""
    sizes = probability.sum(1)
    means = probability @ gray / sizes.clip(1e-9)
    contrast = np.ptp(means[sizes > 0]) or 4 * gray.std() or 1
    return (2 * abs(gray - means @ probability) / contrast).clip(max=1) ** 2
