"""The table of a region's objects in a tiled image."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from stochseg.fitted.scene import Scene, checked_index
from stochseg.measure.objects.table import OBJECT_QUANTITIES, Objects, diameters
from stochseg.measure.quantities import INTENSITY_UNIT
from stochseg.options import one_of
from stochseg.tiles.lazy import by_tile
from stochseg.tiles.measures import Measures
from stochseg.tiles.territories import JoinedTerritories
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.quantity import filled


class TiledObjects(Objects):
    """As `Objects`. Each has its own scatter, and its share of the region's bias. `labels` is a Dask array."""

    def __init__(self, scene: Scene, measures: Measures, region: int, territories: JoinedTerritories) -> None:
        self.scene, self.region, self._measures, self._place = scene, region, measures, scene.place(region)
        self._territories: Any = territories

    def __len__(self) -> int:
        return len(self._territories.totals.cores)

    @cached_property
    def labels(self) -> Any:
        return by_tile(self._measures.folder.grid, self._territories.labels, np.uint32)

    @cached_property
    def probability(self) -> np.ndarray:
        return self._territories.present.mean(0)

    def measure(self, quantity: str, *, channel: int | None = None) -> Estimate:
        draws, raw, unit = self._where_present(quantity, channel)
        return Estimate(filled(draws), filled(raw), quantity, unit, self._measures.bias.is_known)

    def mean(self, quantity: str, *, channel: int | None = None) -> Estimate:
        *tables, unit = self._where_present(quantity, channel)
        found = np.isfinite(tables[0]).sum(1)
        draws, raw = (filled(np.nansum(each, 1) / np.where(found, found, np.nan)) for each in tables)
        return Estimate(draws, raw, f"mean {quantity}", unit, self._measures.bias.is_known)

    def _where_present(self, quantity: str, channel: int | None) -> tuple[np.ndarray, np.ndarray, str]:
        """The corrected and the raw (draws, objects), with NaN where an object is absent, and their unit."""
        one_of("quantity", quantity, OBJECT_QUANTITIES)
        totals, present, spacing = self._territories.totals, self._territories.present, self.scene.lattice.spacing
        if quantity == "intensity":
            if channel is None and self.scene.channels > 1:
                raise ValueError(f"the image has {self.scene.channels} channels; choose one, such as by channel=0")
            channel = checked_index("channel", channel or 0, self.scene.channels)
            known = totals.pixels - totals.gaps[:, channel]
            raw = totals.sums[:, channel] / np.where(present & (known > 0), known, np.nan)
            shifts = self._measures.intensity_shifts(self._place)[:, [channel]]
            return raw + shifts + self._measures.bias.of_scatter(self._place, filled(raw.copy())), raw, INTENSITY_UNIT
        if channel is not None:
            raise ValueError(f"channel is {channel!r}, but {quantity} has no channels; leave it out")
        voxel = math.prod(spacing)
        raw = np.where(present, totals.pixels, np.nan) * voxel
        draws = (raw + self._measures.of_parts(self._place, filled(raw / voxel), totals.doubt) * voxel).clip(0)
        if quantity == "diameter":
            return diameters(self.scene.lattice, draws), diameters(self.scene.lattice, raw), self.scene.unit_to(1)
        return draws, raw, self.scene.unit_to(len(spacing))

    def _centroids(self) -> np.ndarray:
        moments = self._territories.totals.moments
        return moments[1:] / moments[0] * np.array(self.scene.lattice.spacing)[:, None]
