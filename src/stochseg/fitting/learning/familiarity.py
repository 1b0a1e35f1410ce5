"""Whether an image is like those that a classifier was taught on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stochseg.fitting.learning.blocks import Block
from stochseg.fitting.learning.filters import Responses
from stochseg.fitting.learning.inputs import at_pixels

UNFAMILIAR = (
    "This image is unlike those that the model was taught on, so its outline may be wrong, and its intervals have "
    "been widened. Check the magnification and the channels, or mark this image too and fit again."
)
_SAMPLE = 2000  # pixels behind a signature
_USUAL_SPREAD = 0.15  # of an entry between images of one kind; it counts as one more image
_USUAL = 3.0  # the distance, in such spreads, that images of one kind keep within


def signature(inputs: list[Responses], block: Block) -> np.ndarray:
    """The log strength of each filter, which tells scale, sharpness and noise; and the skew of the brightness."""
    places = np.arange(block.values[0].size).reshape(block.values.shape[1:])[block.core].ravel()
    values = at_pixels(inputs, block, np.random.default_rng(0).choice(places, _SAMPLE))
    kinds, levels = np.concatenate([each.kinds for each in inputs]), np.concatenate([each.levels for each in inputs])
    brightness = values[(kinds == "brightness") & (levels <= 1)]
    skews = (brightness * abs(brightness)).mean(1) / ((brightness * brightness).mean(1) + 1e-6)
    return np.r_[np.log(abs(values[kinds == "shape"]).mean(1) + 1e-3), skews]


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The mean and the spread of the taught images' signatures."""

    mean: np.ndarray
    spread: np.ndarray

    def __post_init__(self) -> None:
        is_whole = self.mean.ndim == 1 and self.mean.shape == self.spread.shape
        if not (is_whole and (abs(self.mean) < 1e3).all() and ((self.spread > 1e-3) & (self.spread < 1e3)).all()):
            raise ValueError("its description of the taught images is damaged")

    @classmethod
    def of(cls, signatures: np.ndarray) -> Self:
        count = len(signatures)
        return cls(signatures.mean(0), np.sqrt((signatures.var(0) + _USUAL_SPREAD**2 / count) * (1 + 1 / count)))

    def oddness(self, found: np.ndarray) -> float:
        """Up to 1 for an image of their kind. The few entries that differ most decide."""
        distances = np.sort(((found - self.mean) / self.spread) ** 2)
        return float(np.sqrt(distances[-max(len(distances) // 8, 1) :].mean()) / _USUAL)

    def cautions(self, oddness: float) -> tuple[str, ...]:
        return (UNFAMILIAR,) if oddness > 1 else ()
