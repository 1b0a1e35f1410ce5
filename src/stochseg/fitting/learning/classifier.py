"""What marks have taught: networks that give each pixel's costs, and how far to trust them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import ALONE, Workers
from stochseg.features.standardise import Scale
from stochseg.fitting.learning.blocks import Block, Box, ClassifiedPart, Frame, exposure, margin
from stochseg.fitting.learning.familiarity import Familiarity, signature
from stochseg.fitting.learning.filters import Responses
from stochseg.fitting.learning.inputs import appearance, mapped, smoothed, with_context
from stochseg.fitting.learning.network import Networks
from stochseg.fitting.learning.probe import TOKEN_LENGTH, probed, tokens
from stochseg.fitting.learning.validation import LevelError

LEARNED = "learned"  # the region model's name
PRETRAINED = "pretrained"  # the features' name
SMOOTHNESS = {2: 1.14, 3: 0.55}  # the least that holds regions together; the networks have learnt their shapes
_WEIGHT = 8.0  # of the log odds. The energy then keeps to them, and their errors enter the draws as doubt
_MOST_COST = 100.0
_MOST_ROUNDS = 5


class Prediction(NamedTuple):
    costs: np.ndarray  # (regions, *spatial), NaN where there are no data
    doubt: Doubt
    cautions: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """Rounds of networks. Each after the first also sees the map of the one before."""

    rounds: tuple[Networks, ...]
    ndim: int
    channels: int
    frame: Frame
    probes: np.ndarray | None  # of pretrained features
    follows_edges: bool
    offsets: tuple[float, ...]  # to the regions' log odds, which make each as large as it should be
    least_fill: float  # the share of a box that its object takes at least
    familiarity: Familiarity
    scatter: LevelError

    def __post_init__(self) -> None:
        if not (0 < len(self.rounds) <= _MOST_ROUNDS and self.ndim in (2, 3) and 0 < self.channels <= 256):
            raise ValueError(
                f"its classifier has {len(self.rounds)} rounds for {self.ndim}D and {self.channels} channels"
            )
        pixel = np.zeros((self.channels, *[1] * self.ndim), np.float32)
        block = Block(pixel, (1.0,) * self.ndim, *[(slice(0, 1),) * self.ndim] * 2)
        own, probes = appearance(block, self.frame), self.probes
        first = sum(len(each.values) for each in own) + (0 if probes is None else self.regions - 1)
        later = first + sum(len(each.values) for each in with_context([], pixel[[0] * self.regions], block, self.frame))
        if (
            [(len(each.mean), each.regions) for each in self.rounds]
            != [(later if number else first, self.regions) for number in range(len(self.rounds))]
            or len(self.familiarity.mean) != len(signature(own, block))
            or not (probes is None or (probes.shape[1:] == (self.regions - 1, TOKEN_LENGTH + 1) and len(probes)))
            or not 0 <= self.least_fill <= 1
            or not (len(self.offsets) == self.regions and (np.abs(self.offsets) < 1e3).all())
            or not (probes is None or (abs(probes) < 1e6).all())
        ):
            raise ValueError("its classifier does not fit its features")

    @property
    def regions(self) -> int:
        return self.rounds[0].regions

    scale_of = staticmethod(exposure)

    def margin(self, spacing: tuple[float, ...]) -> tuple[int, ...]:
        """The pixels along each axis that `predict` needs around a block."""
        return tuple(margin(spacing).tolist())

    def predict(
        self,
        pixels: np.ndarray,
        inside: np.ndarray,
        spacing: tuple[float, ...],
        scale: Scale | None = None,
        corner: tuple[int, ...] | None = None,
        shape: tuple[int, ...] | None = None,
        box: Box | None = None,
        workers: Workers = ALONE,
    ) -> Prediction:
        """For (*spatial, channels) pixels. A block needs the whole image's `scale_of` and `shape`, and its `corner`."""
        if self.frame == "box" and box is None:
            raise ValueError("the model was taught with a box around each object; give this image's box too")
        view = ClassifiedPart.of(pixels, inside, spacing, box if self.frame == "box" else None, scale, corner, shape)
        log_odds, signatures = np.zeros((self.regions, *view.usable.shape), np.float32), []
        log_odds[1:] = -_MOST_COST
        for core in view.cores():
            workers.check()
            if view.usable[core].any():
                inputs = appearance(block := view.block(core), self.frame)
                log_odds[:, *core] = self._log_odds(block, inputs, workers)[:, *block.core]
                signatures.append(signature(inputs, block))
        if self.least_fill and self.frame == "box":
            within = log_odds[:, *view.wanted]
            within[0] -= max(np.quantile(within[0] - within[1:].max(0), self.least_fill), 0)
        log_odds = log_odds.reshape(-1, *inside.shape)
        oddness = self.familiarity.oddness(np.mean(signatures, 0)) if signatures else 0.0
        doubt = self.scatter.doubt(log_odds, oddness)
        costs = np.minimum(_WEIGHT * (log_odds.max(0) - log_odds), _MOST_COST)
        costs[:, ~view.usable.reshape(inside.shape)] = np.nan
        return Prediction(costs, doubt, self.familiarity.cautions(oddness))

    def _log_odds(self, block: Block, inputs: list[Responses], workers: Workers) -> np.ndarray:
        if self.probes is not None:
            inputs = [*inputs, probed(self.probes, tokens(block), block)]
        log_odds = None
        for left, networks in zip(reversed(range(len(self.rounds))), self.rounds, strict=True):
            seen = with_context(inputs, log_odds, block, self.frame)
            log_odds = mapped(networks, seen, block, left > 0, workers=workers)
        assert log_odds is not None
        offsets = np.array(self.offsets, np.float32).reshape(-1, *[1] * self.ndim)
        return smoothed(log_odds, block, self.follows_edges) + offsets

    def __str__(self) -> str:
        sources = ["brightness, edges and texture"]
        sources += [f"position in the {self.frame}"] * (self.frame != "none")
        sources += ["pretrained features"] * (self.probes is not None)
        return f"Small neural networks have learned the regions from {', and from '.join(sources)}."
