"""Moves the outlines of each draw by random levels and a smooth random field."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.lattice import Lattice
from stochseg.energy.topology import Adjacency, adjacency, is_simple
from stochseg.mcmc.draws import Draws

_BARRED = 1e3  # a cost from which a label counts as forbidden
_FIELD_SIZE, _FIELD_WIDTH = 2**18, 3.0  # the cells of the periodic random field, and its Gaussian's width in cells
_FIELD_REACH = 3.0  # standard deviations at which the field is cut off
_TIERS = 16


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
    """The pixels that some draw may move, by rising margin. Marks, the mask and barred labels leave theirs out."""

    pixels: np.ndarray
    own: np.ndarray
    rivals: np.ndarray
    margins: np.ndarray
    places: np.ndarray  # in the field


def likeliest(draws: Draws) -> np.ndarray:
    """The flat labels that most draws give, with 0 outside the mask."""
    labels, most = np.zeros_like(draws.reference), np.zeros(draws.lattice.size, np.float32)
    for label, row in enumerate(draws.frequencies, 1):
        np.copyto(labels, label, where=row > most)
        np.maximum(most, row, out=most)
    return labels


def strongest_rivals(own: np.ndarray, shares: Iterable[np.ndarray], least: float) -> tuple[np.ndarray, np.ndarray]:
    """From each region's flat shares: the other region with the most at a pixel, and its own one's part of the two.

    Where no other has more than `least`, those are 0 and 1.
    """
    rivals, held, most = np.zeros_like(own), np.zeros(len(own), np.float32), np.full(len(own), least, np.float32)
    for label, row in enumerate(shares, 1):
        np.copyto(held, row, where=own == label)
        is_rival = (row > most) & (own != label)
        np.copyto(rivals, label, where=is_rival)
        np.copyto(most, row, where=is_rival)
    held /= np.add(held, most, out=most)
    held[rivals == 0] = 1
    return rivals, held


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
    draws: Draws,
    own: np.ndarray,
    energy: BoundEnergy,
    shifts: Sequence[Shift],
    rng: np.random.Generator,
    corner: Sequence[int],
    workers: Workers,
) -> tuple[Draws, np.ndarray]:
    """The draws after each shift in turn, and their (draws, regions) sizes. `own` holds their likeliest labels."""
    lattice, count = draws.lattice, len(draws)
    starts = rng.integers(_FIELD_SIZE, size=(len(shifts), -(-count // 2))).repeat(2, axis=1)
    bands = [_band(energy, own, shift, corner) for shift in shifts]
    rules = adjacency(lattice.stencil.steps) if energy.keeps_topology else None
    field, moved = _field(len(lattice.sides)), Draws(lattice, draws.reference, draws.ids, len(draws.chains))
    sizes = np.zeros((count, len(draws.ids)))
    allowed, length = rng.exponential(size=count), len(draws.chains[0])

    def move(chain: int) -> None:
        for number in range(chain * length, (chain + 1) * length):
            labels = draws.flat(number)
            for shift, (band, levels, ends), start in zip(shifts, bands, starts[:, number], strict=True):
                wobble = float32(shift.wobble * (-1) ** number)
                _push(labels, band, ends[number], levels[number], field, start, wobble, rules, lattice.offsets)
            if energy.extra and energy.extra(labels) - energy.extra(draws.flat(number)) > allowed[number]:
                labels = draws.flat(number)  # Metropolis's rule, so that the user's own term keeps its say
            moved.record(chain, labels)
            sizes[number, 1:] = [np.count_nonzero(labels == label) for label in range(2, 1 + len(draws.ids))]

    workers.map(move, range(len(draws.chains)))
    sizes[:, 0] = np.count_nonzero(own) - sizes.sum(1)
    return moved, sizes


def _band(
    energy: BoundEnergy, own: np.ndarray, shift: Shift, corner: Sequence[int]
) -> tuple[_Band, np.ndarray, np.ndarray]:
    """Also the levels by label, and for each draw how many of the band's first pixels are within its reach."""
    reaches = np.ptp(shift.levels, axis=1) + _FIELD_REACH * shift.wobble
    is_free = (shift.margins < reaches.max()) & (shift.rivals > 0) & (own > 0)
    pixels = np.flatnonzero(is_free if energy.seeds is None else is_free & (energy.seeds == 0))
    if energy.field is not None:
        rise = energy.field[pixels, shift.rivals[pixels] - 1] - energy.field[pixels, own[pixels] - 1]
        pixels = pixels[rise < _BARRED]
    # A few tiers of margins keep the pixels of each in the order of memory.
    limits = np.linspace(0, reaches.max(), _TIERS + 1)[1:]
    tiers = (shift.margins[pixels].clip(0) / max(limits[0], 1e-30)).astype(np.uint8).clip(max=_TIERS - 1)
    pixels, ends = pixels[np.argsort(tiers, kind="stable")], np.bincount(tiers, minlength=_TIERS).cumsum()
    places = _places(energy.lattice, pixels, corner, shift.length)
    band = _Band(pixels, own[pixels], shift.rivals[pixels], shift.margins[pixels], places)
    return band, np.pad(shift.levels, ((0, 0), (1, 0))).astype(np.float32), ends[np.searchsorted(limits, reaches)]


def _places(lattice: Lattice, pixels: np.ndarray, corner: Sequence[int], length: float) -> np.ndarray:
    """They go by the position in the whole image, so that blocks of it agree on the field."""
    rows, cells = [], _FIELD_WIDTH / length * np.array(lattice.sides) / min(lattice.sides)
    for axis, count, scale, stride in zip(lattice.axes, lattice.padded, cells, _field_strides(len(cells)), strict=True):
        rows.append((((np.arange(count) + corner[axis]) * scale).astype(int) * stride % _FIELD_SIZE).astype(np.int32))
    return reduce(np.add.outer, rows).take(pixels)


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
    return ((field - field.mean()) / field.std()).clip(-_FIELD_REACH, _FIELD_REACH)


@kernel
def _push(
    labels: np.ndarray,
    band: _Band,
    end: int,
    levels: np.ndarray,
    field: np.ndarray,
    start: int,
    wobble: float,
    rules: Adjacency | None,
    offsets: np.ndarray,
) -> None:
    """Under a fixed topology, a flip can allow another, so the band is gone through until nothing changes."""
    is_unsettled = True
    while is_unsettled:
        is_unsettled = False
        for i in range(end):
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
