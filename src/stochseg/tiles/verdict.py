"""Whether a tiled run as a whole has converged."""

from dataclasses import dataclass

import numpy as np

from stochseg.mcmc.diagnostics import Diagnostics

# Among hundreds of tiles a few hold a feature that chains dispute, or miss a bound by chance. While those have so
# little of the doubt, their error is far inside any interval of the whole.
MOST_FAILING = 0.05
_MOST_NAMED = 5


@dataclass(frozen=True)
class TiledDiagnostics(Diagnostics):
    """`rhat`, `ess` and `map_ess` are the worst of any tile, and `draws` and `sweeps` the most.

    Attributes
    ----------
    tiles : int
        The number of tiles inside the mask.
    failing : dict
        The diagnostics of each tile that has not converged, by its slices as text.
    failing_share : float
        Their share of a region's doubtful pixels, for the region where it is highest. The run
        has converged if it is at most 5%.
    """

    tiles: int
    failing: dict[str, Diagnostics]
    failing_share: float

    @classmethod
    def of(cls, each: dict[str, Diagnostics], doubts: np.ndarray) -> "TiledDiagnostics":
        """`doubts` is (tiles, regions). A tile without any still counts for a pixel."""
        tiles, weights = list(each.values()), doubts + 1
        fails = [not tile.converged for tile in tiles]
        return cls(
            {name: float(np.max([tile.rhat[name] for tile in tiles])) for name in tiles[0].rhat},
            {name: float(np.min([tile.ess[name] for tile in tiles])) for name in tiles[0].ess},
            float(np.min([tile.map_ess for tile in tiles])),
            tiles[0].chains,
            max(tile.draws for tile in tiles),
            max(tile.sweeps for tile in tiles),
            all(tile.started_apart for tile in tiles),
            len(tiles),
            {where: tile for where, tile in each.items() if not tile.converged},
            float((weights[fails].sum(0) / weights.sum(0)).max()),
            tolerance=tiles[0].tolerance,
        )

    @property
    def problems(self) -> list[str]:
        if self.failing_share <= MOST_FAILING:
            return []
        where, first = next(iter(self.failing.items()))
        return [self._failures(), f"in {where}, {first.problems[0]}"]

    def __str__(self) -> str:
        run = f"{self.tiles} tiles, each with {self.chains} chains of up to {self.sweeps} sweeps"
        if not self.converged:
            return f"NOT converged ({run}): {'; '.join(self.problems)}. Probabilities and intervals may be wrong."
        if self.failing:
            return f"Converged as a whole ({run}), but {self._failures()}. Probabilities there may be wrong."
        least = min(self.map_ess, *self.ess.values())
        return f"Converged ({run}): R-hat at most {max(self.rhat.values()):.3f}, {least:.0f} effective draws or more."

    def _failures(self) -> str:
        named = ", ".join(list(self.failing)[:_MOST_NAMED]) + (" and more" if len(self.failing) > _MOST_NAMED else "")
        return (
            f"{len(self.failing)} tile(s) with {self.failing_share:.0%} of a region's doubtful pixels fail, at {named}"
        )
