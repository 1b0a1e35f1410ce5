"""What the user has marked, by `seeds`, `box` and `corrections`, checked and put into one array."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.core.image import label_array
from stochseg.energy.bound import BoundEnergy
from stochseg.options import MOST_REGIONS, Problem

_NO_OBJECT = "connected=True keeps the objects that seeds mark, but no mark is 2; mark the object, or drop connected"


def picks(problem: Problem) -> bool:
    """Whether the problem is to pick out objects, rather than to sort all pixels by how they look."""
    return bool(problem.connected) or problem.box is not None


def checked_marks(problem: Problem, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The regions' ids, and the id that each pixel must have, with 0 for any."""
    if not isinstance(problem.connected, bool | np.bool_):
        raise ValueError(f"connected is {problem.connected!r}, but it is a switch; give True or False")
    if problem.connected and problem.seeds is None:
        raise ValueError(
            "connected=True keeps the objects that seeds mark, but there are no seeds; "
            "mark the objects and the background, or give a box alone"
        )
    marks = None if problem.seeds is None else label_array(problem.seeds, "seeds", inside.shape) * inside
    if problem.box is not None:
        return np.array([1, 2]), _with_box(problem, marks, inside)
    if marks is None:
        return np.arange(1, 1 + (problem.regions or 2)), None
    if problem.prior is not None and marks.max() <= (problem.regions or 2):  # the prior has named the regions
        if problem.connected and marks.max() < 2:
            raise ValueError(_NO_OBJECT)
        return np.arange(1, 1 + (problem.regions or 2)), marks
    ids = np.unique(marks[marks > 0])
    if not 2 <= len(ids) <= MOST_REGIONS or problem.regions not in (None, len(ids)):
        raise ValueError(
            f"seeds mark {len(ids)} region(s) inside the mask, with ids {ids[:8].tolist()}, but "
            f"{problem.regions or f'2 to {MOST_REGIONS}'} are needed; mark every region, the background too"
            + ("" if problem.connected else ", or use the marks as corrections")
        )
    return ids, marks


def with_corrections(energy: BoundEnergy, ids: np.ndarray, corrections: ArrayLike | None) -> BoundEnergy:
    """A fitted energy that also obeys these marks, over any seeds. The fit stays, and so do the regions' numbers."""
    if corrections is None:
        return energy
    marks = energy.lattice.pad(label_array(corrections, "corrections", energy.lattice.shape))
    marked = np.flatnonzero((marks > 0) & energy.inside)
    if (unknown := np.setdiff1d(marks[marked], ids)).size:
        raise ValueError(
            f"a correction names region {unknown[0]}, but the regions are {tuple(ids.tolist())}; "
            "mark with one of those, or ask for more regions"
        )
    if not marked.size:
        return energy
    seeds = np.zeros(energy.lattice.size, np.uint8) if energy.seeds is None else energy.seeds.copy()
    seeds[marked] = 1 + np.searchsorted(ids, marks[marked])
    return replace(energy, seeds=seeds)


def _with_box(problem: Problem, marks: np.ndarray | None, inside: np.ndarray) -> np.ndarray:
    within = np.zeros(inside.shape, bool)
    within[box_slices(problem.box, inside.shape)] = True
    where = f"box is {problem.box!r} in an image of shape {inside.shape}"
    masked = "" if inside.all() else " inside the mask"
    marks = np.zeros(inside.shape, np.uint8) if marks is None else marks
    if not (within & inside).any():
        raise ValueError(f"{where}, so it holds no pixel{masked}; give start < stop on each axis, rows before columns")
    if not (inside & ~within).any():
        raise ValueError(
            f"{where}, so it leaves no pixel{masked} outside to show what the background looks like; "
            "draw it closer to the object, or use seeds with connected=True"
        )
    if problem.regions not in (None, 2) or marks.max() > 2:
        raise ValueError(
            f"a box parts region 2 from region 1, but {max(problem.regions or 0, marks.max())} is named as a region; "
            "keep to these two, or use seeds with connected=True"
        )
    if (astray := np.argwhere((marks == 2) & ~within)).size:
        raise ValueError(
            f"seeds mark pixel {tuple(astray[0].tolist())} as the object, but {where}, which leaves it out; "
            "widen the box or remove the mark"
        )
    if (marks[within & inside] == 1).all():
        raise ValueError(f"{where}, and seeds mark all of it as background; leave the object unmarked, or mark it 2")
    if problem.connected and marks.max() < 2:
        raise ValueError(_NO_OBJECT)
    return np.where(inside & ~within, 1, marks)


def box_slices(box: Any, shape: tuple[int, ...]) -> tuple[slice, ...]:
    try:
        parts = tuple(map(_parsed, box.split(","))) if isinstance(box, str) else tuple(box)
    except (TypeError, ValueError):
        parts = ()
    if len(parts) != len(shape) or not all(map(_is_range, parts)):
        example = ",".join(f"{length // 4}:{length - length // 4}" for length in shape)
        raise ValueError(
            f"box is {box!r}, but needs a slice of whole numbers, without a step, for each of the image's "
            f"{len(shape)} spatial axes; give it like np.s_[{example}], or as the text {example}"
        )
    return parts


def _parsed(text: str) -> slice:
    start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    return slice(start, stop)


def _is_range(part: object) -> bool:
    return (
        isinstance(part, slice)
        and part.step in (None, 1)
        and all(end is None or isinstance(end, Integral) for end in (part.start, part.stop))
    )
