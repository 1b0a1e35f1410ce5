"""A measurement, as its value in every draw."""

import math
from dataclasses import dataclass

import numpy as np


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
    """

    draws: np.ndarray
    raw: np.ndarray
    quantity: str
    unit: str = ""
    is_corrected: bool = False

    @property
    def mean(self) -> float:
        return plain(self.draws.mean(0))

    @property
    def sd(self) -> float:
        return plain(self.draws.std(0))

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """The central interval that holds this share of the draws."""
        if not 0 < level < 1:
            raise ValueError(f"level is {level}, but it is a probability; give one between 0 and 1, such as 0.9")
        # Weibull's positions leave a new draw outside with just the stated probability, however few there are.
        low, high = np.quantile(self.draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
        return plain(low), plain(high)

    def rounded(self) -> tuple[str, str, str]:
        """The mean and the ends of the 90% interval, to the digits that the interval supports."""
        low, high = self.interval()
        if not 0 < high - low < math.inf:
            return f"{self.mean:.7g}", f"{low:.7g}", f"{high:.7g}"
        digits = max(1 - math.floor(math.log10(high - low)), 0)
        return f"{self.mean:.{digits}f}", f"{low:.{digits}f}", f"{high:.{digits}f}"

    def __repr__(self) -> str:
        if self.draws.ndim > 1:
            return f"<{self.quantity}: {len(self.draws)} draws of shape {self.draws.shape[1:]}>"
        mean, low, high = self.rounded()
        amount, caveat = f"{mean} {self.unit}".strip(), "" if self.is_corrected else "; not corrected for bias"
        return f"{self.quantity}: {amount} (90% interval {low} to {high}{caveat})"


def plain(values: np.ndarray) -> float:
    """A float, unless the measurement is itself an array."""
    return values if np.ndim(values) else float(values)  # type: ignore[return-value]
