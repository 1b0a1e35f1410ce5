"""How far people's outlines lie from the model's, and draws that are moved by as much."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from stochseg.energy.flips import measure_dissent
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws

FORMAT = 1
FEWEST_CASES = 3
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
        last = np.array(self.shifts)[:, -1]
        return (
            f"<Calibration from {len(last)} outlines: people draw the last region "
            f"{last.mean():.1%} ± {last.std(ddof=1):.1%} of a radius further out, with a wobble of {self.wobble:.1%}>"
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


def compare_outlines(
    lattice: Lattice, ours: np.ndarray, theirs: np.ndarray, regions: int
) -> tuple[np.ndarray, float] | None:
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


def learn(cases: Sequence[tuple[np.ndarray, float]]) -> Calibration:
    """The wobble is whatever, added to the shifts, gives the mean gap that was seen."""
    shifts, gap = np.array([shift for shift, _ in cases]), np.mean([gap for _, gap in cases])
    sizes, noise = abs(shifts).mean(1, keepdims=True), np.random.default_rng(0).standard_normal(1000)
    wobbles = np.linspace(0, 1.5 * gap, 60)
    gaps = np.maximum.accumulate([abs(sizes + wobble * noise).mean() for wobble in wobbles])
    return Calibration(tuple(map(tuple, shifts.round(6).tolist())), float(np.interp(gap, gaps, wobbles)))


def as_people_draw(draws: Draws, calibration: Calibration, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
    """Each draw with its outlines moved as a new person's might be, and the (draws, regions) sizes then."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    lattice, labels = draws.lattice, range(1, len(draws.ids) + 1)
    blur, inside = min(lattice.sides) / np.array(lattice.sides), lattice.boxed(draws.reference) > 0
    likeliest = (draws.frequencies.argmax(0) + 1) * (draws.reference > 0)
    consensus, radius = lattice.boxed(likeliest), _thinnest(lattice, likeliest, likeliest > 0, len(labels))[1]

    def signed_distance(label: int) -> np.ndarray:
        own, others = consensus == label, inside & (consensus != label)
        if not (own.any() and others.any()):
            return np.full(own.shape, 1e9 if own.any() else -1e9, np.float32)
        depth = distance_transform_edt(~others, lattice.sides) - distance_transform_edt(~own, lattice.sides)
        depth -= np.sign(depth) * min(lattice.sides) / 2
        # Smoothing breaks the ties between pixels, so that a shift of part of one moves that share of them.
        return (
            depth + (gaussian_filter(depth, blur) - depth).clip(-0.45 * min(lattice.sides), 0.45 * min(lattice.sides))
        ).astype(np.float32)

    depths = [signed_distance(label) for label in labels]
    wobble = gaussian_filter(rng.standard_normal(inside.shape, np.float32), _WOBBLE_LENGTH * blur, mode="wrap")
    wobble = (wobble - wobble.mean()) * (radius * calibration.wobble * math.sqrt(2) / (wobble.std() or 1))
    moved, sizes = Draws(lattice, draws.reference, draws.ids, len(draws.chains)), []
    for number, shifts in enumerate(_new_shifts(radius * np.array(calibration.shifts), len(draws), rng)):
        drawn, flat, highest = lattice.boxed(draws.flat(number)), np.zeros(lattice.size, np.uint8), -np.inf
        for label, depth, shift in zip(labels, depths, shifts.tolist(), strict=True):
            # A step of one pixel, blurred by one, stands about 0.4 high.
            own = gaussian_filter((drawn == label).astype(np.float32) - (consensus == label), blur, truncate=2) * (
                2.5 * min(lattice.sides)
            )
            level = depth + own + shift + np.roll(wobble, rng.integers(wobble.shape), tuple(range(wobble.ndim)))
            lattice.boxed(flat)[inside & (level > highest)] = label
            highest = np.maximum(highest, level)
        moved.record(number // len(draws.chains[0]), flat)
        sizes.append([np.count_nonzero(flat == label) for label in labels])
    return moved, np.array(sizes, float)


def _new_shifts(seen: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Those seen, which keeps their skew, scattered further for the doubt that so few leave about mean and spread."""
    cases, mean = len(seen), seen.mean(0)
    picks = (seen - mean)[rng.permutation(count) % cases]
    scale = np.sqrt(cases / rng.chisquare(cases - 1, (count, 1)))
    return mean + scale * (picks + rng.permutation(picks) * rng.standard_normal((count, 1)) / math.sqrt(cases))
