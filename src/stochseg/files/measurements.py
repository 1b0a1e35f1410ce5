"""What is measured in every result, as the rows of its tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stochseg.files.manifest import ascii_unit
from stochseg.files.tables import Row
from stochseg.fitted.scene import Scene
from stochseg.measure.objects.table import Objects
from stochseg.measure.quantities import define
from stochseg.options import Picking
from stochseg.options.command import among
from stochseg.report.annotations import number_offsets
from stochseg.uncertainty.estimate import Estimate

_PERCENTILES = [10, 50, 90]  # of local thickness, which sum up a distribution of pore sizes


def _object_regions(result: Any, options: dict[str, Any]) -> list[int]:
    """The regions whose objects are counted: those named, or else all but the background."""
    for region in (named := options.get("objects_of") or ()):
        result.scene.place(region)
    return [each for each in result.ids if (each in named if named else each != result.background)]


def objects_in(result: Any, options: dict[str, Any]) -> dict[int, Objects]:
    """By region, under the options of a run on files. A segmentation has no table of objects."""
    regions = _object_regions(result, options) if hasattr(result, "objects") else []
    return {region: result.objects(region, **among(options, Picking)) for region in regions}


def estimates(result: Any, objects: dict[int, Objects], options: dict[str, Any]) -> Iterator[tuple[int, str, Estimate]]:
    """Each row of measurements.csv, as its region, its quantity and its estimate. A segmentation's has one draw."""
    scene, counted = result.scene, _object_regions(result, options)
    measure, picking = options.get("measure") or (), among(options, Picking)

    def measured(quantity: str, region: int, **options: Any) -> Estimate:
        if isinstance(value := result.measure(quantity, region, **options), Estimate):
            return value
        values = np.array([value], float)
        return Estimate(values, values, quantity, define(quantity, region, scene, **options).unit)

    for region in result.ids:
        for name in ("volume", "fraction", "perimeter" if len(scene.lattice.shape) == 2 else "surface"):
            yield region, name, measured(name, region)
        for name in dict.fromkeys(each for each in measure if each != "thickness"):
            quantity, _, axis = name.partition("_")
            yield region, name, measured(quantity, region, **{"axis": int(axis)} if axis else {})
        if region in counted and "thickness" in measure:
            yield region, "thickness", measured("thickness", region)
            together = measured("thickness", region, percentile=_PERCENTILES)
            for place, percentile in enumerate(_PERCENTILES):
                yield region, f"thickness_d{percentile}", _entry(together, place)
        if region in counted:
            count = objects[region].count() if region in objects else measured("count", region, **picking)
            yield region, "count", count
        if len(objects.get(region, ())):
            yield region, "object_volume", objects[region].mean("volume")
        for channel in range(scene.channels):
            yield region, f"intensity_{channel}", measured("intensity", region, channel=channel)


def _entry(estimate: Estimate, place: int) -> Estimate:
    """One of an array of measurements."""
    arrays = {name: value for name, value in vars(estimate).items() if isinstance(value, np.ndarray) and value.ndim}
    return replace(estimate, **{name: value.take(place, -1) for name, value in arrays.items()})


def object_rows(columns: dict[str, np.ndarray], scene: Scene, cautions: Iterable[str]) -> tuple[list[Row], list[str]]:
    """The rows and the columns of a table of objects."""
    shared = {"length_unit": ascii_unit(scene.unit_to(1)), "cautions": " ".join(cautions)}
    cells = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) | shared for row in cells], [*columns, *shared]


def object_table(objects: dict[int, Objects], cautions: Iterable[str]) -> tuple[list[Row], list[str]]:
    """The objects' numbers run on through the regions."""
    rows = list[Row]()
    for region, offset in number_offsets(objects).items():
        found = objects[region]
        columns = {"region": np.full(len(found), region)} | found.columns | {"object": found["object"] + offset}
        own, names = object_rows(columns, found.scene, cautions)
        rows += own
    return rows, names


def object_image(objects: dict[int, Objects]) -> np.ndarray:
    """Each object's number in `object_table`."""
    highest = sum(int(np.max(found["object"], initial=0)) for found in objects.values())
    image = np.zeros(next(iter(objects.values())).labels.shape, np.min_scalar_type(highest))
    for region, offset in number_offsets(objects).items():
        labels = objects[region].labels
        np.add(labels, np.uint32(offset), out=image, where=labels > 0, casting="unsafe")
    return image
