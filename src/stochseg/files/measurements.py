"""What is measured in every result, as the rows of its tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stochseg.files.tables import Row
from stochseg.results.objects import Objects
from stochseg.results.posterior import Posterior
from stochseg.results.quantities import define
from stochseg.uncertainty.estimate import Estimate

_MOST_KEPT = 400  # draws of a measurement that are kept for comparisons, as evenly spaced quantiles


def objects_of(result: Any, **picking: Any) -> dict[int, Objects]:
    """Those of every region but the lowest, which is taken for the background."""
    regions = sorted(result.ids)[1:] if isinstance(result, Posterior) else []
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

    for region in sorted(result.ids):
        for name in ("volume", "fraction", "perimeter" if len(scene.lattice.shape) == 2 else "surface"):
            yield region, name, measured(name, region)
        if region != min(result.ids):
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


def object_table(objects: dict[int, Objects]) -> tuple[list[str], list[Row], np.ndarray]:
    """The columns, the rows and the image of the objects' numbers, which run on through the regions."""
    scene, rows = next(iter(objects.values())).scene, list[Row]()
    image = np.zeros(scene.lattice.shape, np.min_scalar_type(sum(map(len, objects.values()))))
    for region, found in objects.items():
        np.add(found.labels, np.uint32(len(rows)), out=image, where=found.labels > 0, casting="unsafe")
        columns = found.columns | {"object": found["object"] + len(rows)}
        shared = {"region": region, "length_unit": _ascii(scene.unit_to(1))}
        rows += [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return ["region", *columns, "length_unit"], rows, image


def _ascii(unit: str) -> str:
    """So that the table reads alike in every encoding."""
    return unit.replace("µ", "u").replace("μ", "u").encode("ascii", "backslashreplace").decode()
