"""What the networks are told of each pixel: filters of the image, its position, and an earlier round's answer."""

import math
from itertools import product

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.fitting.learning.blocks import Block, Frame
from stochseg.fitting.learning.filters import Responses, blurred, enlarged, filter_responses, strides
from stochseg.fitting.learning.network import Networks, softmax

_GUIDE_WIDTH = 3.0  # pixels over which a map is fitted to the brightness
_GUIDE_FLOOR = 0.05  # a local variance, as a share of the image's, below which the brightness says nothing
_SLIGHT_BLUR = 0.7  # pixels
_LEAST_SHARE = 1e-5
_SLAB = 2**14  # pixels whose features are enlarged at a time


def appearance(block: Block, frame: Frame) -> list[Responses]:
    """Where position counts, so does direction."""
    filtered = filter_responses(block.values, block.sides, oriented=frame == "image")
    if frame == "none":
        return filtered
    shape, lengths = block.values.shape[1:], np.array([part.stop - part.start for part in block.frame])
    places = [
        (place + 0.5 - part.start) / length - 0.5
        for place, part, length in zip(np.indices(shape, np.float32), block.frame, lengths.tolist(), strict=True)
    ]
    if frame == "image":
        return [*filtered, _named(places, "position")]
    # An object may lie any way round in its box.
    radius, size = np.sqrt(sum(place * place for place in places)), np.full(shape, np.log(lengths * block.sides).mean())
    return [*filtered, _named([radius, abs(np.array(places)).max(0), size], "position")]


def with_context(inputs: list[Responses], log_odds: np.ndarray | None, block: Block, frame: Frame) -> list[Responses]:
    """With filters of the last round's probabilities, if there was one, which show shapes and neighbours."""
    if log_odds is None:
        return inputs
    sides = tuple((strides(2, block.sides) * block.sides).tolist())
    filtered = filter_responses(softmax(log_odds)[1:], sides, first=1, oriented=frame == "image", textured=False)
    return inputs + [
        Responses(enlarged(values, log_odds.shape[1:]), levels, ("context",) * len(levels))
        for values, levels, _ in filtered
    ]


def at_pixels(inputs: list[Responses], block: Block, places: np.ndarray) -> np.ndarray:
    """The (features, pixels) values at some flat places."""
    shape, parts = block.values.shape[1:], []
    for values, *_ in inputs:
        neighbours = [
            [at] if own == length else [at // 2, np.minimum((at + 1) // 2, own - 1)]
            for at, own, length in zip(np.unravel_index(places, shape), values.shape[1:], shape, strict=True)
        ]
        parts.append(np.mean([values[:, *corner] for corner in product(*neighbours)], 0))
    return np.concatenate(parts)


def mapped(
    networks: Networks,
    inputs: list[Responses],
    block: Block,
    is_rough: bool,
    members: np.ndarray | None = None,
    workers: Workers = ALONE,
) -> np.ndarray:
    """The (regions, *spatial) log odds. A round that only gives the next its context needs every second pixel."""
    arrays, shape = [each.values for each in inputs], block.values.shape[1:]
    members = None if members is None else members.reshape(shape)
    if is_rough:
        arrays = [halved(each, block) if each.shape[1:] == shape else each for each in arrays]
        members, shape = None if members is None else halved(members, block), arrays[0].shape[1:]
    result, thickness = np.empty((networks.regions, *shape), np.float32), 2 * max(_SLAB // math.prod(shape[1:]) // 2, 1)

    def fill(starts: np.ndarray) -> None:
        for start in starts:
            rows = slice(start, start + thickness)
            out, parts = result[:, rows], []
            for each in arrays:
                part = each[:, rows] if each.shape[1] == shape[0] else each[:, start // 2 : rows.stop // 2 + 1]
                length = out.shape[1] + (each.shape[1] != shape[0] and part.shape[1] > (out.shape[1] + 1) // 2)
                parts.append(enlarged(part, (length, *shape[1:]))[:, : out.shape[1]].reshape(len(each), -1))
            out[:] = networks.log_odds(parts, None if members is None else members[rows].ravel()).reshape(out.shape)

    workers.share(fill, np.array_split(np.arange(0, shape[0], thickness), workers.threads_per_task))
    return result


def halved(array: np.ndarray, block: Block) -> np.ndarray:
    """Every second pixel of (..., *spatial), along the axes whose pixels are short."""
    every = [slice(None, None, step) for step in strides(2, block.sides)]
    return array[(slice(None),) * (array.ndim - len(every)) + tuple(every)]


def smoothed(log_odds: np.ndarray, block: Block, follows_edges: bool) -> np.ndarray:
    """By a slight blur, or by the guided filter of He, Sun and Tang, which draws outlines to the image's edges."""
    sides = np.array(block.sides)
    if not follows_edges:
        return blurred(log_odds, _SLIGHT_BLUR / sides)
    guide, shares = blurred(block.values.mean(0, keepdims=True), _SLIGHT_BLUR / sides), softmax(log_odds)[1:]
    # The filter's coefficients vary slowly, so every second pixel suffices for them.
    light, own, widths = halved(guide, block), halved(shares, block), _GUIDE_WIDTH / (sides * strides(2, block.sides))
    mean, square, share, mixed = (blurred(each, widths) for each in (light, light * light, own, light * own))
    slope = (mixed - mean * share) / (abs(square - mean * mean) + _GUIDE_FLOOR)
    line = enlarged(blurred(np.concatenate([slope, share - slope * mean]), widths), shares.shape[1:])
    fitted = line[: len(shares)] * guide + line[len(shares) :]
    return np.log(np.concatenate([1 - fitted.sum(0, keepdims=True), fitted]).clip(_LEAST_SHARE))


def _named(planes: list[np.ndarray], kind: str) -> Responses:
    return Responses(np.array(planes, np.float32), (0,) * len(planes), (kind,) * len(planes))
