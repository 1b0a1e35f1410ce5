"""Objects in the draws. Each is a group of parts, and goes by its largest part, so no matching is needed."""

import math
from collections.abc import Callable
from functools import cache, cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from stochseg.measure.blocks import Subject
from stochseg.measure.objects.basins import FAINTEST
from stochseg.measure.objects.division import CERTAIN, Numbered, divided, divided_around, prior_markers
from stochseg.measure.objects.graph import ball_radius, ball_size, best_by, components, sum_by
from stochseg.measure.objects.sums import Frames, Sums, sum_tasks, summed
from stochseg.measure.objects.view import relative_sides
from stochseg.options import Picking

PRESENT = 0.25  # of its size, that a draw must fill; a half would deny an object that is merely drawn small
LEAST_SIDE = 2  # pixels across the smallest object by default, since a single one may be noise
# The standard deviation of what a draw adds to the log odds of all cuts alike, as some people cut more readily.
_SHARED_DOUBT = 1.0
# People seldom count a sliver that the border leaves of an object. Its mean thickness is under so many pixels, with
# this standard deviation of the log. Of 27 such nuclei in 40 images, 1 was outlined; of the 37 next thicker ones, 27.
_SLIVER, _SLIVER_DOUBT = 2.5, 0.4


class ObjectDraws:
    """A region's division, and the groups that its parts form.

    Attributes
    ----------
    leaders : ndarray
        For each part, the largest part of the object that it most likely belongs to.
    rows : ndarray
        The leaders that are in the table, in its order.
    """

    def __init__(self, subject: Subject, run: Any, picking: Picking, markers: Numbered | None = None) -> None:
        self.subject, self.run, self.picking, self.blocks = subject, run, picking, subject.blocks(run)
        scene, lattice, label = subject.scene, subject.scene.lattice, subject.label
        self.sides, self.voxel, speck = (
            relative_sides(lattice),
            math.prod(lattice.spacing),
            LEAST_SIDE ** len(lattice.sides),
        )
        self.least = speck * (markers is None) if picking.min_size is None else picking.min_size / self.voxel
        self.most = math.inf if picking.max_size is None else picking.max_size / self.voxel
        if markers is not None:
            self.division = divided_around(scene, self.blocks, label, markers)
        elif scene.numbers is not None and label == 2 and picking.split is not False:
            self.division = divided_around(scene, self.blocks, label, prior_markers(scene, self.blocks, label))
        else:
            self.division = divided(scene, self.blocks, label, picking.split, min(speck, self.least))
        self.parts, self.contacts = parts, contacts = self.division.graph
        self.sizes = parts.pixels / parts.probability.clip(FAINTEST) * (parts.probability >= FAINTEST)
        self.is_at_rim = parts.probability_at_rim > parts.probability / 2
        self.leaders = self._leaders(
            (contacts.is_joined if self.division.chance > 0.5 else contacts.probability > 0.5)[None]
        )[0]
        self.whole = parts.merged(self.leaders, len(self.leaders))
        may_join = (contacts.bond > -CERTAIN) | (self.division.chance < 1)
        self._doubtful = np.flatnonzero(may_join & (contacts.probability < 1))
        self._saddles, self._saddle_of = np.unique(contacts.pixel[self._doubtful], return_inverse=True)
        self._sliver = _SLIVER * (picking.min_size is None)
        self._sums, self._tasks = cache(self._summed), cache(self._sum_tasks)
        self.likeliest = cache(lambda draws: Groups(self, self.leaders[None], partial(self._sums, draws), self._sliver))
        # A marker outside the region keeps an empty row.
        rows = np.flatnonzero(self.likeliest(run).is_picked[0] | ((markers is not None) & (self.sizes == 0)))
        self.rows = rows if markers is not None else rows[np.argsort(-self.whole.order[rows])]

    @cached_property
    def drawn(self) -> "Groups":
        """In each of the run's draws, with its own cuts. A draw may also join objects or break one."""
        from scipy.sparse import coo_array

        count, (first, second), rng = len(self.blocks), self.contacts[:2], self.generator()
        # These two are the same for all images, so that they cancel in a comparison.
        shares = (np.random.default_rng(0).permuted([range(count)] * 2, axis=1) + 0.5) / count
        levels = np.array([NormalDist().inv_cdf(share) for share in shares[0]])
        joins = np.empty((count, len(first)), bool)
        for row, level, share in zip(joins, levels, shares[1], strict=True):
            row[:] = (self.contacts.bond + _SHARED_DOUBT * level > rng.logistic(size=len(row))) | (
                share > self.division.chance
            )
        joins[:, self._doubtful] &= self._sums(self.run, False).saddles[:, self._saddle_of]
        moved = self.contacts.size * self.division.doubts / self.sides.prod()
        signs = coo_array(
            (np.r_[moved, -moved], (np.r_[first, second], [*range(len(moved))] * 2)), (len(self.sizes), len(moved))
        )
        shifts = signs.astype(np.float32) @ rng.standard_normal((len(moved), count), np.float32)
        slivers = self._sliver * np.exp(_SLIVER_DOUBT * levels[:, None])
        return Groups(self, self._leaders(joins), partial(self._sums, self.run), slivers, shifts.T)

    def generator(self) -> np.random.Generator:
        """The same for the same run, and another for another image."""
        return np.random.default_rng([len(self.sizes), int(self.sizes.sum())])

    def _leaders(self, joins: np.ndarray) -> np.ndarray:
        """(draws, parts), from which of the (draws, contacts) join their parts."""
        count, (draws, contacts) = len(self.sizes), np.nonzero(joins)
        ends = np.array([self.contacts.first, self.contacts.second])
        linked = np.unique(ends[:, joins.any(0)])
        nodes = np.searchsorted(linked, ends)[:, contacts] + draws * len(linked)
        groups, total = components(len(joins) * len(linked), *nodes)
        largest = best_by(groups, np.tile(self.sizes[linked], len(joins)), total)[groups]
        leaders = np.tile(np.arange(count, dtype=np.int32), (len(joins), 1))
        leaders[:, linked] = linked[largest % max(len(linked), 1)].reshape(len(joins), -1)
        return leaders

    def _summed(self, draws: Any, in_detail: bool) -> Sums:
        axes, channels = len(self.sides) * in_detail, self.subject.scene.channels * in_detail
        blocks = self.subject.blocks(draws)
        return summed(blocks, self._tasks(in_detail), len(self.sizes), len(self._saddles), axes, channels)

    def _sum_tasks(self, in_detail: bool) -> list:
        if not in_detail:
            return sum_tasks(self.division, self.blocks, self._saddles)
        lattice = self.subject.scene.lattice
        centres, directions = (
            np.zeros((len(self.sizes), len(lattice.shape))),
            np.zeros((len(self.sizes), len(lattice.shape), len(self.sides))),
        )
        centres[:, lattice.axes] = self.whole.centre.T / self.sides
        directions[:, lattice.axes] = (
            np.linalg.eigh(self.whole.covariance(self.sides))[1][..., ::-1] * np.c_[list(lattice.sides)]
        )
        frames = Frames(*(each[self.leaders].astype(np.float32) for each in (centres, directions)))
        return sum_tasks(self.division, self.blocks, self._saddles[:0], frames, self.subject.scene.channels)


class Groups:
    """The objects of some draws. Measurements are (draws, parts), with NaN for a part that leads no object there."""

    def __init__(
        self,
        source: ObjectDraws,
        leaders: np.ndarray,
        sums: Callable[[bool], Sums],
        sliver: Any,
        shifts: np.ndarray | None = None,
    ) -> None:
        """`leaders` and `sliver`, the least thickness at the border, have a row for each draw or one for all.

        `shifts` are the pixels that moved cuts add to the parts.
        """
        self._source, self._leaders, self._sums, self._shifts = source, leaders, sums, shifts
        self._draws, self._followers = np.nonzero(leaders != np.arange(leaders.shape[1]))
        self._lattice, self._sliver = source.subject.scene.lattice, sliver

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each part's values, added to its leader's. They have a row for each draw, or one for all."""
        shape = np.broadcast_shapes(self._leaders.shape, values.shape)
        totals, heads = (
            np.array(np.broadcast_to(values, shape), np.float32),
            self._leaders[self._draws, self._followers],
        )
        draws = self._draws if len(self._leaders) > 1 else slice(None)
        np.add.at(totals, (draws, heads), totals[draws, self._followers])
        totals[draws, self._followers] = 0
        return totals

    @cached_property
    def is_picked(self) -> np.ndarray:
        source, sizes = self._source, self._sizes
        fits = (sizes > 0) & (sizes >= source.least * (1 - 1e-6)) & (sizes <= source.most * (1 + 1e-6))
        is_thin = sizes * source.sides.prod() < self._sliver * self.total(source.parts.rim)
        is_sliver = is_thin & (sizes < source.division.typical_size / 2)
        return fits & ~(self.touches_border & (source.picking.exclude_border | is_sliver))

    @property
    def touches_border(self) -> np.ndarray:
        return self.total(self._source.is_at_rim) > 0

    @cached_property
    def exists(self) -> np.ndarray:
        return self.is_picked & (self.total(self._sums(False).pixels) >= PRESENT * self._sizes)

    @cached_property
    def pixels(self) -> np.ndarray:
        return self._own_pixels * self._growth

    def measure(self, name: str, channel: int = 0) -> np.ndarray:
        ndim, depth = len(self._lattice.sides), self._source.voxel / math.prod(self._lattice.sides)
        if name in ("volume", "area"):
            return self.pixels * np.float64(self._source.voxel)
        if name == "diameter":
            return 2 * ball_radius(self.pixels * math.prod(self._lattice.sides), ndim)
        if name in ("perimeter", "surface"):
            return self._surface * self._growth ** (1 - 1 / ndim) * np.float64(depth)
        if name == "roundness":
            radius = ball_radius(self._own_pixels * math.prod(self._lattice.sides), ndim)
            return (ndim * ball_size(radius, ndim) / radius / self._surface.clip(1e-30)).clip(0, 1) ** (2 / (ndim - 1))
        if name in ("major_axis", "minor_axis"):
            return self._axes(-(name == "minor_axis")) * self._growth ** (1 / ndim)
        total, known = self.intensity_sums(channel)
        means = total / np.where(known > 0, known, np.nan)
        return means if name == "intensity" else means * self.pixels

    def intensity_sums(self, channel: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the finite values, and their number. Both are 0 where there is no object."""
        sums = self._sums(True)
        return self.total(sums.intensity[..., channel]) * self.exists, self.total(
            sums.known[..., channel]
        ) * self.exists

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self.total(self._source.sizes)

    @cached_property
    def _own_pixels(self) -> np.ndarray:
        return np.where(self.exists, self.total(self._sums(False).pixels), np.nan)

    @cached_property
    def _growth(self) -> np.ndarray | float:
        """An object whose cuts have moved is taken to grow or shrink in proportion."""
        return 1.0 if self._shifts is None else (1 + self.total(self._shifts) / self._own_pixels).clip(PRESENT)

    @cached_property
    def _surface(self) -> np.ndarray:
        """In the axes that count. Unlike a region's, it takes in the cuts and the image's border."""
        source, sides = self._source, self._lattice.sides
        first, second, sizes, *_ = source.contacts.taken(source.contacts.probability > 0.5)
        is_cut, count = self._leaders[:, first] != self._leaders[:, second], len(source.sizes)
        cuts = sum(sum_by(ends, is_cut * sizes, count) for ends in (first, second))
        flux, face = math.prod(sides) / source.voxel, min(sides) ** (len(sides) - 1)
        # The flux out of a part also passes through its contacts, so there only its changes are taken.
        usual = source.likeliest(source.run)._sums(True).surface.mean(0) * flux
        offsets = np.isin(np.arange(count), [first, second]) * (source.parts.outline * face - usual)
        parts = self._sums(True).surface * flux + offsets + (cuts + source.parts.rim) * face
        return np.where(self.exists, self.total(parts).clip(0), np.nan)

    def _axes(self, axis: int) -> np.ndarray:
        """Along the main axes of the likeliest objects. Other groups differ from those as they do in the map."""
        source, ndim = self._source, len(self._lattice.sides)
        if self._shifts is None:
            return 2 * np.sqrt((ndim + 2) * self.total(self._sums(True).squares[..., axis]).clip(0) / self._own_pixels)
        likeliest = source.likeliest(source.run)
        usual = source.whole.semi_axes(source.sides)[:, axis]
        scales = (likeliest._axes(axis) / usual)[:, source.leaders]
        lengths = np.where(np.isnan(scales), 2 * min(self._lattice.sides), scales) * usual
        is_other = ~np.isclose(self._sizes, likeliest._sizes, rtol=1e-5)
        draws, members = np.nonzero(np.take_along_axis(is_other, self._leaders, 1))
        keys, groups = np.unique(draws * len(usual) + self._leaders[draws, members], return_inverse=True)
        others = source.parts.taken(members).merged(groups, len(keys)).semi_axes(source.sides)[:, axis]
        lengths.flat[keys] *= others / usual[keys % max(len(usual), 1)]
        return np.where(self.exists, lengths, np.nan)
