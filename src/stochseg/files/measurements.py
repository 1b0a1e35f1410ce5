"""What is measured in every result, as the rows of its tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stochseg.files.tables import Row
from stochseg.measure.objects.table import Objects
from stochseg.measure.quantities import define
from stochseg.uncertainty.estimate import Estimate

_MOST_KEPT = 400  # draws of a measurement that are kept for comparisons, as evenly spaced quantiles


def objects_of(result: Any, **picking: Any) -> dict[int, Objects]:
    """Those of every region but the first, which is taken for the background."""
    regions = result.ids[1:] if hasattr(result, "objects") else []
    return {region: result.objects(region, **picking) for region in regions}


def estimates(
    result: Any, objects: dict[int, Objects] | None = None, **picking: Any
) -> Iterator[tuple[int, str, Estimate]]:
    """Each row of measurements.csv, as its region, its quantity and its estimate. A segmentation's has one draw."""
    scene, objects = result.scene, objects_of(result, **picking) if objects is None else objects

    def measured(quantity: str, region: int, **options: Any) -> Estimate:
        if isinstance(value := result.measure(quantity, region, **options), Estimate):
            return value
        values = np.array([value], float)
        return Estimate(values, values, quantity, define(quantity, region, scene, **options).unit)

    for region in result.ids:
        for name in ("volume", "fraction", "perimeter" if len(scene.lattice.shape) == 2 else "surface"):
            yield region, name, measured(name, region)
        if region != result.ids[0]:
            yield region, "count", measured("count", region, **picking)
        if len(objects.get(region, ())):
            yield region, "object_volume", objects[region].mean("volume")
        for channel in range(scene.channels):
            yield region, f"intensity_{channel}", measured("intensity", region, channel=channel)


def measurement_row(region: int, quantity: str, estimate: Estimate, converged: bool | None) -> Row:
    """`converged` is None for a segmentation, which has no intervals."""
    low, high = (None, None) if converged is None else estimate.interval(0.9)
    corrected = None if converged is None else estimate.is_corrected
    values = {"mean": estimate.mean, "low": low, "high": high, "converged": converged, "corrected": corrected}
    return {"region": region, "quantity": quantity, "unit": _ascii(estimate.unit)} | values


def kept_draws(estimate: Estimate) -> list[float]:
    count = min(len(estimate.draws), _MOST_KEPT)
    places = (2 * np.arange(count) + 1) * len(estimate.draws) // (2 * count)
    return [float(f"{value:.10g}") for value in np.sort(estimate.draws)[places]]


def size_table(measured: list[tuple[int, str, Estimate]], ndim: int) -> list[list[str]]:
    """Each region's size and fraction in words, under their headings."""
    cells: dict[int, list[str]] = {}
    for region, quantity, estimate in measured:
        if quantity in ("volume", "fraction"):
            mean, low, high = estimate.rounded()
            cells.setdefault(region, []).extend([mean, f"{low} to {high}"])
    size = f"{'area' if ndim == 2 else 'volume'} ({measured[0][2].unit})"
    table = [["region", size, "90% interval", "fraction", "90% interval"]]
    table += [[str(region), *row] for region, row in cells.items()]
    return table if len(measured[0][2].draws) > 1 else [[row[0], row[1], row[3]] for row in table]


def object_table(objects: dict[int, Objects]) -> tuple[list[Row], list[str]]:
    """The rows and the columns. The objects' numbers run on through the regions."""
    rows = list[Row]()
    for region, found in objects.items():
        columns = found.columns | {"object": found["object"] + len(rows)}
        shared = {"region": region, "length_unit": _ascii(found.scene.unit_to(1))}
        rows += [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return rows, ["region", *columns, "length_unit"]


def object_image(objects: dict[int, Objects]) -> np.ndarray:
    """Each object's number in `object_table`."""
    before, shape = 0, next(iter(objects.values())).labels.shape
    image = np.zeros(shape, np.min_scalar_type(sum(map(len, objects.values()))))
    for found in objects.values():
        np.add(found.labels, np.uint32(before), out=image, where=found.labels > 0, casting="unsafe")
        before += len(found)
    return image


def _ascii(unit: str) -> str:
    """So that the table reads alike in every encoding."""
    return unit.replace("µ", "u").replace("μ", "u").encode("ascii", "backslashreplace").decode()
