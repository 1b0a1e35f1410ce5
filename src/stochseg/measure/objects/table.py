"""The table of a region's objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stochseg.fitted.scene import Scene, checked_index
from stochseg.measure.blocks import Position, Subject, shape_of
from stochseg.measure.objects.draws import ObjectDraws
from stochseg.measure.objects.given import Parents, numbered
from stochseg.measure.objects.groups import Groups
from stochseg.options import Picking, one_of, takes
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.quantity import ANY, POSITIVE, SHARE, Evidence, Quantity, filled

if TYPE_CHECKING:
    from pandas import DataFrame

INTENSITY_UNIT = "a.u."
_INTENSITIES = ("intensity", "total_intensity")
_SHAPES = ("volume", "area", "diameter", "perimeter", "surface", "roundness", "major_axis", "minor_axis")
OBJECT_QUANTITIES = _SHAPES + _INTENSITIES


class Objects:
    """The separate objects of a region. `len` counts the rows, and `objects["volume"]` is a column.

    An object's measurements are those of the draws in which it exists. Each part is worked out when first asked for.

    Attributes
    ----------
    numbers : ndarray
        Each row's number in `labels`. Objects that grew around markers have the numbers of those.
    """

    def __init__(
        self, scene: Scene, evidence: Evidence, region: int, picking: Picking, around: Any = None, within: Any = None
    ) -> None:
        self.scene, self.region, self._evidence = scene, region, evidence
        subject = Subject("objects", scene, scene.place(region) + 1, evidence.draws)
        markers = None if around is None else numbered("around", around, scene.lattice.shape)
        self._within = None if within is None else numbered("within", within, scene.lattice.shape)
        self._draws = ObjectDraws(subject, evidence.draws, picking, markers)
        self._rows = self._draws.rows
        self.numbers = np.arange(1, len(self._rows) + 1) if markers is None else markers.numbers[self._rows]
        self._number_type = np.uint16 if self.numbers.max(initial=0) < 2**16 else np.uint32

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[one_of("column", column, self.columns)]

    @cached_property
    def labels(self) -> np.ndarray:
        """Each object's number where the region is more likely than not, so a faint object is missing. 0 elsewhere."""
        return self._block_labels(self._draws.blocks.positions[0])

    @cached_property
    def probability(self) -> np.ndarray:
        """The share of the draws in which each object exists, and is not part of a larger one."""
        return self._draws.drawn.exists[:, self._rows].mean(0)

    @property
    def parents(self) -> np.ndarray:
        """The numbers of the objects that were given as `within`, in the order of `per_parent`."""
        return self._parents.numbers

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The table. Columns that end in _low and _high bound 90% intervals."""
        columns: dict[str, Any] = {"object": self.numbers, "probability": self.probability}
        for name, (quantity, channel) in self._measured.items():
            estimate = self.measure(quantity, channel=channel)
            low, high = estimate.interval(0.9)
            columns |= {name: np.clip(estimate.mean, low, high), f"{name}_low": low, f"{name}_high": high}
        columns |= {f"centroid_{axis}": values for axis, values in enumerate(self._centroids())}
        columns["touches_border"] = self._draws.likeliest(self._evidence.draws).touches_border[0, self._rows]
        if self._within is not None:
            columns["parent"] = np.append(0, self.parents)[self._parents.likeliest[self._rows]]
        return columns

    @property
    def powers(self) -> dict[str, int]:
        """For each column of measurements, the power of the unit of length that it is in."""
        powers = {f"centroid_{axis}": 1 for axis in range(len(self.scene.lattice.shape))}
        for name, (quantity, _) in self._measured.items():
            powers |= dict.fromkeys((name, f"{name}_low", f"{name}_high"), self._power(quantity))
        return powers

    def to_pandas(self) -> "DataFrame":
        """The table, indexed by the numbers in `labels`."""
        import pandas as pd

        return pd.DataFrame(self.columns).set_index("object")

    def count(self) -> Estimate:
        """The number of objects, with the doubt about faint ones and about cuts."""
        return self._evidence.estimate(_count("count", lambda draws: self._draws, self._evidence.draws))

    def measure(self, quantity: str, *, channel: int | None = None) -> Estimate:
        """One measurement of each object, as (draws, objects). Its `mean` is that under the cuts in `labels`.

        Parameters
        ----------
        quantity : str
            "volume" or "area", "diameter", "perimeter" or "surface", "roundness", "major_axis", "minor_axis",
            "intensity" or "total_intensity".
        channel : int
            That of an intensity, if the image has several.
        """
        index = self._checked(quantity, channel)
        defined = self._quantity(quantity, quantity, lambda groups: groups.measure(quantity, index)[:, self._rows])
        estimate = self._evidence.estimate(defined)
        usual = defined.of(self._evidence.draws, self._evidence.sizes).mean(0)
        centre = (usual + estimate.mean - estimate.raw.mean(0)).clip(*defined.limits or ANY)
        return self._within_region(quantity, replace(estimate, centre=centre))

    def mean(self, quantity: str, *, channel: int | None = None) -> Estimate:
        """The mean of such a measurement over the objects. It is this that `compare` takes from each image."""
        index = self._checked(quantity, channel)

        def of(groups: Groups) -> np.ndarray:
            values = groups.measure(quantity, index)
            return _ratio(np.nansum(values * groups.number, 1, float), (np.isfinite(values) * groups.number).sum(1))

        defined = self._quantity(f"mean {quantity}", quantity, of)._replace(per_pixel=None)
        return self._within_region(quantity, self._evidence.estimate(defined))

    def per_parent(self, quantity: str, *, channel: int | None = None) -> Estimate:
        """A measurement of the objects in each of the parents that were given as `within`, as (draws, parents).

        "count", "volume" or "area", and "total_intensity" are totals. "intensity" is the mean over the objects' pixels,
        and any other quantity of `measure` is the mean over the objects. A mean of no objects is NaN.
        """
        parents, index = self._parents, self._checked(quantity, channel, ("count",))

        def of(groups: Groups) -> np.ndarray:
            places = parents.drawn() if groups is self._draws.drawn else parents.likeliest
            if quantity == "count":
                return parents.total(places, groups.number)
            if quantity == "intensity":
                return _ratio(*(parents.total(places, each) for each in groups.intensity_sums(index)))
            values = groups.measure(quantity, index)
            total, known = (
                parents.total(places, each * groups.number) for each in (np.nan_to_num(values), np.isfinite(values))
            )
            if quantity in ("volume", "area", "total_intensity"):
                return np.where((known == 0) & (parents.total(places, groups.exists) > 0), np.nan, total)
            return _ratio(total, known)

        return self._evidence.estimate(self._quantity(quantity, quantity, of))

    def __repr__(self) -> str:
        doubtful = np.count_nonzero(self.probability < 0.9)
        return (
            f"<{len(self)} objects of region {self.region}, {doubtful} with a probability under 0.9; see to_pandas()>"
        )

    @cached_property
    def _parents(self) -> Parents:
        if self._within is None:
            raise ValueError("these objects have no parents; ask for objects(region, within=parents)")
        return Parents(self._draws, self._within)

    @property
    def _measured(self) -> dict[str, tuple[str, int | None]]:
        """The quantity and the channel of each column that has an interval."""
        boundary = "perimeter" if len(self.scene.lattice.shape) == 2 else "surface"
        shapes = ("volume", "diameter", boundary, "roundness", "major_axis", "minor_axis")
        lights = {
            f"{name}_{channel}": (name, channel) for name in _INTENSITIES for channel in range(self.scene.channels)
        }
        return {**{name: (name, None) for name in shapes}, **lights}

    def _checked(self, quantity: str, channel: int | None, others: tuple[str, ...] = ()) -> int:
        """The channel's index."""
        if one_of("quantity", quantity, others + OBJECT_QUANTITIES) not in _INTENSITIES:
            if channel is not None:
                raise ValueError(f"channel is {channel!r}, but {quantity} has no channels; leave it out")
            return 0
        if not self.scene.channels:
            raise ValueError("there are only costs, so no intensity; measure a function that looks at your image")
        if channel is None and self.scene.channels > 1:
            raise ValueError(f"the image has {self.scene.channels} channels; choose one, such as by channel=0")
        return checked_index("channel", channel or 0, self.scene.channels)

    def _power(self, quantity: str) -> int:
        ndim = len(self.scene.lattice.shape)
        powers = {"volume": ndim, "area": ndim, "perimeter": ndim - 1, "surface": ndim - 1}
        return powers.get(quantity, int(quantity in ("diameter", "major_axis", "minor_axis")))

    def _quantity(self, name: str, kind: str, of: Callable[[Groups], np.ndarray]) -> Quantity:
        power, is_size = self._power(kind), kind in ("volume", "area")
        unit = self.scene.unit_to(power) if power else {"roundness": "", "count": "objects"}.get(kind, INTENSITY_UNIT)
        run, likeliest = self._evidence.draws, self._draws.likeliest
        usual = filled(of(likeliest(run)).astype(float))

        def with_cuts() -> np.ndarray:
            drawn = filled(of(self._draws.drawn).astype(float))
            return np.where(np.isnan(drawn), usual, drawn)

        return Quantity(
            name,
            unit,
            lambda draws, sizes: usual if draws is run else of(likeliest(draws)).astype(float),
            ANY if kind in _INTENSITIES else SHARE if kind == "roundness" else POSITIVE,
            is_whole=kind == "count",
            is_conditional=True,
            per_pixel=(lambda draws: self._draws.voxel) if is_size else None,
            with_cuts=with_cuts,
        )

    def _within_region(self, quantity: str, estimate: Estimate) -> Estimate:
        """An object's correction, or its size when it exists, could otherwise make it larger than its region."""
        if quantity not in ("volume", "area"):
            return estimate
        most = self._region_size.reshape(-1, *[1] * (estimate.draws.ndim - 1))
        centre = None if estimate.centre is None else np.minimum(estimate.centre, most.mean())
        return replace(estimate, draws=np.minimum(estimate.draws, most), centre=centre)

    @cached_property
    def _region_size(self) -> np.ndarray:
        """In each draw, with the holes that objects hold."""
        place, voxel = self.scene.place(self.region), self._draws.voxel
        whole = self._evidence.estimate(Quantity("volume", "", lambda draws, sizes: sizes[:, place] * voxel, POSITIVE))
        held = np.nansum(self._draws.likeliest(self._evidence.draws).measure("volume"), 1) - whole.raw
        return whole.draws + held.clip(0)

    def _centroids(self) -> np.ndarray:
        """(axes, objects). The first pixel's centre is at 0."""
        lattice, whole = self.scene.lattice, self._draws.whole.taken(self._rows)
        centroids = np.zeros((len(lattice.shape), len(self)))
        centroids[lattice.axes] = whole.centre * min(lattice.sides)
        return np.where(whole.mass > 0, centroids, np.nan)

    def _block_labels(self, position: Position) -> np.ndarray:
        blocks, source = self._draws.blocks, self._draws
        numbers = np.zeros(len(source.leaders), self._number_type)
        if position not in source.division.blocks:
            return np.zeros(shape_of(blocks.grid.box(position)), numbers.dtype)
        numbers[self._rows] = self.numbers
        task, parts = source.division.blocks[position]
        basins, probable = task.basins(blocks), blocks.probability(task.label, blocks.grid.box(position)) > 0.5
        probable[basins.held] = True
        return np.insert(numbers[source.leaders[parts]], 0, 0)[basins.numbers] * probable


@takes(Picking)
def count(subject: Subject, **options: Any) -> Quantity:
    """The quantity "count"."""
    picking = Picking(**options)
    return _count(subject.name, cache(lambda draws: ObjectDraws(subject, draws, picking)), subject.run)


def _count(name: str, source: Callable[[Any], ObjectDraws], run: Any) -> Quantity:
    """A segmentation has no `run`, and is its own guide."""

    def in_each(draws: Any, sizes: np.ndarray) -> np.ndarray:
        return source(draws if run is None else run).likeliest(draws).number.sum(1, int)

    with_cuts = None if run is None else lambda: source(run).drawn.number.sum(1, int)
    return Quantity(name, "objects", in_each, POSITIVE, is_whole=True, with_cuts=with_cuts)


def _ratio(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return totals / np.where(counts > 0, counts, np.nan)
