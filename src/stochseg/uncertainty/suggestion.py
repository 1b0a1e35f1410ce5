"""Where one more mark would remove the most doubt."""

from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.subsample import Votes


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


def suggest(draws: Draws) -> Suggestion | None:
    """Group the draws by each pixel's label in turn, and take the pixel whose groups vary least."""
    votes = Votes.of(draws)
    points, count = votes.coordinates(), len(votes.numbers)
    products = points @ points.T
    total = float(np.trace(products))
    if total == 0:
        return None
    pixels = np.unique(votes.pixels)
    labels = np.array([draws.flat(number)[pixels] for number in votes.numbers])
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
