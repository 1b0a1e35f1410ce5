"""A mixture of Gaussians in each region."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stochseg.features.palette import Palette
from stochseg.models.clustering import ALGORITHMS, Components, component_costs, components_of, split_widest
from stochseg.options import one_of

MOST_COMPONENTS = 32
_STEPS = 8  # of the algorithm after each split; each size starts from the last, so few are needed


@dataclass(frozen=True)
class Mixture:
    """Each region is a mixture of Gaussians. Fits start from splits along principal axes, so they are repeatable.

    Parameters
    ----------
    components : int, "mdl" or "mml"
        Their number in a region, or the criterion that chooses it: minimum description length or message length.
    algorithm : "em", "kmeans", "fuzzy" or "harmonic"
        Expectation-maximisation, k-means, fuzzy k-means or k-harmonic means.
    choose : "start" or "always"
        Whether a criterion is applied once, to the pilot segmentation, or to each region at every fit.
    most : int
        The most components that a criterion considers.
    """

    components: int | Literal["mdl", "mml"] = "mdl"
    algorithm: Literal["em", "kmeans", "fuzzy", "harmonic"] = "em"
    choose: Literal["start", "always"] = "start"
    most: int = 5

    def __post_init__(self) -> None:
        one_of("algorithm", self.algorithm, ALGORITHMS)
        one_of("choose", self.choose, ["start", "always"])
        if isinstance(self.components, str):
            one_of("components", self.components, ["mdl", "mml"])
        if self._largest not in range(1, 1 + MOST_COMPONENTS):
            raise ValueError(f"a mixture cannot have {self._largest} components; give from 1 to {MOST_COMPONENTS}")

    @property
    def _largest(self) -> int:
        return self.most if isinstance(self.components, str) else self.components

    def settled(self, palette: Palette, counts: np.ndarray) -> "Mixture":
        """With the size that the neediest region asks for, so that all regions are still treated alike."""
        if self.choose == "always" or not isinstance(self.components, str):
            return self
        return replace(self, components=max(int(np.count_nonzero(self.fit(palette, counts).shares, axis=1).max()), 1))

    def fit(self, palette: Palette, counts: np.ndarray) -> Components:
        weights = np.ascontiguousarray(counts.T)[:, None]  # (regions, 1, codes)
        membership = np.ones_like(weights)
        best = np.zeros((len(weights), self._largest, len(palette)))
        shortest = np.full(len(weights), np.inf)
        for size in range(1, self._largest + 1):
            if size > 1:
                membership = ALGORITHMS[self.algorithm](
                    palette, weights, split_widest(palette, weights, membership), _STEPS
                )
            if isinstance(self.components, str):
                length = self._length(palette, counts, components_of(palette, weights * membership))
                is_better, shortest = length < shortest, np.minimum(length, shortest)
                if not is_better.any():
                    break
                best[is_better, :size] = membership[is_better]
        return components_of(palette, weights * (best if isinstance(self.components, str) else membership))

    def costs(self, palette: Palette, parameters: Components) -> np.ndarray:
        costs = component_costs(palette, parameters)
        least = costs.min(1)
        return (least - np.log(np.exp(least[:, None] - costs).sum(1))).T

    def _length(self, palette: Palette, counts: np.ndarray, parameters: Components) -> np.ndarray:
        """Of each region's description, in nats: by Rissanen, or by Figueiredo and Jain."""
        misfit, pixels = (counts * self.costs(palette, parameters)).sum(0), counts.sum(0).clip(2)
        size, each = parameters.shares.shape[1], palette.channels * (palette.channels + 3) / 2
        if self.components == "mdl":
            return misfit + (size * (each + 1) - 1) / 2 * np.log(pixels)
        precision = each * np.log((parameters.shares * pixels[:, None] / 12).clip(1)).sum(1)
        return misfit + (precision + size * np.log((pixels / 12).clip(1)) + size * (each + 1)) / 2
