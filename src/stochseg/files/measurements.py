"""What is measured in every result, as the rows of its tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stochseg.files.manifest import ascii_unit
from stochseg.files.tables import Row
from stochseg.measure.objects.table import Objects
from stochseg.measure.quantities import define
from stochseg.report.annotations import number_offsets
from stochseg.uncertainty.estimate import Estimate


def object_regions(result: Any, objects_of: Sequence[int] | None = None) -> list[int]:
    """The regions whose objects are counted: those named, or else all but the background."""
    for region in objects_of or ():
        result.scene.place(region)
    return [each for each in result.ids if (each in objects_of if objects_of else each != result.background)]


def objects_in(result: Any, objects_of: Sequence[int] | None = None, **picking: Any) -> dict[int, Objects]:
    """By region. A segmentation has no table of objects."""
    regions = object_regions(result, objects_of) if hasattr(result, "objects") else []
    return {region: result.objects(region, **picking) for region in regions}


def estimates(
    result: Any,
    objects: dict[int, Objects] | None = None,
    *,
    objects_of: Sequence[int] | None = None,
    measure: Sequence[str] = (),
    **picking: Any,
) -> Iterator[tuple[int, str, Estimate]]:
    """Each row of measurements.csv, as its region, its quantity and its estimate. A segmentation's has one draw."""
    scene, counted = result.scene, object_regions(result, objects_of)
    objects = objects_in(result, objects_of, **picking) if objects is None else objects

    def measured(quantity: str, region: int, **options: Any) -> Estimate:
        if isinstance(value := result.measure(quantity, region, **options), Estimate):
            return value
        values = np.array([value], float)
        return Estimate(values, values, quantity, define(quantity, region, scene, **options).unit)

    for region in result.ids:
        for name in ("volume", "fraction", "perimeter" if len(scene.lattice.shape) == 2 else "surface", *measure):
            yield region, name, measured(name, region)
        if region in counted:
            yield region, "count", measured("count", region, **picking)
        if len(objects.get(region, ())):
            yield region, "object_volume", objects[region].mean("volume")
        for channel in range(scene.channels):
            yield region, f"intensity_{channel}", measured("intensity", region, channel=channel)


def object_table(objects: dict[int, Objects], cautions: Iterable[str]) -> tuple[list[Row], list[str]]:
    """The rows and the columns. The objects' numbers run on through the regions."""
    rows, offsets = list[Row](), number_offsets(objects)
    for region, found in objects.items():
        columns = found.columns | {"object": found["object"] + offsets[region]}
        shared = {"region": region, "length_unit": ascii_unit(found.scene.unit_to(1)), "cautions": " ".join(cautions)}
        rows += [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return rows, ["region", *columns, "length_unit", "cautions"]


def object_image(objects: dict[int, Objects]) -> np.ndarray:
    """Each object's number in `object_table`."""
    highest = sum(int(np.max(found["object"], initial=0)) for found in objects.values())
    image = np.zeros(next(iter(objects.values())).labels.shape, np.min_scalar_type(highest))
    for region, offset in number_offsets(objects).items():
        labels = objects[region].labels
        np.add(labels, np.uint32(offset), out=image, where=labels > 0, casting="unsafe")
    return image
