"""The labels that a bounded sample of the draws gives to a bounded sample of the pixels in doubt."""

from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws

_MOST_DRAWS = 512  # shares are then good to about 0.02
_MOST_ENTRIES = 4096  # with the above, this keeps every product of these tables under a second


class Subsample(NamedTuple):
    """An *entry* is a pixel with one label that it has in some draws but not in all."""

    numbers: np.ndarray  # (draws,) which draws these are
    pixels: np.ndarray  # (entries,) flat
    is_given: np.ndarray  # (draws, entries) float32: 1 where the draw gives the pixel that label, else 0
    weights: np.ndarray  # (entries,) how many entries of the whole map each stands for

    @classmethod
    def of(cls, draws: Draws) -> "Subsample":
        """Entries are taken evenly along their summed variance, so that rare flips do not crowd out real doubt."""
        shares = draws.frequencies.ravel()
        entries = np.flatnonzero((shares > 0) & (shares < 1))
        weights = np.ones(len(entries))
        if len(entries) > _MOST_ENTRIES:
            variance = (shares[entries] * (1 - shares[entries])).astype(float)
            gap = variance.sum() / _MOST_ENTRIES
            hits = np.diff(np.floor(np.cumsum(variance) / gap + 0.5), prepend=0)
            entries, weights = entries[hits > 0], (hits * gap / variance)[hits > 0]
        places, pixels = np.divmod(entries, draws.lattice.size)
        numbers = np.linspace(0, len(draws) - 1, min(len(draws), _MOST_DRAWS)).round().astype(int)
        is_given = np.array([draws.flat(number)[pixels] == places + 1 for number in numbers], np.float32)
        return cls(numbers, pixels, is_given, weights)

    def coordinates(self) -> np.ndarray:
        """The draws as points about their mean. A squared distance is twice the pixels on which two draws differ."""
        return (self.is_given - self.is_given.mean(0)) * np.sqrt(self.weights, dtype=np.float32)
