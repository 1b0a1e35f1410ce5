"""A measurement, as its value in every draw."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np

_MOST_SHOWN = 4  # entries of an array, which then fit on one line
_MOST_KEPT = 400  # draws in a summary
_STUCK = (
    "Much of the width is disagreement between chains that did not converge. Mark a pixel where they differ, "
    "or raise max_sweeps."
)
_ADVICE = {
    "noise": "Most of the width is noise. A longer exposure, or more specimens for a group, would narrow it.",
    "instrument": "Most of the width comes from blur and from detail too fine to see. Finer pixels or sharper optics "
    "would narrow it.",
    "definition": "Most of the width is doubt about where the outline lies. Calibrating on a few outlined images, or "
    "an audit, would settle it, and it largely cancels when images under one model are compared.",
}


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
        Whether simulations or a calibration have taken out the bias. If not, and `noise` is None, the interval holds
        only the doubt within the stated energy, and may be too narrow.
    is_whole : bool
        Whether it is a count, or a yes (1) or no (0). The mean of a yes or no is the probability of yes.
    centre : float or None
        What `mean` gives in place of the draws' mean. A ratio's draws need not have one, so it has that of the means.
    noise : float or None
        The standard deviation among exact draws, if `raw` also holds doubt about the model. See `budget`.
    definition : str or None
        Names the model. Where two estimates have the same, and doubt about it, their n-th draws took the same
        definition of an outline, and `compare` pairs them.
    common : float
        The share of the instrument's variance that all images under that model have in common.
    disagreement : float
        The standard deviation between chains that did not converge. It is part of the budget's "noise".
    """

    draws: np.ndarray
    raw: np.ndarray
    quantity: str
    unit: str = ""
    is_corrected: bool = False
    is_whole: bool = False
    centre: float | None = None
    noise: float | None = None
    definition: str | None = None
    common: float = 0.0
    disagreement: float = 0.0

    @property
    def mean(self) -> float:
        with np.errstate(invalid="ignore"):
            return plain(self.draws.mean(0)) if self.centre is None else self.centre

    @property
    def sd(self) -> float:
        return spread(self.draws)

    @property
    def budget(self) -> dict[str, float]:
        """The standard deviation that each source of doubt gives. They add in quadrature to `sd`.

        "noise" is the scatter that the stated energy allows, and for a group also that between its replicates.
        "instrument" is what simulated images add for blur, contrast and detail too fine to see. "definition" is the
        doubt about where an outline lies and which pieces belong, and is 0 where the model explains the image.
        """
        with np.errstate(invalid="ignore"):
            drawn = np.square(spread(self.raw))
            noise = drawn if self.noise is None else np.fmin(np.square(self.noise), drawn)
            parts = np.array([noise, np.square(spread(self.draws - self.raw)), drawn - noise])
            # Limits, rounding and chance keep the parts from adding up exactly.
            shares = np.nan_to_num(parts / parts.sum(0))
        shares[0] += shares.sum(0) == 0
        sds = np.sqrt(shares) * np.where(shares > 0, self.sd, 0)
        return dict(zip(_ADVICE, map(plain, sds), strict=True))

    @property
    def advice(self) -> str:
        """What would narrow the interval most. Empty if it has no width."""
        variances = {source: np.nansum(np.square(sd)) for source, sd in self.budget.items()}
        if np.square(self.disagreement).sum() > max(variances.values()) / 2:
            return _STUCK
        return _ADVICE[max(variances, key=variances.__getitem__)] if any(variances.values()) else ""

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """The central interval that holds this share of the draws."""
        if not 0 < level < 1:
            raise ValueError(f"level is {level}, but it is a probability; give one between 0 and 1, such as 0.9")
        # Weibull's positions leave a new draw outside with just the stated probability, however few there are.
        # Between whole numbers, or beside an infinite one, there is nothing to interpolate.
        ends = np.clip((len(self.draws) + 1) * np.array([1 - level, 1 + level]) / 2 - 1, 0, len(self.draws) - 1)
        ordered, below, above = np.sort(self.draws, 0), np.floor(ends).astype(int), np.ceil(ends).astype(int)
        with np.errstate(invalid="ignore"):
            between = (ordered[below].T + (ends - below) * (ordered[above] - ordered[below]).T).T
        low, high = np.where(np.isfinite(between) & (not self.is_whole), between, ordered[[below[0], above[1]]])
        undefined = np.isnan(ordered[-1])
        return plain(np.where(undefined, np.nan, low)), plain(np.where(undefined, np.nan, high))

    def with_unit(self, unit: str) -> "Estimate":
        """The same numbers under another unit's name, for a function of your own or costs, which have none."""
        return replace(self, unit=unit)

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON, with enough of the draws for `compare`.

        :meta private:
        """
        # Draws that hold a model's levels must keep their numbers.
        kept = slice(_MOST_KEPT) if self.noise is not None else slice(None, None, -(-len(self.draws) // _MOST_KEPT))
        arrays = {"draws": self.draws[kept], "raw": self.raw[kept], "centre": self.mean, "noise": self.noise}
        arrays["disagreement"] = self.disagreement
        return asdict(self) | {name: np.asarray(value).tolist() for name, value in arrays.items()}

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
        is_exact = not self.is_corrected and self.noise is None
        amount, caveat = f"{mean} {self.unit}".strip(), "; not corrected for bias" if is_exact else ""
        return f"{self.quantity}: {amount} (90% interval {low} to {high}{caveat})"


def rounded(mean: float, low: float, high: float, *, is_whole: bool) -> tuple[str, str, str]:
    """To two digits of the interval's width. A count keeps all of its whole digits."""
    if is_whole:
        middle = round(mean, 0 if high - low >= 10 else 1 if high - low >= 2 else 2)
        return f"{middle:z.2f}".rstrip("0").rstrip("."), f"{low:z.0f}", f"{high:z.0f}"
    # A width near the rounding error of the sums is none.
    if not (math.isfinite(low) and math.isfinite(high) and high - low > 1e-9 * abs(mean)):
        style = ".7g" if math.isclose(low, mean) and math.isclose(mean, high) else ".3g"
    elif -7 < (place := math.floor(math.log10(high - low))) < 12:
        # However wide the interval, the mean keeps two digits, and so do the ends of a size or a ratio.
        fine = min(max(math.floor(math.log10(abs(mean))), place - 2), place) if mean else place
        places = fine, *[fine if low > 0 else place] * 2
        texts = (
            f"{round(float(value), 1 - at):z.{max(1 - at, 0)}f}"
            for value, at in zip((mean, low, high), places, strict=True)
        )
        return cast(tuple[str, str, str], tuple(texts))
    else:
        style = f".{math.floor(math.log10(max(abs(low), abs(high)))) - place + 1}e"
    return f"{mean:z{style}}", f"{low:z{style}}", f"{high:z{style}}"


def spread(values: np.ndarray) -> float:
    """The standard deviation along the first axis, which is infinite if a value is."""
    with np.errstate(invalid="ignore"):
        return plain(np.where(np.isinf(values).any(0), np.inf, values.std(0)))


def plain(values: np.ndarray) -> float:
    """A float, unless the measurement is itself an array."""
    return values if np.ndim(values) else float(values)  # type: ignore[return-value]
