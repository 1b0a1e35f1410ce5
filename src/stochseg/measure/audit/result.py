"""The result of `audit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.measure.audit.estimation import error_draws
from stochseg.options import one_of
from stochseg.store.json_files import AUDIT_FORMAT
from stochseg.uncertainty.estimate import Estimate

FEWEST_ANSWERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Pixels for a person to look at, in random order. Their answers give a size that rests on no model.

    Attributes
    ----------
    points : ndarray
        (n, ndim): the index of each pixel.
    images : ndarray
        (n,): for each point, the place of its result in the list that was audited.
    ids : tuple of int
        The possible answers.
    """

    points: np.ndarray
    images: np.ndarray
    ids: tuple[int, ...]
    unit: str
    sizes: np.ndarray  # of each region, as the maps have it
    expected: np.ndarray  # (n, regions): the maps at the points
    weights: np.ndarray  # the size that each point stands for
    pixel_sizes: np.ndarray
    order: np.ndarray  # of the points along the list over which they were evenly spread
    subject: str = ""  # the digest of the folder of results that it is of, if any

    def __post_init__(self) -> None:
        count, regions = len(self.points), len(self.ids)
        shapes = [each.shape for each in (self.images, self.weights, self.pixel_sizes, self.expected, self.sizes)]
        if shapes != [*[(count,)] * 3, (count, regions), (regions,)] or sorted(self.order) != list(range(count)):
            raise ValueError("its arrays do not match its points")

    def measure(self, quantity: str, region: int, *, answers: Any) -> Estimate:
        """A region's size, over all the results together, with an interval that holds whatever they got wrong.

        Parameters
        ----------
        quantity : "volume", "area" or "fraction"
        region : int
        answers : sequence of int
            The id of the region at each of `points`. 0 is a point that was skipped as too hard, and the interval
            then allows for either answer. None is one that was not looked at, as when a person stops early.
        """
        one_of("quantity", quantity, ["volume", "area", "fraction"])
        if region not in self.ids:
            raise ValueError(f"there is no region {region!r}; choose from {list(self.ids)}")
        given, place, whole = self._checked(answers), self.ids.index(region), self.sizes.sum()
        seen = self.order[~np.isnan(given[self.order])]
        weights = self.weights[seen] * (len(given) / len(seen))
        error, draws = error_draws(
            given[seen] == region, given[seen] == 0, self.expected[seen, place], weights, self.pixel_sizes[seen]
        )
        scale, unit = (whole, "") if quantity == "fraction" else (1, self.unit)
        centre, draws = (np.clip(self.sizes[place] + each, 0, whole) / scale for each in (error, draws))
        return Estimate(draws, draws, quantity, unit, is_corrected=True, centre=float(centre))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write it to one file, which `stochseg.load` opens, so that the answers can come later."""
        AUDIT_FORMAT.write(Path(path).expanduser(), self.entries(), overwrite)

    def entries(self) -> dict[str, Any]:
        """:meta private:"""
        return AUDIT_FORMAT.entries(self)

    @classmethod
    def from_entries(cls, entries: Any) -> "Audit":
        """:meta private:"""
        return AUDIT_FORMAT.parsed(entries, cls)

    def _checked(self, answers: Any) -> np.ndarray:
        """As floats, with NaN where there is none."""
        try:
            given = np.array(answers, float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"answers must be region ids, but {error}; choose from {list(self.ids)}") from error
        if np.asarray(answers).dtype == bool:
            raise ValueError(f"answers holds True and False, which name no region; give ids from {list(self.ids)}")
        if given.shape != (len(self.points),):
            raise ValueError(
                f"answers has shape {given.shape}, but there are {len(self.points)} points; "
                "give one for each, with None for those that were not looked at"
            )
        if (unknown := np.setdiff1d(given[~np.isnan(given)], [0, *self.ids])).size:
            raise ValueError(f"an answer is {unknown[0]:g}, which is no region; give one of {self.ids}, or 0 to skip")
        if (count := np.count_nonzero(given > 0)) < min(FEWEST_ANSWERS, len(given)):
            raise ValueError(f"only {count} point(s) are answered, which is too few; answer {FEWEST_ANSWERS}")
        return given

    def __repr__(self) -> str:
        return f"<Audit of {len(self.points)} points in regions {self.ids}>"
