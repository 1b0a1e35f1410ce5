"""`audit`: pixels for a person to check."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from stochseg.api.running import generator
from stochseg.measure.audit.points import Candidates, candidates_of, probability_in, relative_chances, systematic_sample
from stochseg.measure.audit.result import FEWEST_ANSWERS, Audit
from stochseg.results.base import RunResult

_MOST_POINTS = 10_000


def audit(results: RunResult | Iterable[RunResult], /, points: int = 100, rng: Any = None) -> Audit:
    """Pick pixels for a person to check. Their answers give a size that holds however wrong the model is.

    Parameters
    ----------
    results : a result of `sample` or `segment`, or a list of them
        A list is audited for its total.
    points : int
        How many to ask about. Four times as many give an interval of half the width, or less.
    rng : int or Generator

    Returns
    -------
    Audit
        Show its `points` without the result, and pass the answers to its `measure`.
    """
    if not isinstance(points, Integral) or not FEWEST_ANSWERS <= points <= _MOST_POINTS:
        raise ValueError(f"points is {points!r}; give a whole number from {FEWEST_ANSWERS} to {_MOST_POINTS}")
    random, parts, sizes, pixel_sizes = generator(rng), [], [], []
    kinds: set[tuple[tuple[int, ...], str]] = set()
    for result in results if isinstance(results, Iterable) else [results]:
        if not isinstance(result, RunResult):
            raise ValueError(f"a {type(result).__name__} cannot be audited; give results of sample or segment")
        lattice = result.scene.lattice
        kinds.add((result.ids, result.scene.unit_to(len(lattice.shape))))
        if len(kinds) > 1:
            first, second = (f"regions {ids} in {unit}" for ids, unit in sorted(kinds))
            raise ValueError(f"some results have {first} and others {second}, so they have no total; audit each kind")
        parts.append(candidates_of(result, points, random))
        pixel_sizes.append(math.prod(lattice.spacing))
        whole = probability_in(result, (slice(None),) * len(lattice.shape))
        sizes.append(np.asarray(whole.sum(tuple(range(1, whole.ndim)), dtype=float)) * pixel_sizes[-1])
    if not parts:
        raise ValueError("the list of results is empty, so there is nothing to audit; give at least one")
    images = np.repeat(np.arange(len(parts)), [len(part.points) for part in parts])
    pixel_size, found = np.take(pixel_sizes, images), Candidates.joined(parts)
    found = found._replace(pixels=found.pixels * pixel_size)
    by_depth = np.lexsort((found.risk, found.depth))
    chosen, chances = systematic_sample(relative_chances(found)[by_depth], points, random)
    shuffled = random.permutation(len(chosen))
    chosen, (ids, unit) = by_depth[chosen][shuffled], kinds.pop()
    return Audit(
        points=found.points[chosen],
        images=images[chosen],
        ids=ids,
        unit=unit,
        sizes=np.sum(sizes, axis=0),
        expected=found.probability[chosen].astype(float),
        weights=found.pixels[chosen] / chances[shuffled],
        pixel_sizes=pixel_size[chosen],
        order=np.argsort(shuffled),
    )
