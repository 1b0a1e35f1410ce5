"""What predictions on held-out marks say of a classifier: its Dice, its error bars, and whether more marks help."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from stochseg.core.doubt import Doubt

# Errors of size are shares of it, and levels are in log odds.
_USUAL_ERROR, _USUAL_CASES = 0.1, 2  # what is assumed of any classifier, and for how many cases that counts
_ERROR_FROM_STROKES = 0.15  # in the regions' shares, which strokes do not show
_LEVELS = np.geomspace(0.1, 5.0, 30)
_NINETY = NormalDist().inv_cdf(0.95)
_LEVEL_PART = 0.8  # of the doubt's variance that lies in its levels; the rest varies from place to place
_LEAST_SHARE = 1e-3
_WORTHWHILE = 0.04  # the lead in Dice of the marks that were learned over those held out


def object_dice(found: np.ndarray, marked: np.ndarray, weights: np.ndarray, regions: int) -> float:
    """The mean Dice of all regions but the largest, from weighted pixels whose regions count from 0."""
    both, ours, theirs = (
        np.bincount(each, own, regions)
        for each, own in ((marked, weights * (found == marked)), (found, weights), (marked, weights))
    )
    counted = (np.arange(regions) != theirs.argmax()) & (ours + theirs > 0)
    return float((2 * both[counted] / (ours + theirs)[counted]).mean()) if counted.any() else 1.0


class HeldOut(NamedTuple):
    """Marks, and the log odds that networks which never saw them give them."""

    log_odds: np.ndarray  # (regions, marks)
    regions: np.ndarray  # from 0 up
    weights: np.ndarray  # such that each region counts by its size

    def part(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(self.log_odds[:, chosen], self.regions[chosen], self.weights[chosen])

    def dice(self, found: np.ndarray | None = None) -> float:
        """Of these log odds, or of other regions for the same marks."""
        found = self.log_odds.argmax(0) if found is None else found
        return object_dice(found, self.regions, self.weights, len(self.log_odds))

    def size_errors(self) -> np.ndarray:
        """Of each region, against the mean of the size that is found and the marked one. NaN if it has no marks."""
        ours, theirs = (
            np.bincount(each, self.weights, len(self.log_odds)) for each in (self.log_odds.argmax(0), self.regions)
        )
        return 2 * abs(ours - theirs) / np.where(theirs, ours + theirs, np.nan)


class SizeErrors(NamedTuple):
    """The held-out errors in one region's size."""

    errors: np.ndarray  # of each case
    images: int
    is_outlined: bool

    def expected(self) -> tuple[float, float]:
        """For a new image: the standard deviation from image to image, and of what all have in common."""
        # With few images, a network that lacks one of them errs more than the mean of all five does. With many the
        # held-out errors are too kind, since the offsets were fitted to them.
        factor = 1.1 - 1.3 / max(self.images, 5)
        own = float(np.sqrt(np.mean(np.r_[factor * self.errors, [_USUAL_ERROR] * _USUAL_CASES] ** 2)))
        return own, math.hypot(
            own / (self.images + _USUAL_CASES) ** 0.5, 0 if self.is_outlined else _ERROR_FROM_STROKES
        )

    def held(self) -> int:
        """How many of the cases lie in the 90% intervals that the others give."""
        others = (self._replace(errors=np.delete(self.errors, case)) for case in range(len(self.errors)))
        return int((self.errors <= [_NINETY * math.hypot(*each.expected()) for each in others]).sum())


@dataclass(frozen=True)
class LevelError:
    """How far the level at which a classifier parts the regions strays from the right one, in log odds."""

    own: float  # from image to image
    shared: float  # for all images alike

    def __post_init__(self) -> None:
        if not (0 < self.own <= 100 and 0 <= self.shared <= 100):
            raise ValueError(f"its error bars are {self.own} and {self.shared} wide")

    @classmethod
    def of(cls, errors: dict[int, SizeErrors], log_odds: np.ndarray, weights: np.ndarray) -> Self:
        """That by which the regions' sizes, in these weighted pixels, vary as much as their errors do."""
        levels = []
        for region, each in errors.items():
            leads = log_odds[region] - np.delete(log_odds, region, 0).max(0)
            large, small = ((leads > sign * _NINETY * _LEVELS[:, None]) @ weights + weights.min() for sign in (-1, 1))
            parts = each.expected()
            level = np.interp(2 * _NINETY * math.hypot(*parts), np.log(large / small), _LEVELS)
            levels.append(level / math.hypot(*parts) * np.array(parts))
        return cls(*np.mean(levels, 0).tolist())

    def doubt(self, log_odds: np.ndarray, oddness: float = 0.0) -> Doubt:
        """It grows with an `oddness` above 1."""
        from scipy.special import ndtr

        level = min(float(np.hypot(self.own * max(oddness, 1), self.shared)), _LEVELS[-1].item())
        shares = ndtr((log_odds - log_odds.max(0)) * np.float32(_LEVEL_PART**0.5 / level))
        shares[shares < _LEAST_SHARE] = 0
        shares /= 1 - shares  # the odds against the likeliest region
        shares /= shares.sum(0)
        shared = _LEVEL_PART * min(self.shared / level, 1) ** 2
        return Doubt(np.moveaxis(shares, 0, -1), shared, _LEVEL_PART - shared)


@dataclass(frozen=True, repr=False)
class Validation:
    """How the candidates did on marks that they had not seen. Dice is the mean over all regions but the largest."""

    images: int
    is_outlined: bool
    by_image: bool  # whether whole images were held out, or parts
    dice: float  # of the classifier
    seen_dice: float  # the same on the marks that it learned from
    cases: int  # held-out images, readers or parts, once for each of those regions
    held: int  # those of them whose sizes lay in their 90% intervals
    plain_dice: float | None = None  # of the model with no learning, if it kept up to the end
    plain_won: bool = False

    @property
    def needs_more_marks(self) -> bool:
        return not self.plain_won and (self.seen_dice - self.dice > _WORTHWHILE or not self.by_image)

    def __str__(self) -> str:
        marks = f"{'outlines' if self.is_outlined else 'strokes'} in {self.images} image{'s' * (self.images != 1)}"
        if self.plain_won:
            return (
                f"On the {marks}, the model with no learning has a Dice of {self.plain_dice or 0:.2f}, and a learned "
                f"one a cross-validated Dice of {self.dice:.2f}, so the first is kept. More marks would help little."
            )
        if not self.by_image:
            advice = "More marks would help: mark every region in three images or more, to show how images differ."
        elif self.needs_more_marks:
            advice = (
                f"More marks would help, best in other images: on those that it saw, its Dice is {self.seen_dice:.2f}."
            )
        else:
            advice = "More marks of this kind would help little."
        return (
            f"Cross-validated on the {marks}, its Dice is {self.dice:.2f}, and its 90% intervals held the size in "
            f"{self.held} of {self.cases} held-out {'cases' if self.by_image else 'parts'}"
            f"{'' if self.is_outlined else ', as far as strokes can tell'}. {advice}"
        )

    __repr__ = __str__
