"""Moves the outlines of each draw by random levels and a smooth random field."""

from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, int64, kernel
from stochseg.energy.blur import convolved, gaussian_taps
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.energy.topology import Adjacency, adjacency, is_simple
from stochseg.mcmc.draws import Draws

_BARRED = 1e3  # a cost from which a label counts as forbidden
_FIELD_SIZE, _FIELD_WIDTH = 2**18, 3.0  # the cells of the periodic random field, and its Gaussian's width in cells
_FIELD_REACH = 3.0  # standard deviations beyond which the field is not followed


class Shift(NamedTuple):
    """One source of doubt about the outlines.

    In a draw, the push on a pixel is its rival's level, less that of its own region, plus the field. The pixel goes to
    the rival if that exceeds its margin, and to its own region if the push the other way does. In between it stays as
    it was drawn.
    """

    rivals: np.ndarray  # (size,) uint8: the region that each pixel would go to, or 0 for none
    margins: np.ndarray  # (size,) float32
    levels: np.ndarray  # (draws, regions)
    wobble: float  # the standard deviation of the field
    length: float  # the width of the Gaussian that smooths it, in pixels


class _Band(NamedTuple):
    """The pixels that some draw may move."""

    pixels: np.ndarray
    own: np.ndarray
    rivals: np.ndarray
    margins: np.ndarray
    places: np.ndarray  # in the field


def likeliest(draws: Draws) -> np.ndarray:
    """The flat labels that most draws give."""
    return (draws.frequencies.argmax(0).astype(np.uint8) + np.uint8(1)) * (draws.reference > 0)


def nearest_rivals(draws: Draws, own: np.ndarray, widths: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The other region that is commonest around each pixel, or 0, and its own region's share of the two there."""
    lattice, taps = draws.lattice, [gaussian_taps(width) for width in widths]
    rivals, most, held = np.zeros_like(own), np.zeros(len(own), np.float32), np.ones(len(own), np.float32)
    for label, row in enumerate(draws.frequencies, 1):
        around = row.copy()
        convolved(lattice.boxed(around), taps)
        np.copyto(held, around, where=own == label)
        is_rival = (around > most) & (own != label)
        np.copyto(rivals, label, where=is_rival)
        np.copyto(most, around, where=is_rival)
    return rivals, held / (held + most)


def normal_levels(count: int, regions: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """(draws, regions) levels whose differences are standard normal. Without `rng`, draw n always gets the same.

    They come in opposite pairs, which leaves each pixel's likeliest region as it was, and follow a Kronecker sequence,
    so that any number of them is evenly spread.
    """
    pairs, root = -(-count // 2), 2.0
    for _ in range(40):  # the generalised golden ratio
        root = (1 + root) ** (1 / regions)
    steps = root ** -np.arange(1.0, regions)
    numbers = np.arange(pairs) if rng is None else rng.permutation(pairs)
    chances = (0.5 + numbers[:, None] * steps) % 1
    chances[:, 0] = (1 + chances[:, 0]) / 2  # the pair's other draw takes the lower half
    scores = np.vectorize(NormalDist().inv_cdf)(chances.clip(0.25 / count, 1 - 0.25 / count))
    if rng is not None:
        scores *= rng.choice([-1, 1], (pairs, 1))
    contrasts = np.diag(np.arange(1.0, regions), 1)[:-1] - np.tri(regions - 1, regions)  # Helmert's
    levels = scores @ (contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)) / 2**0.5
    return np.stack([levels, -levels], 1).reshape(-1, regions)[:count]


def shifted(
    draws: Draws, energy: BoundEnergy, shifts: Sequence[Shift], rng: np.random.Generator, corner: Sequence[int]
) -> tuple[Draws, np.ndarray]:
    """The draws after each shift in turn, and their (draws, regions) sizes. Marks, mask and topology are obeyed."""
    lattice, own, count = draws.lattice, likeliest(draws), len(draws)
    starts = rng.integers(_FIELD_SIZE, size=(len(shifts), -(-count // 2)))
    bands = [_band(energy, own, shift, corner) for shift in shifts]
    levels = [np.pad(shift.levels, ((0, 0), (1, 0))).astype(np.float32) for shift in shifts]
    rules = adjacency(lattice.stencil.steps) if energy.keeps_topology else None
    field, moved = _field(len(lattice.sides)), Draws(lattice, draws.reference, draws.ids, len(draws.chains))
    sizes = np.empty((count, len(draws.ids)))
    for number in range(count):
        labels = draws.flat(number)
        for shift, band, rows, start in zip(shifts, bands, levels, starts[:, number // 2], strict=True):
            wobble = np.float32(shift.wobble * (-1) ** number)
            _push(labels, band, rows[number], field, start, wobble, rules, lattice.offsets)
        if energy.extra and not np.isfinite(energy.extra(labels)):
            labels = draws.flat(number)
        moved.record(number // len(draws.chains[0]), labels)
        sizes[number] = [np.count_nonzero(labels == label) for label in range(1, 1 + len(draws.ids))]
    return moved, sizes


def _band(energy: BoundEnergy, own: np.ndarray, shift: Shift, corner: Sequence[int]) -> _Band:
    reach = np.ptp(shift.levels, axis=1).max() + _FIELD_REACH * shift.wobble
    is_free = (shift.margins < reach) & (shift.rivals > 0) & (own > 0)
    pixels = np.flatnonzero(is_free if energy.seeds is None else is_free & (energy.seeds == 0))
    if energy.field is not None:
        pixels = pixels[
            energy.field[pixels, shift.rivals[pixels] - 1] - energy.field[pixels, own[pixels] - 1] < _BARRED
        ]
    if energy.keeps_topology:  # an outline can then move only from its edge onwards
        pixels = pixels[np.argsort(shift.margins[pixels])]
    places = _places(energy.lattice, pixels, corner, shift.length)
    return _Band(pixels, own[pixels], shift.rivals[pixels], shift.margins[pixels].astype(np.float32), places)


def _places(lattice: Lattice, pixels: np.ndarray, corner: Sequence[int], length: float) -> np.ndarray:
    """They go by the position in the whole image, so that blocks of it agree on the field."""
    places = np.zeros(len(pixels), np.int64)
    positions, strides = np.unravel_index(pixels, lattice.padded), _field_strides(len(lattice.sides))
    for axis, side, position, stride in zip(lattice.axes, lattice.sides, positions, strides, strict=True):
        places += ((position + corner[axis]) * (_FIELD_WIDTH / length * side / min(lattice.sides))).astype(int) * stride
    return (places % _FIELD_SIZE).astype(np.int32)


def _field_strides(ndim: int) -> list[int]:
    return [round(_FIELD_SIZE ** (axis / ndim)) for axis in reversed(range(ndim))]


@cache
def _field(ndim: int) -> np.ndarray:
    """Smooth noise of unit variance. Its rows run on into each other, so that a draw picks its part by one offset."""
    field = np.random.default_rng(0).standard_normal(_FIELD_SIZE, np.float32)
    for stride in _field_strides(ndim):
        # Each sum with a copy that is moved by d cells adds d² / 4 to the variance of the blur.
        for distance in (1, 1, 1, 1, 2, 2, 2, 2, 4):
            field += np.roll(field, stride * distance)
    return (field - field.mean()) / field.std()


@kernel
def _push(
    labels: np.ndarray,
    band: _Band,
    levels: np.ndarray,
    field: np.ndarray,
    start: int,
    wobble: float,
    rules: Adjacency | None,
    offsets: np.ndarray,
) -> None:
    is_unsettled = True
    while is_unsettled:
        is_unsettled = False
        for i in range(len(band.pixels)):
            x, own, rival, margin = np.uint64(band.pixels[i]), band.own[i], band.rivals[i], band.margins[i]
            local = field[np.uint64((band.places[i] + start) & (_FIELD_SIZE - 1))] * wobble
            push = levels[rival] - levels[own] + (local if rival > own else -local)
            new = rival if push > margin else own if push < -abs(margin) else labels[x]
            if rules is None:
                labels[x] = new
            elif new != labels[x] and _is_simple_flip(rules, offsets, labels, int64(x), new):
                labels[x], is_unsettled = new, True


@inlined
def _is_simple_flip(rules: Adjacency, offsets: np.ndarray, labels: np.ndarray, x: int, new: int) -> bool:
    for label in (int64(labels[x]), int64(new)):
        members = 0
        for j in range(len(offsets)):
            members |= int64(labels[x + offsets[j]] == label) << j
        if label != 1 and not is_simple(rules, members):
            return False
    return True
