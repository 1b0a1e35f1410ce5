"""What a fit knows of its own unreliability, which the draws then take in."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Doubt:
    """How likely each region is at each pixel if the energy is not trusted, and how such errors go together.

    Each draw is pushed by a standard normal amount, and a pixel changes region where that exceeds the probit of its
    share. The push is the sum of two levels and a smooth field, which takes the rest of the variance.
    """

    shares: np.ndarray  # (*spatial, regions); where they are 0 and 1, and agree with the draws, nothing changes
    shared: float = 0.5  # the part of the variance in a level that all images under one model have in common
    own: float = 0.0  # the part in a level that holds for this whole image alone
    length: float = 3.0  # the width of the Gaussian that smooths the field, in pixels
