"""What a region model must offer."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from stochseg.features.palette import Palette


@runtime_checkable
class RegionModel(Protocol):
    """How the pixels of each region look. A model keeps no state, and treats all regions alike.

    A model may also have any of these:

    - `draw(palette, counts, rng)`: an exact draw of the parameters from their posterior. Without it, the sampler
      refits them in warm-up and then holds them fixed.
    - `order`: the highest moment in which its regions can differ, which narrows the first search.
    - `settled(palette, counts)`: the model with its open choices made, given the pilot segmentation.
    """

    def fit(self, palette: Palette, counts: np.ndarray) -> Any:
        """The best parameters for (codes, regions) counts, divided by the temperature. A region may be empty."""

    def costs(self, palette: Palette, parameters: Any) -> np.ndarray:
        """(codes, regions) costs of one pixel, such as its negative log-likelihood."""
