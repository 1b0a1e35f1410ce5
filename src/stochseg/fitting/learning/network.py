"""Small neural networks from a pixel's features to its regions' log odds. Several are trained side by side."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

HIDDEN = (32, 16)
_CLIP = 3.0  # standard deviations beyond which a feature says no more
_RATE = 0.02  # Adam's first step; it falls to 0
_WARM_UP = 10  # steps
_MEMORIES = 0.9, 0.99  # Adam's, of the gradient and of its square
_CHUNK = 1024  # pixels at a time, which keeps the layers in the processor's cache


@dataclass(frozen=True, eq=False)
class Networks:
    """An ensemble of perceptrons with rectified hidden layers. Each member has been kept from one fold of the marks."""

    mean: np.ndarray  # (features,), as is
    spread: np.ndarray
    layers: tuple[np.ndarray, ...]  # (members, outputs, inputs + 1), whose last column is the bias

    def __post_init__(self) -> None:
        arrays = (self.mean, self.spread, *self.layers)
        if not (
            self.layers
            and all(each.dtype == np.float32 and each.size and (abs(each) < 1e6).all() for each in arrays)
            and all(layer.ndim == 3 and len(layer) == len(self.layers[0]) for layer in self.layers)
            and self.mean.shape == self.spread.shape == (self.layers[0].shape[2] - 1,)
            and all(one.shape[1] + 1 == other.shape[2] for one, other in pairwise(self.layers))
            and self.spread.min() > 1e-9
        ):
            raise ValueError("the layers of its networks do not fit together")

    @property
    def regions(self) -> int:
        return self.layers[-1].shape[1]

    def log_odds(self, features: list[np.ndarray], members: np.ndarray | None = None) -> np.ndarray:
        """(regions, pixels) from stacks of (features, pixels): the members' mean, or the one named for each pixel."""
        layers = list(self.layers)
        if members is not None and members.min() == members.max():
            layers, members = [layer[members[:1]] for layer in layers], None
        # Standardising is folded into the first layer, and each bias meets a row of ones.
        first = layers[0][..., :-1] / self.spread
        layers[0] = np.dstack([first, layers[0][..., -1] - first @ self.mean])
        low, high = ((self.mean + sign * _CLIP * self.spread)[:, None].repeat(_CHUNK, 1) for sign in (-1, 1))
        zeros = [np.zeros((len(layer), layer.shape[1] + 1, _CHUNK), np.float32) for layer in layers[:-1]]
        result = np.empty((self.regions, features[0].shape[1]), np.float32)
        inputs, hidden = np.ones((len(low) + 1, _CHUNK), np.float32), [each + 1 for each in zeros]
        for start in range(0, result.shape[1], _CHUNK):
            at, count = slice(start, start + _CHUNK), min(_CHUNK, result.shape[1] - start)
            np.concatenate([each[:, at] for each in features], out=inputs[:-1, :count])
            np.minimum(np.maximum(inputs[:-1], low, out=inputs[:-1]), high, out=inputs[:-1])
            signal = inputs
            for layer, out, zero in zip(layers, hidden, zeros, strict=False):
                np.matmul(layer, signal, out=out[:, :-1])
                signal = np.maximum(out, zero, out=out)
            result[:, at] = of_members((layers[-1] @ signal)[..., :count], None if members is None else members[at])
        return result

    def shifted(self, offsets: np.ndarray) -> Self:
        """With these added to the regions' log odds."""
        last = self.layers[-1].copy()
        last[..., -1] += offsets
        return replace(self, layers=(*self.layers[:-1], last))


def of_members(outputs: np.ndarray, members: np.ndarray | None) -> np.ndarray:
    """The mean over the first axis, or for each pixel the entry that `members` names."""
    return outputs.mean(0) if members is None else np.take_along_axis(outputs, members[None, None], 0)[0]


def softmax(log_odds: np.ndarray, axis: int = 0) -> np.ndarray:
    odds = np.exp((log_odds - log_odds.max(axis, keepdims=True)).clip(-30))
    return odds / odds.sum(axis, keepdims=True)


class Rows(NamedTuple):
    """Marked pixels to learn from."""

    features: np.ndarray  # (rows, features)
    regions: np.ndarray  # from 0 up
    weights: np.ndarray  # which sum to 1
    folds: np.ndarray  # the member that must not see each row, or -1


class Schedule(NamedTuple):
    """How long to train, and how to keep the networks from learning the marks by heart."""

    steps: int
    batch: int
    decay: float  # of the weights, per unit of the learning rate
    noise: np.ndarray  # added to each standardised feature
    gain: np.ndarray  # the standard deviation of the change in each feature under another contrast, as a share
    offset: np.ndarray  # and under another brightness


def trained(rows: Rows, regions: int, members: int, schedule: Schedule, rng: np.random.Generator) -> Networks:
    """By Adam, on the cross-entropy."""
    shares, batch = rows.weights.astype(np.float32), schedule.batch
    mean = shares @ rows.features
    spread = np.sqrt(shares @ (rows.features - mean) ** 2) + np.float32(1e-4)
    shapes = [(members, outputs, inputs + 1) for inputs, outputs in pairwise([len(mean), *HIDDEN, regions])]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    weights, gradient, momentum, power = np.zeros((4, ends[-1]), np.float32)
    layers, slopes = (list(map(np.reshape, np.split(flat, ends[:-1]), shapes)) for flat in (weights, gradient))
    for layer in layers:
        layer[..., :-1] = rng.standard_normal(layer[..., :-1].shape) / math.sqrt(layer.shape[2] - 1)
    scaled, wanted = rows.features / spread, np.eye(regions, dtype=np.float32)
    noise = rng.standard_normal((8 * batch, len(mean)), np.float32) * schedule.noise.astype(np.float32)
    exposures = rng.standard_normal((2, len(noise), 1), np.float32)
    gains = (1 + schedule.gain * exposures[0]).astype(np.float32)
    offsets = (schedule.offset * exposures[1] - mean).astype(np.float32) / spread
    is_seen = (rows.folds != np.arange(members)[:, None, None]).astype(np.float32)
    inputs = np.ones((batch, len(mean) + 1), np.float32)
    signals = [inputs.T, *(np.ones((members, width + 1, batch), np.float32) for width in HIDDEN)]
    for step, picked in enumerate(rng.choice(len(shares), (schedule.steps, batch), p=rows.weights), 1):
        at = slice(start := rng.integers(len(noise) - batch), start + batch)
        np.add((scaled[picked] * gains[at] + offsets[at]).clip(-_CLIP, _CLIP), noise[at], out=inputs[:, :-1])
        for layer, signal, out in zip(layers, signals, signals[1:], strict=False):
            np.matmul(layer, signal, out=out[:, :-1])
            np.maximum(out, 0, out=out)
        error = (softmax(layers[-1] @ signals[-1], 1) - wanted[:, rows.regions[picked]]) * is_seen[..., picked]
        for depth in reversed(range(len(layers))):
            np.matmul(error, signals[depth].swapaxes(-1, -2), out=slopes[depth])
            if depth:
                error = layers[depth][..., :-1].swapaxes(1, 2) @ error
                error *= signals[depth][:, :-1] > 0
        rate = _RATE * min(1, step / _WARM_UP) * (1 - (step - 1) / schedule.steps)
        momentum += (1 - _MEMORIES[0]) * (gradient - momentum)
        power += (1 - _MEMORIES[1]) * (gradient * gradient - power)
        stride = rate * math.sqrt(1 - _MEMORIES[1] ** step) / (1 - _MEMORIES[0] ** step)
        weights *= 1 - rate * schedule.decay
        weights -= stride * momentum / (np.sqrt(power) + 1e-6)
    return Networks(mean, spread, tuple(layers))
