"""The result of `cells`."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stochseg.measure.objects.table import Objects
from stochseg.results.posterior import Posterior
from stochseg.uncertainty.estimate import Estimate

if TYPE_CHECKING:
    from pandas import DataFrame

BRIGHT = 2  # the region of a stain
_ENDS = ("", "_low", "_high")


class CellTable:
    """A row for each cell, with its nucleus and its foci. Without a channel of cells, the nuclei stand for them.

    Attributes
    ----------
    runs : dict of Posterior
        Under "nuclei", "cells" and "foci", as far as they were asked for.
    objects : dict of Objects
        Likewise. A cell has the number of its nucleus, and that is the "parent" of its foci.
    """

    def __init__(self, runs: dict[str, Posterior], objects: dict[str, Objects]) -> None:
        self.runs, self.objects = runs, objects
        self.main = "cells" if "cells" in runs else "nuclei"
        self._cells, self._nuclei, self._foci = objects[self.main], objects["nuclei"], objects.get("foci")
        self._own_nuclei = np.searchsorted(self._nuclei.numbers, self._cells.numbers)

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @property
    def converged(self) -> bool:
        return all(run.converged for run in self.runs.values())

    @property
    def cautions(self) -> tuple[str, ...]:
        """Those of all runs, each under the name of its channel."""
        return tuple(f"In the channel of {part}: {text}" for part, run in self.runs.items() for text in run.cautions)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Those of the cells' `Objects`, then those that start with nucleus_ and foci_."""
        columns = self._cells.columns | {"probability": self._probability}
        columns |= {f"nucleus_{name}": self._nuclei[name][self._own_nuclei] for name in self._nucleus_columns}
        for name, estimate in self._of_foci.items():
            ends = estimate.mean, *estimate.interval(0.9)
            columns |= {f"foci_{name}{end}": np.asarray(values) for end, values in zip(_ENDS, ends, strict=True)}
        return columns

    @property
    def powers(self) -> dict[str, int]:
        """For each column of measurements, the power of the unit of length that it is in."""
        powers = self._cells.powers
        nuclei = {f"nucleus_{name}": powers[name] for name in self._nucleus_columns}
        return powers | nuclei | {f"foci_volume{end}": powers["volume"] for end in _ENDS if self._foci is not None}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """What `compare` takes from each image: the "count" of cells, and if there are any, means over them.

        Those are "object_volume", "nucleus_volume", "object_intensity_0" and so on, and "foci_per_cell".
        """
        # Whether two nuclei are one is in doubt, but each cell was grown from a nucleus as it most likely is.
        count = self._nuclei.count()
        left_out = round(self._nuclei.probability.sum() - self._nuclei.probability[self._own_nuclei].sum())
        found = {"count": replace(count, draws=(count.draws - left_out).clip(0), raw=(count.raw - left_out).clip(0))}
        if not self._probability.any():
            return found
        found["object_volume"] = self._cells.mean("volume")
        if self.main == "cells":
            found["nucleus_volume"] = self._nuclei.mean("volume")
        for channel in range(self._cells.scene.channels):
            found[f"object_intensity_{channel}"] = self._cells.mean("intensity", channel=channel)
        if (foci := self._of_foci.get("count")) is not None:
            draws, raw = (np.average(each, 1, self._probability) for each in (foci.draws, foci.raw))
            found["foci_per_cell"] = Estimate(
                draws, raw, "foci per cell", "", foci.is_corrected, definition=foci.definition
            )
        return found

    def to_pandas(self) -> "DataFrame":
        """The table, indexed by the cells' numbers."""
        import pandas as pd

        return pd.DataFrame(self.columns).set_index("object")

    def __repr__(self) -> str:
        means = (str(replace(estimate, quantity=name)) for name, estimate in self.estimates.items())
        lines = [f"Table of {len(self)} cells; see to_pandas()", *means, *self.cautions]
        return "\n  ".join(lines)

    @cached_property
    def _probability(self) -> np.ndarray:
        """That a cell is there: it needs its nucleus."""
        return np.minimum(self._cells.probability, self._nuclei.probability[self._own_nuclei])

    @property
    def _nucleus_columns(self) -> list[str]:
        kinds = ("volume", "roundness", "intensity") if self.main == "cells" else ()
        return [name for name in self._nuclei.powers if name.startswith(kinds)]

    @cached_property
    def _of_foci(self) -> dict[str, Estimate]:
        """For each cell, their number, their total size, and their mean intensity in their own channel."""
        if self._foci is None:
            return {}
        (channel,) = self.runs["foci"].fitted.channels or (0,)
        intensity = self._foci.per_parent("intensity", channel=channel)
        return {name: self._foci.per_parent(name) for name in ("count", "volume")} | {"intensity": intensity}
