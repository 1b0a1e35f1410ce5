"""`compare`: did it change?"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stochseg.measure.comparison import Comparison
from stochseg.uncertainty.estimate import Estimate


def compare(a: Estimate | Iterable[Estimate], b: Estimate | Iterable[Estimate], /) -> Comparison:
    """Compare two measurements from separate images, or two groups of them.

    Parameters
    ----------
    a, b : Estimate, or a list of them
        Results of `measure`. A group holds one for each replicate, which is a specimen or a well and never an object:
        for objects, take `objects.mean("volume")` from each image. Segment all images `like` one of them.

    Returns
    -------
    Comparison
        Of `b` against `a`: `difference`, `ratio` and `probability_of_increase`.
    """
    first, second = _replicates(a, "a"), _replicates(b, "b")
    if isinstance(a, Estimate) != isinstance(b, Estimate):
        raise ValueError(
            "one side is a single measurement and the other a group, so the first has no spread between replicates; "
            "give two measurements, or two groups"
        )
    if len(units := sorted({each.unit for each in first + second})) > 1:
        raise ValueError(
            f"the measurements are in different units, {' and '.join(map(repr, units))}; "
            "measure the same quantity in all, with each image's spacing in one unit"
        )
    return Comparison(first, second)


def _replicates(given: object, name: str) -> list[Estimate]:
    members: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    for each in members:
        if not isinstance(each, Estimate):
            raise ValueError(
                f"{name} holds a {type(each).__name__}, which has no draws; give results of Posterior.measure"
            )
        if each.draws.ndim > 1:
            raise ValueError(
                f"{name} holds a {each.quantity} of shape {each.draws.shape[1:]}, not one number; choose one channel, "
                'and since objects are no replicates, take their mean, as in objects.mean("volume")'
            )
        if not np.isfinite(each.draws).all():
            raise ValueError(f"{name} holds a {each.quantity} with NaN or inf in its draws; measure finite numbers")
    if not isinstance(given, Estimate) and len(members) < 2:
        raise ValueError(
            f"{name} is a group of {len(members)}, which shows no spread between replicates; give at least two "
            "specimens or wells, or compare two measurements without lists"
        )
    return members
