"""The energy of a partition: a cost for each border that it cuts, from the odds that a person draws that border.

The odds are found in two rounds. In the first, looks diffuse freely over a few pixels. In the second they diffuse far,
but hardly through the borders that the first found likely, so that whole areas are compared with each other.

The weights are logistic regressions on people's outlines of 50 BSDS500 validation photographs, and
`benchmarks/real/boundaries.py --fit` prints them. All other constants of this package were chosen on the same 50.
"""

from typing import NamedTuple

import numpy as np

from stochseg.partitions.cues import Contrast, Cue, measured
from stochseg.partitions.looks import Looks

_NEAR, _MIDDLE, _FAR = 12, 50, 200  # pixels
_HALF_CLOSED, _CLOSING = -3.5, 1.5  # the log odds at which a border conducts by half, and how fast that falls
_LEAK = 1e-4  # of a border that is sure
_EVEN = -1.55  # the log odds at which a cut costs nothing: a border is worth drawing if one person in six would
_COST = 0.2  # of a pixel of length and a unit of log odds. The pixels of a border are far from independent
_UNSEEN = -2.5  # the log odds among missing pixels, across which a boundary may go on but does not start


class Weights(NamedTuple):
    first: dict[Cue, float]
    second: dict[Cue, float]


PLAIN = Weights(
    {
        "step": 0.74,
        Contrast("colours"): 0.57,
        Contrast("patterns"): 1.14,
        Contrast("colours", _NEAR): 1.55,
        Contrast("grain", _NEAR): 0.69,
        Contrast("mean", is_typical=True): -0.88,
        Contrast("colours", _NEAR, is_typical=True): -1.18,
        "constant": -0.37,
    },
    {
        "step": 0.22,
        "affinity": -0.59,
        Contrast("patterns"): 0.27,
        Contrast("patterns", _NEAR): 0.4,
        Contrast("grain", _NEAR): 0.3,
        Contrast("mean", _MIDDLE): -0.4,
        Contrast("colours", _FAR): 1.06,
        Contrast("place", _FAR): 0.27,
        Contrast("grain", _NEAR, is_typical=True): -0.8,
        Contrast("place", _NEAR, is_typical=True): 4.46,
        "constant": -8.85,
    },
)
WITH_PRETRAINED = Weights(
    {
        "step": 0.8,
        Contrast("colours"): 0.98,
        Contrast("patterns"): 1.01,
        Contrast("gist"): 0.59,
        Contrast("colours", _NEAR): 0.27,
        Contrast("grain", _NEAR): 0.44,
        Contrast("objects", _NEAR): 1.36,
        Contrast("mean", is_typical=True): -0.99,
        Contrast("colours", _NEAR, is_typical=True): -0.46,
        "constant": 2.52,
    },
    {
        "step": 0.22,
        "affinity": -0.34,
        Contrast("parts"): 0.69,
        Contrast("patterns", _NEAR): 0.71,
        Contrast("place", _NEAR): -0.6,
        Contrast("parts", _MIDDLE): -0.71,
        Contrast("gist", _MIDDLE): 0.59,
        Contrast("colours", _FAR): 0.28,
        Contrast("objects", _FAR): 0.92,
        Contrast("grain", _NEAR, is_typical=True): -0.51,
        Contrast("place", _NEAR, is_typical=True): 4.49,
        "constant": -5.63,
    },
)


def log_odds(looks: Looks, weights: dict[Cue, float], conductances: np.ndarray | float = 1.0) -> np.ndarray:
    """Of each border, by one round's weights."""
    seen = measured(weights, looks, conductances) @ list(weights.values())
    return seen + (2 * looks.gaps).clip(max=1) * (_UNSEEN - seen).clip(max=0)


def conductances(odds: np.ndarray) -> np.ndarray:
    from scipy.special import expit

    return expit(_CLOSING * (_HALF_CLOSED - odds)) + _LEAK


def second_odds(looks: Looks, weights: Weights) -> np.ndarray:
    return log_odds(looks, weights.second, conductances(log_odds(looks, weights.first)))


def cut_costs(looks: Looks, weights: Weights) -> np.ndarray:
    """What each border adds to the energy if it lies between two regions. It is negative where a boundary is likely."""
    return _COST * looks.graph.lengths * (_EVEN - second_odds(looks, weights))
