"""`compare`: did it change?"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stochseg.measure.comparison import Comparison
from stochseg.uncertainty.estimate import Estimate


def compare(
    a: Estimate | Iterable[Estimate], b: Estimate | Iterable[Estimate], /, *, paired: bool = False
) -> Comparison:
    """Compare two measurements from separate images, or two groups of them.

    Parameters
    ----------
    a, b : Estimate, or a list of them
        Results of `measure`. A group holds one for each replicate, which is a specimen or a well and never an object:
        for objects, take `objects.mean("volume")` from each image. Give all images one `model`, so that the doubt
        about where an outline lies is the same in all, and cancels.
    paired : bool
        Whether the two groups hold the same specimens in the same order, such as at two visits. Only the changes within
        specimens then count, and not how they differ from each other.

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
    if not isinstance(paired, bool | np.bool_):
        raise ValueError(f"paired is {paired!r}, but it is a switch; give True or False")
    if paired and len(first) != len(second):
        raise ValueError(
            f"paired groups need the same specimens in the same order, but a has {len(first)} and b has {len(second)}; "
            "leave out those without a partner, or drop paired"
        )
    if len(units := sorted({each.unit for each in first + second})) > 1:
        raise ValueError(
            f"the measurements are in different units, {' and '.join(map(repr, units))}; "
            "measure the same quantity in all, with each image's spacing in one unit"
        )
    return Comparison(first, second, bool(paired))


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
