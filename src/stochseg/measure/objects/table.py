"""The table of a region's objects."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws
from stochseg.measure.objects.territories import Territories
from stochseg.measure.quantities import INTENSITY_UNIT, define
from stochseg.measure.totals import pixel_counts, totals
from stochseg.options import Picking, one_of
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.quantity import POSITIVE, Evidence, Quantity

if TYPE_CHECKING:
    from pandas import DataFrame

OBJECT_QUANTITIES = ("volume", "area", "diameter", "intensity")


class Objects:
    """The separate objects of a region. `len` counts the rows, and `objects["volume"]` is a column.

    An object's measurements are those of the draws in which it exists. Each part is worked out when first asked for.
    """

    def __init__(self, scene: Scene, evidence: Evidence, region: int, picking: Picking) -> None:
        self.scene, self.region, self._evidence, self._label = scene, region, evidence, scene.place(region) + 1
        self._territories = Territories(scene, evidence.draws, self._label, picking)

    def __len__(self) -> int:
        return self._territories.zones.total

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[one_of("column", column, self.columns)]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each object's number where the region is more likely than not, so a faint object is missing. 0 elsewhere."""
        probable = self._evidence.draws.frequencies[self._label - 1] > 0.5
        numbers = self.scene.lattice.crop(self._territories.zones.numbers * probable)
        return numbers.astype(np.uint16 if len(self) < 2**16 else np.uint32)

    @cached_property
    def probability(self) -> np.ndarray:
        """The share of the draws in which each object exists."""
        return self._territories.present(self._pixels).mean(0)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The table. Columns that end in _low and _high bound 90% intervals."""
        volume = self.measure("volume")
        estimates = {"volume": volume, "diameter": self._as_diameter(volume)}
        for channel in range(self.scene.channels):
            estimates[f"intensity_{channel}"] = self.measure("intensity", channel=channel)
        columns = {"object": np.arange(1, len(self) + 1), "probability": self.probability}
        for name, estimate in estimates.items():
            values = np.array([estimate.mean, *estimate.interval(0.9)])
            columns |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
        columns |= {f"centroid_{axis}": values for axis, values in enumerate(self._centroids())}
        return columns | {"touches_border": self._territories.touches_border}

    def to_pandas(self) -> "DataFrame":
        """The table, indexed by the numbers in `labels`."""
        import pandas as pd

        return pd.DataFrame(self.columns).set_index("object")

    def measure(self, quantity: str, *, channel: int | None = None) -> Estimate:
        """Each object's "volume" or "area", equivalent "diameter", or "intensity" in a channel: (draws, objects)."""
        if quantity == "diameter":
            return self._as_diameter(self.measure("volume", channel=channel))
        return self._evidence.estimate(self._quantity(quantity, channel))

    def mean(self, quantity: str, *, channel: int | None = None) -> Estimate:
        """The mean of such a measurement over the objects. It is this that `compare` takes from each image."""
        each = self._quantity(quantity, channel)

        def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
            values = each.in_each(draws, sizes)
            found = np.isfinite(values).sum(1)
            return np.nansum(values, 1) / np.where(found, found, np.nan)

        if quantity == "volume":
            # Where a speck comes and goes beside one large object the mean leaps, and its correction could overshoot.
            whole = self._evidence.estimate(define("volume", self.region, self.scene, self._evidence.draws))
            each = each._replace(limits=(0, float(whole.draws.max())))
        return self._evidence.estimate(each._replace(name=f"mean {quantity}", in_each=in_each))

    def __repr__(self) -> str:
        doubtful = np.count_nonzero(self.probability < 0.9)
        return (
            f"<{len(self)} objects of region {self.region}, {doubtful} with a probability under 0.9; see to_pandas()>"
        )

    def _quantity(self, name: str, channel: int | None) -> Quantity:
        one_of("quantity", name, OBJECT_QUANTITIES)
        if name == "intensity":
            return Quantity(name, INTENSITY_UNIT, self._intensities(channel), is_conditional=True)
        if channel is not None:
            raise ValueError(f"channel is {channel!r}, but {name} has no channels; leave it out")
        spacing, territories = self.scene.lattice.spacing, self._territories

        def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
            is_run = draws is self._evidence.draws
            pixels = self._pixels if is_run else pixel_counts(draws, self._label, territories.zones)
            volumes = np.where(territories.present(pixels), pixels * math.prod(spacing), np.nan)
            return diameters(self.scene.lattice, volumes) if name == "diameter" else volumes

        unit = self.scene.unit_to(1 if name == "diameter" else len(spacing))
        return Quantity(name, unit, in_each, POSITIVE, is_conditional=True)

    def _intensities(self, channel: int | None) -> Callable[[Draws, np.ndarray], np.ndarray]:
        values, territories = self.scene.intensities(channel), self._territories
        if values.shape[1] > 1:
            raise ValueError(f"the image has {values.shape[1]} channels; choose one, such as by channel=0")

        def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
            tables = totals(draws, self._label, territories.zones, values)
            return np.array([np.where(territories.present(each.pixels), each.means()[:, 0], np.nan) for each in tables])

        return in_each

    @cached_property
    def _pixels(self) -> np.ndarray:
        return pixel_counts(self._evidence.draws, self._label, self._territories.zones)

    def _as_diameter(self, volume: Estimate) -> Estimate:
        draws, raw = (diameters(self.scene.lattice, each) for each in (volume.draws, volume.raw))
        return replace(volume, draws=draws, raw=raw, quantity="diameter", unit=self.scene.unit_to(1))

    def _centroids(self) -> np.ndarray:
        """(axes, objects), weighted by probability. The first pixel's centre is at 0."""
        lattice, territories = self.scene.lattice, self._territories
        centroids = np.zeros((len(lattice.shape), len(self)))
        for axis, stride, length in zip(lattice.axes, lattice.strides, lattice.padded, strict=True):
            places = (territories.pixels // stride % length - 1) * lattice.spacing[axis]
            centroids[axis] = np.bincount(territories.owners, territories.weights * places, len(self))
        return centroids / np.bincount(territories.owners, territories.weights, len(self))


def diameters(lattice: Lattice, volumes: np.ndarray) -> np.ndarray:
    """Those of discs or balls of the same size. In a volume of one slice, objects are discs."""
    sizes = volumes * (math.prod(lattice.sides) / math.prod(lattice.spacing))
    return np.sqrt(4 / np.pi * sizes) if len(lattice.sides) == 2 else np.cbrt(6 / np.pi * sizes)
