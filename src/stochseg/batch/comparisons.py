"""The measurements of many images in one unit, and their comparison between groups."""

import logging
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.geometry import METRES
from stochseg.files.manifest import TabledEstimate
from stochseg.files.tables import Row
from stochseg.measure.comparison import Comparison
from stochseg.uncertainty.estimate import Estimate

log = logging.getLogger("stochseg")

_MOST_NAMED = 3  # images or measurements in one message


class ImageEstimate(NamedTuple):
    """One measurement of one image."""

    image: str
    time: int | None
    group: str
    specimen: str
    cautions: list[str]
    value: TabledEstimate


class GroupComparison(NamedTuple):
    row: Row  # of comparisons.csv
    comparison: Comparison


def common_unit(units: Iterable[str]) -> str:
    """The commonest unit of length, and of equally common ones the shortest."""
    lengths = Counter(length for unit in units if (length := unit.partition("^")[0]) in METRES)
    return max(sorted(lengths, key=METRES.__getitem__), key=lengths.__getitem__, default="")


def estimate_in(unit: str, value: TabledEstimate) -> TabledEstimate:
    """In another unit of length, so that a column can be averaged. Pixels stay pixels."""
    length, mark, power = value.unit.partition("^")
    if length == unit or length not in METRES:
        return value
    factor = (METRES[length] / METRES[unit]) ** int(power or 1)
    numbers = {name: getattr(value, name) for name in ("mean", "low", "high", "draws", "raw", "noise")}
    scaled = {name: np.multiply(each, factor).tolist() for name, each in numbers.items() if each is not None}
    budget = {source: sd * factor for source, sd in value.budget.items()}
    return replace(value, **scaled, budget=budget, unit=unit + mark + power)


def object_in(unit: str, row: Row, powers: dict[str, int]) -> Row:
    """A row of objects in another unit of length. `powers` gives each column's."""
    if row["length_unit"] not in METRES.keys() - {unit}:
        return row
    factor = METRES[row["length_unit"]] / METRES[unit]
    sizes = {name: row[name] * factor**power for name, power in powers.items() if isinstance(row.get(name), float)}
    return row | sizes | {"length_unit": unit}


def comparisons(estimates: list[ImageEstimate], groups: Collection[str]) -> list[GroupComparison]:
    """Each later group against each earlier one, for every measurement. What cannot be compared is told.

    `groups` has an entry for each input. If no two are alike, the images themselves are compared.
    """
    compared, unpaired, omitted = [], [], dict[tuple[str, str], list[str]]()
    for head, first, second in _sides(estimates, groups):
        may_be_single = len(set(groups)) == len(groups) and (first + second)[0].value.low is not None
        names, a, b = f"{head['a']} and {head['b']}", _by_specimen(first), _by_specimen(second)
        if paired := bool(a.keys() & b.keys()):
            if alone := sorted(a.keys() ^ b.keys()):
                unpaired.append(
                    f"{names} are compared in pairs, so without {_listed(alone)}, which only one of them has."
                )
            a, b = ({name: side[name] for name in a if name in b} for side in (a, b))
        used = [each for side in (a, b) for images in side.values() for each in images]
        if len(units := sorted({each.value.unit for each in used})) > 1:
            obstacle = f"some sizes are in {units[0]} and some in {units[1]}; give all images a pixel size"
        elif not all(np.isfinite(each.value.estimate().draws).all() for each in used):
            obstacle = "some images have no such measurement"
        elif min(len(a), len(b)) < 2 - may_be_single:
            smaller = head["a" if len(a) < len(b) else "b"]
            obstacle = f"{smaller} has fewer than two replicates with such a measurement, so their spread is not known"
        else:
            comparison = Comparison(list(map(_mean, a.values())), list(map(_mean, b.values())), paired)
            counts = {"n_a": len(a), "n_b": len(b), "paired": paired}
            compared.append(GroupComparison(head | counts | _figures(comparison) | _caveats(used), comparison))
            continue
        omitted.setdefault((names, obstacle), []).append(f"{head['quantity']} of region {head['region']}")
    for remark in dict.fromkeys(unpaired):
        log.warning(remark)
    for (names, obstacle), measurements in omitted.items():
        log.warning(f"{names} are not compared in {_listed(list(dict.fromkeys(measurements)))}: {obstacle}.")
    return compared


def _sides(
    estimates: list[ImageEstimate], groups: Collection[str]
) -> Iterator[tuple[Row, list[ImageEstimate], list[ImageEstimate]]]:
    """Where an image has no objects, it has no mean of them either, and is left out of that comparison alone."""
    has_time, measurements = any(each.time is not None for each in estimates), dict[Any, list[ImageEstimate]]()
    for each in estimates:
        measurements.setdefault((each.time, each.value.region, each.value.quantity), []).append(each)
    for (time, region, quantity), alike in measurements.items():
        for a, b in combinations(dict.fromkeys(groups), 2):
            head = ({"time": time} if has_time else {}) | {"region": region, "quantity": quantity, "a": a, "b": b}
            first, second = ([each for each in alike if each.group == group] for group in (a, b))
            if first or second:
                yield head, first, second


def _by_specimen(estimates: list[ImageEstimate]) -> dict[str, list[ImageEstimate]]:
    """An image of no named specimen is one by itself."""
    specimens: dict[str, list[ImageEstimate]] = {}
    for each in estimates:
        specimens.setdefault(each.specimen or each.image, []).append(each)
    return specimens


def _mean(images: list[ImageEstimate]) -> Estimate:
    """The fields of one specimen are one replicate."""
    first, *others = everyone = [each.value.estimate() for each in images]
    if not others:
        return first
    count = min(len(each.draws) for each in everyone)
    draws, raw = (np.mean([getattr(each, name)[:count] for each in everyone], 0) for name in ("draws", "raw"))
    return replace(first, draws=draws, raw=raw, centre=float(np.mean([each.mean for each in everyone])))


def _figures(comparison: Comparison) -> Row:
    """A ratio to what may be zero has no upper end, and its cell stays empty."""
    row = {"unit": comparison.a.unit, "mean_a": comparison.a.mean, "mean_b": comparison.b.mean}
    for name, estimate in (("difference", comparison.difference), ("ratio", comparison.ratio)):
        values = (value if math.isfinite(value) else None for value in (estimate.mean, *estimate.interval(0.9)))
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    return row | {"probability_of_increase": comparison.probability_of_increase}


def _caveats(used: list[ImageEstimate]) -> Row:
    images: dict[str, list[str]] = {}
    for each in used:
        for caution in each.cautions:
            images.setdefault(caution, []).append(each.image)
    converged = None if used[0].value.converged is None else all(each.value.converged for each in used)
    return {"converged": converged, "cautions": " ".join(f"{_listed(names)}: {text}" for text, names in images.items())}


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
