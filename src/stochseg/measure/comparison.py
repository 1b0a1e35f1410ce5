"""The result of `compare`."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stochseg.uncertainty.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARES = ("fraction", "connected", "percolates")
_LEAST_DRAWS = 8000  # a probability near 0.95 is then good to 0.003, given the measurements' own draws


class Comparison:
    """How `b` differs from `a`.

    Images under one model share the definition of an outline, and part of the instrument's doubt.

    Attributes
    ----------
    a, b : Estimate
        The two measurements, or the means of the populations that the two groups came from.
    difference, ratio : Estimate
        b - a and b / a. The ratio is inf where only `a` is zero, and 1 where both are.
    probability_of_increase, probability_of_decrease : float
        A tie counts for neither.
    replicates : two lists of Estimate
    paired : bool
    """

    def __init__(self, first: list[Estimate], second: list[Estimate], paired: bool = False) -> None:
        self.replicates, self.paired, everyone = (first, second), paired, first + second
        rng, count = np.random.default_rng(0), max(_LEAST_DRAWS, *(len(each.draws) for each in everyone))
        taken = _joint_draws(everyone, count, rng)
        groups = taken[: len(first)], taken[len(first) :]
        scores = [_student_scores(len(group), count, rng) for group in groups]
        a, b = (_group_mean(group, each) for group, each in zip(groups, scores, strict=True))
        # The wide tails of a small group reach below zero, where no size lies and a ratio would change its sign.
        floor = 0 if all((each.draws >= 0).all() for each in everyone) else -np.inf
        ceiling = 1 if a.quantity in _SHARES else np.inf
        self.a, self.b = (
            group[0] if len(group) == 1 else replace(mean, draws=mean.draws.clip(floor, ceiling))
            for group, mean in zip(self.replicates, (a, b), strict=True)
        )
        if paired:
            changes = list(map(_difference, *groups))
            self.difference = _group_mean(changes, scores[0])
            # A ratio of two means is in doubt only as far as the specimens depart from it.
            ratio = float(_ratio(np.array(a.mean), np.array(b.mean)))
            departures = [
                after.mean - np.nan_to_num(ratio, posinf=0) * before.mean for before, after in zip(*groups, strict=True)
            ]
            a, b = _group_mean(groups[0], 0 * scores[0]), _group_mean(groups[1], scores[0], departures)
        else:
            self.difference = _difference(a, b)
        centre = float(_ratio(np.array(a.mean), np.array(b.mean)))
        self.ratio = Estimate(
            _ratio(a.draws.clip(floor), b.draws.clip(floor)),
            _ratio(a.raw.clip(floor), b.raw.clip(floor)),
            f"ratio of {a.quantity}",
            is_corrected=self.difference.is_corrected,
            centre=centre,
            noise=math.hypot(_noise(b), centre * _noise(a)) / abs(a.mean) if a.mean and _has_definition(a, b) else None,
        )
        self.probability_of_increase = float((self.difference.draws > 0).mean())
        self.probability_of_decrease = float((self.difference.draws < 0).mean())

    def plot(self, names: tuple[str, str] = ("a", "b")) -> "Figure":
        """Each replicate and each side with its 90% interval, beside the distribution of the difference."""
        from stochseg.plots.comparison import estimation_plot

        return estimation_plot(self.replicates, (self.a, self.b), self.difference, self._conclusion(), names)

    def __repr__(self) -> str:
        first, second = map(len, self.replicates)
        heading = "two measurements" if first == 1 else f"groups of {first} and {second} replicates"
        heading = f"{first} pairs" if self.paired and first > 1 else heading
        rows = [f"a, {self.a}", f"b, {self.b}", str(self.difference), str(self.ratio), self._conclusion()]
        return "\n  ".join([f"Comparison of {heading}", *rows])

    def _conclusion(self) -> str:
        chance = self.probability_of_increase
        shown = "over 0.99" if chance > 0.99 else "under 0.01" if chance < 0.01 else f"{chance:.2f}"
        return f"probability of an increase: {shown}"


def _joint_draws(everyone: list[Estimate], count: int, rng: np.random.Generator) -> list[Estimate]:
    """Each with `count` draws, in an order in which those under one model share its errors and nothing else.

    Runs with one seed share other random numbers too, so those must be paired afresh.
    """

    def shuffled(length: int) -> np.ndarray:
        return rng.permutation(np.arange(count) * length // count)

    levels, instruments = {}, {}
    for name in sorted({each.definition for each in everyone if each.definition}):
        lengths = [len(each.draws) for each in everyone if each.definition == name and each.noise is not None]
        levels[name], instruments[name] = shuffled(min(lengths, default=1)), rng.standard_normal(count)
    taken = []
    for each in everyone:
        own = shuffled(len(each.draws))
        raw, draws = each.raw[own], each.draws[own]
        if each.definition:
            raw = raw if each.noise is None else each.raw[levels[each.definition]]
            scores = each.common**0.5 * instruments[each.definition] + (1 - each.common) ** 0.5 * rng.standard_normal(
                count
            )
            corrections = np.sort((each.draws - each.raw)[own])[scores.argsort().argsort()]
            # A correction that went to another draw must keep to the limits of the quantity.
            draws = (raw + corrections).clip(
                0 if each.draws.min() >= 0 else -np.inf, 1 if each.quantity in _SHARES else np.inf
            )
        taken.append(replace(each, draws=draws, raw=raw, centre=each.mean))
    return taken


def _student_scores(replicates: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """How far the mean of so few may lie from that of their population, in their standard deviations."""
    if replicates == 1:
        return np.zeros(count)
    from scipy.special import stdtrit

    return stdtrit(replicates - 1, (rng.permutation(count) + 0.5) / count) / replicates**0.5


def _group_mean(group: list[Estimate], scores: np.ndarray, values: list[float] | None = None) -> Estimate:
    """The mean of one draw from each replicate, plus Student's doubt from how their means, or these values, scatter."""
    if len(group) == 1:
        return group[0]
    means = [each.mean for each in group]
    between = scores * np.std(values or means, ddof=1)
    noise = math.hypot(*(_noise(each) / len(group) for each in group), between.std())
    return Estimate(
        np.mean([each.draws for each in group], axis=0) + between,
        np.mean([each.raw for each in group], axis=0) + between,
        group[0].quantity,
        group[0].unit,
        all(each.is_corrected for each in group),
        centre=float(np.mean(means)),
        noise=noise if _has_definition(*group) else None,
    )


def _difference(a: Estimate, b: Estimate) -> Estimate:
    return Estimate(
        b.draws - a.draws,
        b.raw - a.raw,
        f"difference in {a.quantity}",
        a.unit,
        a.is_corrected and b.is_corrected,
        a.is_whole and b.is_whole,
        b.mean - a.mean,
        math.hypot(_noise(a), _noise(b)) if _has_definition(a, b) else None,
    )


def _has_definition(*estimates: Estimate) -> bool:
    return any(each.noise is not None for each in estimates)


def _noise(estimate: Estimate) -> float:
    return estimate.budget["noise"]


def _ratio(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == below, 1.0, above / below)
