"""A measurement, as its value in every draw."""

import math
from dataclasses import dataclass, replace

import numpy as np

_MOST_SHOWN = 4  # entries of an array, which then fit on one line


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A number with its doubt.

    Attributes
    ----------
    draws : ndarray
        Its value in each draw, along the first axis.
        Corrected for bias, and widened, where that is possible.
    raw : ndarray
        The same without the correction.
    quantity, unit : str
    is_corrected : bool
        If not, the interval holds only the doubt within the stated energy, and may be too narrow.
    is_whole : bool
        Whether it is a count, or a yes (1) or no (0). The mean of a yes or no is the probability of yes.
    centre : float or None
        What `mean` gives in place of the draws' mean. A ratio's draws need not have one, so it has that of the means.
    """

    draws: np.ndarray
    raw: np.ndarray
    quantity: str
    unit: str = ""
    is_corrected: bool = False
    is_whole: bool = False
    centre: float | None = None

    @property
    def mean(self) -> float:
        return plain(self.draws.mean(0)) if self.centre is None else self.centre

    @property
    def sd(self) -> float:
        with np.errstate(invalid="ignore"):
            return plain(np.where(np.isinf(self.draws).any(0), np.inf, self.draws.std(0)))

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """The central interval that holds this share of the draws."""
        if not 0 < level < 1:
            raise ValueError(f"level is {level}, but it is a probability; give one between 0 and 1, such as 0.9")
        # Weibull's positions leave a new draw outside with just the stated probability, however few there are.
        # Between whole numbers, or beside an infinite one, there is nothing to interpolate.
        ends = np.clip((len(self.draws) + 1) * np.array([1 - level, 1 + level]) / 2 - 1, 0, len(self.draws) - 1)
        ordered, below, above = np.sort(self.draws, 0), np.floor(ends).astype(int), np.ceil(ends).astype(int)
        if self.is_whole or np.isinf(ordered[[0, -1]]).any():
            low, high = ordered[below[0]], ordered[above[1]]
        else:
            low, high = (
                ordered[i] + (end - i) * (ordered[j] - ordered[i]) for end, i, j in zip(ends, below, above, strict=True)
            )
        undefined = np.isnan(ordered[-1])
        return plain(np.where(undefined, np.nan, low)), plain(np.where(undefined, np.nan, high))

    def with_unit(self, unit: str) -> "Estimate":
        """The same numbers under another unit's name, for a function of your own or costs, which have none."""
        return replace(self, unit=unit)

    def rounded(self) -> tuple[str, str, str]:
        """The mean and the ends of the 90% interval, to the digits that the interval supports.

        For an array of measurements, each of the three is a list in brackets.
        """
        numbers = np.reshape([self.mean, *self.interval()], (3, -1)).T
        if self.draws.ndim == 1:
            return rounded(*numbers[0], is_whole=self.is_whole)
        rows = [rounded(*row, is_whole=self.is_whole) for row in numbers]
        mean, low, high = (f"[{', '.join(row[part] for row in rows)}]" for part in range(3))
        return mean, low, high

    def __repr__(self) -> str:
        if self.draws.ndim > 2 or self.draws[0].size > _MOST_SHOWN:
            return f"<{self.quantity}: {len(self.draws)} draws of shape {self.draws.shape[1:]}>"
        mean, low, high = self.rounded()
        amount, caveat = f"{mean} {self.unit}".strip(), "" if self.is_corrected else "; not corrected for bias"
        return f"{self.quantity}: {amount} (90% interval {low} to {high}{caveat})"


def rounded(mean: float, low: float, high: float, *, is_whole: bool) -> tuple[str, str, str]:
    """To two digits of the interval's width. A count keeps all of its whole digits."""
    if is_whole:
        middle = round(mean, 0 if high - low >= 10 else 2)
        return f"{middle:z.2f}".rstrip("0").rstrip("."), f"{low:z.0f}", f"{high:z.0f}"
    # A width near the rounding error of the sums is none.
    if not (math.isfinite(low) and math.isfinite(high) and high - low > 1e-9 * abs(mean)):
        style = ".7g" if math.isclose(low, mean) and math.isclose(mean, high) else ".3g"
    elif -7 < (place := math.floor(math.log10(high - low))) < 12:
        mean, low, high = (round(float(value), 1 - place) for value in (mean, low, high))
        style = f".{max(1 - place, 0)}f"
    else:
        style = f".{math.floor(math.log10(max(abs(low), abs(high)))) - place + 1}e"
    return f"{mean:z{style}}", f"{low:z{style}}", f"{high:z{style}}"


def plain(values: np.ndarray) -> float:
    """A float, unless the measurement is itself an array."""
    return values if np.ndim(values) else float(values)  # type: ignore[return-value]
