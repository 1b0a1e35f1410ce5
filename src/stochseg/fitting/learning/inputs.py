"""What the networks are told of each pixel: filters of the image, its position, and an earlier round's answer."""

import numpy as np

from stochseg.fitting.learning.blocks import Block, Frame
from stochseg.fitting.learning.filters import Responses, blurred, enlarge, filter_responses, strides
from stochseg.fitting.learning.network import softmax

_GUIDE_WIDTH = 3.0  # pixels over which a map is fitted to the brightness
_GUIDE_FLOOR = 0.05  # a local variance, as a share of the image's, below which the brightness says nothing
_SLIGHT_BLUR = 0.7  # pixels
_LEAST_SHARE = 1e-5


def appearance(block: Block, frame: Frame) -> list[Responses]:
    """Where position counts, so does direction."""
    filtered = filter_responses(block.values, block.sides, oriented=frame == "image")
    if frame == "none":
        return [filtered]
    shape, lengths = block.values.shape[1:], np.array([part.stop - part.start for part in block.frame])
    places = [
        (place + 0.5 - part.start) / length - 0.5
        for place, part, length in zip(np.indices(shape, np.float32), block.frame, lengths.tolist(), strict=True)
    ]
    if frame == "image":
        return [filtered, _named(places, "position")]
    # An object may lie any way round in its box.
    radius, size = np.sqrt(sum(place * place for place in places)), np.full(shape, np.log(lengths * block.sides).mean())
    return [filtered, _named([radius, abs(np.array(places)).max(0), size], "position")]


def with_context(inputs: list[Responses], log_odds: np.ndarray | None, block: Block, frame: Frame) -> list[Responses]:
    """With filters of the last round's probabilities, if there was one, which show shapes and neighbours."""
    if log_odds is None:
        return inputs
    sides = tuple((strides(2, block.sides) * block.sides).tolist())
    coarse, levels, _ = filter_responses(softmax(log_odds)[1:], sides, oriented=frame == "image", textured=False)
    values = np.empty((len(coarse), *inputs[0].values.shape[1:]), np.float32)
    enlarge(coarse, values)
    return [*inputs, Responses(values, levels, ("context",) * len(levels))]


def halved(array: np.ndarray, block: Block) -> np.ndarray:
    """Every second pixel of (..., *spatial), along the axes whose pixels are short."""
    return array[..., *(slice(None, None, step) for step in strides(2, block.sides))]


def rough(inputs: list[Responses], block: Block) -> list[Responses]:
    """For a round that only gives the next its context."""
    return [each._replace(values=halved(each.values, block)) for each in inputs]


def flat(inputs: list[Responses]) -> list[np.ndarray]:
    return [each.values.reshape(len(each.values), -1) for each in inputs]


def smoothed(log_odds: np.ndarray, block: Block, follows_edges: bool) -> np.ndarray:
    """By a slight blur, or by the guided filter of He, Sun and Tang, which draws outlines to the image's edges."""
    sides = np.array(block.sides)
    if not follows_edges:
        return blurred(log_odds, _SLIGHT_BLUR / sides)
    guide, shares = blurred(block.values.mean(0, keepdims=True), _SLIGHT_BLUR / sides), softmax(log_odds)[1:]
    # The filter's coefficients vary slowly, so every second pixel suffices for them.
    light, own, widths = halved(guide, block), halved(shares, block), _GUIDE_WIDTH / (sides * strides(2, block.sides))
    mean, square, share, product = (blurred(each, widths) for each in (light, light * light, own, light * own))
    slope = (product - mean * share) / (abs(square - mean * mean) + _GUIDE_FLOOR)
    line = np.empty((2 * len(shares), *shares.shape[1:]), np.float32)
    enlarge(blurred(np.concatenate([slope, share - slope * mean]), widths), line)
    fitted = line[: len(shares)] * guide + line[len(shares) :]
    return np.log(np.concatenate([1 - fitted.sum(0, keepdims=True), fitted]).clip(_LEAST_SHARE))


def _named(planes: list[np.ndarray], kind: str) -> Responses:
    return Responses(np.array(planes, np.float32), (0,) * len(planes), (kind,) * len(planes))
