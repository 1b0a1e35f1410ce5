"""The result of `compare`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stochseg.uncertainty.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_DRAWS = 8000  # a probability near 0.95 is then good to 0.003, given the measurements' own draws


class Comparison:
    """How `b` differs from `a`. The errors of separate images are taken to be independent.

    Attributes
    ----------
    a, b : Estimate
        The two measurements, or the means of the populations that the two groups came from.
    difference, ratio : Estimate
        b - a and b / a. The ratio is inf where only `a` is zero, and 1 where both are.
    probability_of_increase, probability_of_decrease : float
        A tie counts for neither.
    replicates : two lists of Estimate
    """

    def __init__(self, first: list[Estimate], second: list[Estimate]) -> None:
        self.replicates, everyone = (first, second), first + second
        # Runs with one seed share random numbers, so their draws must be paired afresh.
        rng, count = np.random.default_rng(0), max(_LEAST_DRAWS, *(len(each.draws) for each in everyone))
        a, b = (_group_mean(group, count, rng) for group in self.replicates)
        # The wide tails of a small group reach below zero, where no size lies and a ratio would change its sign.
        floor = 0 if all((each.draws >= 0).all() for each in everyone) else -np.inf
        ceiling = 1 if a.quantity in ("fraction", "connected", "percolates") else np.inf
        self.a, self.b = (
            group[0] if len(group) == 1 else replace(mean, draws=mean.draws.clip(floor, ceiling))
            for group, mean in zip(self.replicates, (a, b), strict=True)
        )
        is_corrected = a.is_corrected and b.is_corrected
        self.difference = Estimate(
            b.draws - a.draws,
            b.raw - a.raw,
            f"difference in {a.quantity}",
            a.unit,
            is_corrected,
            a.is_whole and b.is_whole,
            self.b.mean - self.a.mean,
        )
        self.ratio = Estimate(
            _ratio(a.draws.clip(floor), b.draws.clip(floor)),
            _ratio(a.raw.clip(floor), b.raw.clip(floor)),
            f"ratio of {a.quantity}",
            is_corrected=is_corrected,
            centre=float(_ratio(np.array(self.a.mean), np.array(self.b.mean))),
        )
        self.probability_of_increase = float((self.difference.draws > 0).mean())
        self.probability_of_decrease = float((self.difference.draws < 0).mean())

    def plot(self, names: tuple[str, str] = ("a", "b")) -> "Figure":
        """Each replicate and each side with its 90% interval, beside the distribution of the difference."""
        from stochseg.plots.comparison import estimation_plot

        return estimation_plot(self.replicates, (self.a, self.b), self.difference, self._verdict(), names)

    def __repr__(self) -> str:
        first, second = map(len, self.replicates)
        heading = "two measurements" if first == 1 else f"groups of {first} and {second} replicates"
        rows = [f"a, {self.a}", f"b, {self.b}", str(self.difference), str(self.ratio), self._verdict()]
        return "\n  ".join([f"Comparison of {heading}", *rows])

    def _verdict(self) -> str:
        chance = self.probability_of_increase
        shown = "over 0.99" if chance > 0.99 else "under 0.01" if chance < 0.01 else f"{chance:.2f}"
        return f"probability of an increase: {shown}"


def _group_mean(group: list[Estimate], count: int, rng: np.random.Generator) -> Estimate:
    """The mean of one draw from each replicate, plus Student's doubt about the mean of so few."""
    from scipy.special import stdtrit

    picks = [rng.permutation(np.arange(count) * len(each.draws) // count) for each in group]
    draws = np.mean([each.draws[pick] for each, pick in zip(group, picks, strict=True)], axis=0)
    raw = np.mean([each.raw[pick] for each, pick in zip(group, picks, strict=True)], axis=0)
    if len(group) > 1:
        scores = stdtrit(len(group) - 1, (rng.permutation(count) + 0.5) / count) / len(group) ** 0.5
        draws += scores * np.std([each.mean for each in group], ddof=1)
        raw += scores * np.std([each.raw.mean() for each in group], ddof=1)
    first, is_corrected = group[0], all(each.is_corrected for each in group)
    centre = float(np.mean([each.mean for each in group]))
    return Estimate(draws, raw, first.quantity, first.unit, is_corrected, first.is_whole and len(group) == 1, centre)


def _ratio(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == below, 1.0, above / below)
