"""How far people's outlines lie from the model's, and draws that are moved by as much."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stochseg.energy.flips import measure_dissent
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.shifts import Shift, likeliest, normal_levels

FORMAT = 1
FEWEST_CASES = 3
_ODD = 0.15  # the share of cases on either side that may lie anywhere without widening the prediction
_MOST_FREEDOM = 3  # of Student's t; outlines of nuclei have a tail about this heavy
_RAREST = 0.01  # the tail is cut at this chance, or a single draw could sway the mean
_WOBBLE_LENGTH = 3.0  # pixels along an outline over which a hand strays one way


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` has learnt. Pass it to `sample` as `calibration`.

    Lengths are shares of the radius of the thinnest region, which predicts people's outlines of nuclei better than a
    number of pixels does.

    Attributes
    ----------
    shifts : tuple of tuples
        For each outlined image or slice, how far outwards people drew each region.
    wobble : float
        The standard deviation by which an outline strays about that, from place to place.
    """

    shifts: tuple[tuple[float, ...], ...]
    wobble: float

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON."""
        Path(path).write_text(json.dumps({"stochseg_calibration": FORMAT, **asdict(self)}, indent=1), "utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Calibration":
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["stochseg_calibration"] != FORMAT:
                raise ValueError(f"its format is {saved['stochseg_calibration']}, and this version reads {FORMAT}")
            shifts = np.array(saved["shifts"], float)
            if shifts.ndim != 2 or len(shifts) < FEWEST_CASES or not np.isfinite(shifts.sum() + saved["wobble"]):
                raise ValueError("its numbers are damaged")
            return cls(tuple(map(tuple, shifts.tolist())), float(saved["wobble"]))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is no calibration ({error}); make one with stochseg calibrate") from error

    def __repr__(self) -> str:
        low, middle, high = np.quantile(np.array(self.shifts)[:, -1], [0.16, 0.5, 0.84])
        return (
            f"<Calibration from {len(self.shifts)} outlines: people draw the last region "
            f"{middle:.1%} ± {(high - low) / 2:.1%} of a radius further out, with a wobble of {self.wobble:.1%}>"
        )


def checked_calibration(given: object, regions: int) -> Calibration | None:
    calibration = Calibration.load(given) if isinstance(given, str | PathLike) else given
    if calibration is None:
        return None
    if not isinstance(calibration, Calibration):
        raise ValueError(f"calibration is {given!r}, which is none; give the result of calibrate, or its file")
    if len(calibration.shifts[0]) != regions:
        raise ValueError(
            f"the calibration is for {len(calibration.shifts[0])} regions, but there are {regions}; "
            "calibrate with the same options"
        )
    return calibration


class Outlines(NamedTuple):
    """The model's labels of an image and one person's, from 1 up. Theirs are 0 where they outlined nothing."""

    lattice: Lattice
    ours: np.ndarray  # (*spatial,)
    theirs: np.ndarray
    regions: int


def learn_calibration(outlines: Iterable[Outlines]) -> Calibration | None:
    """None if fewer than `FEWEST_CASES` of the outlined images or slices show a boundary."""
    found = (
        _compared(lattice, lattice.pad(ours, np.uint8), lattice.pad(part, np.uint8), regions)
        for lattice, ours, theirs, regions in outlines
        for part in _cases(theirs)
    )
    cases = [case for case in found if case is not None]
    return _fitted(cases) if len(cases) >= FEWEST_CASES else None


def _cases(truth: np.ndarray) -> list[np.ndarray]:
    """An image or a wholly outlined volume is one case. Otherwise each outlined slice is."""
    if truth.ndim == 2:
        return [truth]
    drawn = [truth.any(tuple(other for other in range(3) if other != axis)) for axis in range(3)]
    axis = int(np.argmin([slices.mean() for slices in drawn]))
    if drawn[axis].mean() > 0.5:
        return [truth]
    place = np.arange(truth.shape[axis]).reshape([-1 if other == axis else 1 for other in range(3)])
    return [truth * (place == number) for number in np.flatnonzero(drawn[axis])]


def _compared(lattice: Lattice, ours: np.ndarray, theirs: np.ndarray, regions: int) -> tuple[np.ndarray, float] | None:
    """Each region's shift and the mean gap between flat labels, where `theirs` is not 0. None without an outline."""
    drawn, labels = (theirs > 0) & (ours > 0), range(1, regions + 1)
    thinnest, radius = _thinnest(lattice, ours, drawn, regions)
    if not radius:
        return None
    joint = np.array([[_boundary(lattice, ours, (ours == a) | (ours == b), drawn) for b in labels] for a in labels])
    own = np.diag(joint)
    shared = (own[:, None] + own - joint) / 2
    sizes, wanted = (np.bincount(each[drawn], minlength=regions + 1)[1:] for each in (ours, theirs))
    # An interface moves by half the difference of its two regions' shifts.
    shifts = np.linalg.lstsq((np.diag(shared.sum(1)) - shared) / 2, wanted - sizes, rcond=1e-6)[0]
    # An outline lengthens as it moves out, so a growth takes less of a shift than a straight one would need.
    ratio, ndim = wanted[thinnest] / sizes[thinnest], len(lattice.sides)
    bending = ndim / sum(ratio ** (power / ndim) for power in range(ndim))
    return shifts * bending / radius, float(np.count_nonzero(ours[drawn] != theirs[drawn]) / (own.sum() / 2) / radius)


def _boundary(lattice: Lattice, labels: np.ndarray, members: np.ndarray, within: np.ndarray) -> float:
    """The size of the boundary of `members`, such that moving it by a unit of length moves that many pixels."""
    dissent = np.zeros(lattice.size, np.uint8)
    measure_dissent((labels > 0) * (np.uint8(1) + members), lattice.offsets, lattice.stencil.weights, dissent)
    return float(dissent[within].sum()) * lattice.stencil.unit / 2 / min(lattice.sides)


def _thinnest(lattice: Lattice, labels: np.ndarray, within: np.ndarray, regions: int) -> tuple[int, float]:
    """The place of the thinnest region, and the radius of a ball as thick. That is 0 if there is no boundary."""
    sizes = np.bincount(labels[within], minlength=regions + 1)[1:]
    boundaries = np.array([_boundary(lattice, labels, labels == label, within) for label in range(1, regions + 1)])
    radii = np.where(sizes * boundaries, len(lattice.sides) * sizes / boundaries.clip(1e-30), np.inf)
    return int(radii.argmin()), float(np.nan_to_num(radii.min(), posinf=0))


def _fitted(cases: Sequence[tuple[np.ndarray, float]]) -> Calibration:
    """The wobble is whatever, added to the shifts, gives the typical gap that was seen."""
    shifts, gap = np.array([shift for shift, _ in cases]), np.median([gap for _, gap in cases])
    sizes, noise = abs(shifts).mean(1, keepdims=True), np.random.default_rng(0).standard_normal(1000)
    wobbles = np.linspace(0, 1.5 * gap, 60)
    gaps = np.maximum.accumulate([np.median(abs(sizes + wobble * noise).mean(1)) for wobble in wobbles])
    return Calibration(tuple(map(tuple, shifts.round(6).tolist())), float(np.interp(gap, gaps, wobbles)))


def thinnest_radius(draws: Draws) -> float:
    """The length in which a calibration counts, in the units of the spacing."""
    labels = likeliest(draws)
    return _thinnest(draws.lattice, labels, labels > 0, len(draws.ids))[1]


def people_shift(draws: Draws, own: np.ndarray, calibration: Calibration, radius: float) -> Shift:
    """The outlines of the likeliest labels, `own`, move as far as a new person's might."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    lattice, regions = draws.lattice, len(draws.ids)
    labels, pixel = lattice.boxed(own), min(lattice.sides)
    rivals, margins = np.zeros_like(own), np.full(len(own), np.inf, np.float32)
    present = np.unique(labels[labels > 0])
    for label in present if len(present) > 1 else ():
        members = labels == label
        distances, nearest = distance_transform_edt(members | (labels == 0), lattice.sides, return_indices=True)
        lattice.boxed(margins)[members] = distances[members] - pixel / 2
        lattice.boxed(rivals)[members] = labels[tuple(nearest[:, members])]
    plain = np.where(rivals, margins, 0)
    for label in present:  # smoothing breaks the ties between pixels, so that a shift of part of one moves that share
        depth = lattice.boxed(np.where(own == label, plain, -plain))
        change = gaussian_filter(depth, pixel / np.array(lattice.sides)) - depth
        lattice.boxed(margins)[labels == label] += change[labels == label].clip(-0.45 * pixel, 0.45 * pixel)
    scores = normal_levels(len(draws), regions) * (2 * regions / (regions - 1)) ** 0.5
    shifts = [_predicted(seen, each) for seen, each in zip(np.transpose(calibration.shifts), scores.T, strict=True)]
    # An interface moves by half the difference of its two regions' shifts.
    return Shift(rivals, margins, radius / 2 * np.transpose(shifts), radius * calibration.wobble, _WOBBLE_LENGTH)


def _predicted(seen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A new case's shift at these normal scores: Student's t about the median, with a scale from ranks on each side."""
    from scipy.special import ndtr, stdtrit

    cases, ordered = len(seen), np.sort(seen - np.median(seen))
    odd, freedom = int(_ODD * cases), min(cases - 1, _MOST_FREEDOM)
    sides = abs(ordered[[odd, -1 - odd]]) / stdtrit(freedom, (cases - odd) / (cases + 1))
    # A few cases can leave one side short by chance.
    below, above = np.maximum(sides, sides.mean()) * (1 + 2 / cases) ** 0.5
    quantiles = stdtrit(freedom, ndtr(scores).clip(_RAREST, 1 - _RAREST))
    # A second kind of outline would be taken for the start of a far longer tail. But a new case exceeds all that were
    # seen only once in `cases + 1` times, whatever their distribution.
    beyond = np.maximum(abs(quantiles) / stdtrit(freedom, cases / (cases + 1)), 1) * (1 + 2 / cases)
    found = np.where(scores < 0, below, above) * quantiles
    return np.median(seen) + found.clip(ordered[0] * beyond, ordered[-1] * beyond)
