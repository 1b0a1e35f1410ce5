"""The measurements of many images in one unit, and their comparison between groups."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from stochseg.core.geometry import METRES
from stochseg.files.tables import Row
from stochseg.measure.comparison import Comparison
from stochseg.uncertainty.estimate import Estimate


def common_unit(rows: Sequence[Row]) -> str:
    """The commonest unit of length, and of equally common ones the shortest."""
    lengths = Counter(length for row in rows if (length := row["unit"].partition("^")[0]) in METRES)
    return max(sorted(lengths, key=METRES.__getitem__), key=lengths.__getitem__, default="")


def object_in(unit: str, row: Row) -> Row:
    """A row of objects.csv in another unit of length. Pixels stay pixels."""
    if row["length_unit"] not in METRES:
        return row
    factor = METRES[row["length_unit"]] / METRES[unit]
    powers = {"volume": 3 if "centroid_2" in row else 2, "diameter": 1, "centroid": 1}
    sizes = {name: row[name] * factor**power for name in row if (power := powers.get(name.partition("_")[0]))}
    return row | sizes | {"length_unit": unit}


def in_one_unit(rows: Sequence[Row]) -> list[Row]:
    """Sizes in the commonest unit of length, so that a column can be averaged. Pixels stay pixels."""
    common = common_unit(rows)

    def converted(row: Row) -> Row:
        length, mark, power = row["unit"].partition("^")
        if length == common or length not in METRES:
            return row
        factor = (METRES[length] / METRES[common]) ** int(power or 1)
        numbers = [name for name in ("mean", "low", "high", "draws") if row[name] is not None]
        return (
            row | {name: np.multiply(row[name], factor).tolist() for name in numbers} | {"unit": common + mark + power}
        )

    return list(map(converted, rows))


def comparisons(rows: Sequence[Row], groups: Collection[str]) -> Iterator[tuple[Row, Comparison | str]]:
    """Each later group against each earlier one, for every measurement. Where that cannot be done, the reason.

    `groups` has an entry for each image. If no two are alike, the images themselves are compared.
    """
    are_single = len(set(groups)) == len(groups) and rows[0]["low"] is not None
    measurements: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        measurements.setdefault((row.get("time"), row["region"], row["quantity"]), []).append(row)
    for (time, region, quantity), alike in measurements.items():
        for a, b in combinations(dict.fromkeys(groups), 2):
            first, second = ([row for row in alike if row["group"] == group] for group in (a, b))
            head = {"time": time} if "time" in alike[0] else {}
            head |= {"region": region, "quantity": quantity, "a": a, "b": b, "n_a": len(first), "n_b": len(second)}
            if len(units := sorted({row["unit"] for row in first + second})) > 1:
                yield head, f"some sizes are in {units[0]} and some in {units[1]}; give all images a pixel size"
            elif not all(np.isfinite(row["draws"]).all() for row in first + second):
                yield head, f"some images have no {quantity}"
            elif min(len(first), len(second)) < 2 - are_single:
                yield head, f"{a if len(first) < len(second) else b} has too few images to show the spread between them"
            else:
                comparison = Comparison(list(map(_estimate, first)), list(map(_estimate, second)))
                converged = None if first[0]["converged"] is None else all(row["converged"] for row in first + second)
                yield head | _summary(comparison) | {"converged": converged}, comparison


def _estimate(row: Row) -> Estimate:
    draws = np.array(row["draws"], float)
    return Estimate(draws, draws, row["quantity"], row["unit"], bool(row["corrected"]), centre=row["mean"])


def _summary(comparison: Comparison) -> Row:
    row = {"unit": comparison.a.unit, "mean_a": comparison.a.mean, "mean_b": comparison.b.mean}
    for name, estimate in (("difference", comparison.difference), ("ratio", comparison.ratio)):
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), (estimate.mean, *estimate.interval(0.9)), strict=True))
    return row | {"probability_of_increase": comparison.probability_of_increase}
