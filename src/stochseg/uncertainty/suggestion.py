"""Where one more mark would remove the most doubt."""

from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.shifts import normal_levels
from stochseg.uncertainty.subsample import Subsample


class Suggestion(NamedTuple):
    """A pixel to mark.

    Attributes
    ----------
    position : tuple of int
        Its index in the image.
    gain : float
        The share of the map's doubt that knowing its label is expected to remove. Doubt is the summed variance of
        the pixels' labels.
    """

    position: tuple[int, ...]
    gain: float


def suggest(draws: Draws, has_levels: bool = False) -> Suggestion | None:
    """Group the draws by each pixel's label in turn, and take the pixel whose groups vary least.

    If the draws took the levels that images share, what those explain stays in doubt, since one mark cannot set them.
    """
    subsample = Subsample.of(draws)
    points, count = subsample.coordinates(), len(subsample.numbers)
    products = points @ points.T
    total = float(np.trace(products))
    if total == 0:
        return None
    if has_levels:
        levels = normal_levels(len(draws), len(draws.ids))[subsample.numbers]
        rest = np.eye(count) - levels @ np.linalg.pinv(levels, 1e-6)
        products = rest @ products @ rest
    pixels = np.unique(subsample.pixels)
    labels = np.array([draws.flat(number)[pixels] for number in subsample.numbers])
    between, groups = np.zeros(len(pixels)), np.zeros(len(pixels))
    for label in np.unique(labels):
        members = (labels == label).astype(np.float32)
        sizes = members.sum(0)
        between += np.einsum("dp,dp->p", members, products @ members) / np.maximum(sizes, 1)
        groups += sizes > 0
    # Any grouping explains some variance by chance, and one with more groups explains more: this is the adjusted R².
    gains = 1 - (1 - between / total) * (count - 1) / np.maximum(count - groups, 1)
    best = int(np.argmax(np.where(groups > 1, gains, -np.inf)))
    return Suggestion(_position(draws, int(pixels[best])), float(np.clip(gains[best], 0, 1)))


def _position(draws: Draws, pixel: int) -> tuple[int, ...]:
    lattice = draws.lattice
    inner = np.ravel_multi_index(tuple(np.array(np.unravel_index(pixel, lattice.padded)) - 1), lattice.extent)
    return tuple(map(int, np.unravel_index(inner, lattice.shape)))
