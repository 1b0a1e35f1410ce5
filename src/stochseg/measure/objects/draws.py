"""Objects in the draws. Each is a group of parts, and goes by its largest part, so no matching is needed."""

import math
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from stochseg.measure.blocks import Subject
from stochseg.measure.objects.basins import FAINTEST
from stochseg.measure.objects.cutting import odds_of_pairs
from stochseg.measure.objects.division import CERTAIN, Numbered, divided, divided_around, prior_markers
from stochseg.measure.objects.graph import best_by, components
from stochseg.measure.objects.groups import Cutting, Groups
from stochseg.measure.objects.sums import Frames, Sums, SumTask, sum_tasks, summed
from stochseg.measure.objects.view import relative_sides
from stochseg.options import Picking

LEAST_SIDE = 2  # pixels across the smallest object by default, since a single one may be noise
# The standard deviation of what a draw adds to the log odds of all cuts alike, as some people cut more readily.
_SHARED_DOUBT = 1.5
# People seldom count a sliver that the border leaves of an object. Its mean thickness is under so many pixels, with
# this standard deviation of the log. In 40 images of nuclei 1 of 27 such was outlined, and 27 of the next 37.
_SLIVER, _SLIVER_DOUBT = 2.5, 0.4


class ObjectDraws:
    """A region's division, and the groups that its parts form.

    Attributes
    ----------
    leaders : ndarray
        For each part, the largest part of the object that it most likely belongs to.
    whole : Parts
        Those objects, at the places of their leaders.
    rows : ndarray
        The leaders that are in the table, in its order.
    """

    def __init__(self, subject: Subject, run: Any, picking: Picking, markers: Numbered | None = None) -> None:
        self.subject, self.run, self.picking, self.blocks = subject, run, picking, subject.blocks(run)
        scene, label = subject.scene, subject.label
        self.sides, self.voxel = relative_sides(scene.lattice), math.prod(scene.lattice.spacing)
        speck = LEAST_SIDE ** len(self.sides)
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
        joins = contacts.is_joined if self.division.chance > 0.5 else contacts.probability > 0.5
        self.leaders = self._leaders(joins[None])[0]
        self.whole = parts.merged(self.leaders, len(self.leaders))
        may_join = (contacts.bond > -CERTAIN) | (self.division.chance < 1)
        self._doubtful = np.flatnonzero(may_join & (contacts.probability < 1))
        self._saddles, self._saddle_of = np.unique(contacts.pixel[self._doubtful], return_inverse=True)
        self._sliver = _SLIVER * (picking.min_size is None)
        self._sums, self._tasks = cache(self._summed), cache(self._sum_tasks)
        cutting = Cutting(self.leaders[None], self._sliver)
        self.likeliest = cache(lambda draws: Groups(self, cutting, partial(self._sums, draws)))
        # A marker outside the region keeps an empty row.
        rows = np.flatnonzero(self.likeliest(run).is_picked[0] | ((markers is not None) & (self.sizes == 0)))
        self.rows = rows if markers is not None else rows[np.argsort(-self.whole.order[rows])]

    @cached_property
    def drawn(self) -> Groups:
        """In each of the run's draws, with its own cuts. A draw may also join objects or break one."""
        from scipy.special import ndtri

        count, rng = len(self.blocks), self.generator()
        # These two are the same for all images, so that they cancel in a comparison.
        shares = (np.random.default_rng(0).permuted([range(count)] * 2, axis=1)[..., None] + 0.5) / count
        levels, is_cut = ndtri(shares[0]), shares[1] < self.division.chance

        def happens(odds: np.ndarray) -> np.ndarray:
            return np.array([odds - _SHARED_DOUBT * level > rng.logistic(size=len(odds)) for level in levels])

        joins = ~(is_cut & happens(-self.contacts.bond))
        joins[:, self._doubtful] &= self._sums(self.run, False).saddles[:, self._saddle_of]
        leaders, is_pair = self._leaders(joins), np.zeros((count, len(self.sizes)), bool)
        suspects, odds = odds_of_pairs(self.whole, self.division.typical, self.sides)
        is_pair[:, suspects] = is_cut & happens(odds)
        cutting = Cutting(leaders, self._sliver * np.exp(_SLIVER_DOUBT * levels), self._shifts(rng), is_pair)
        return Groups(self, cutting, partial(self._sums, self.run))

    def generator(self) -> np.random.Generator:
        """The same for the same run, and another for another image."""
        return np.random.default_rng([len(self.sizes), int(self.sizes.sum())])

    def _shifts(self, rng: np.random.Generator) -> np.ndarray:
        """(draws, parts): what one part gains as a contact moves, the other loses."""
        from scipy.sparse import coo_array

        moved = (self.contacts.size * self.division.doubts / self.sides.prod()).astype(np.float32)
        places = np.r_[self.contacts.first, self.contacts.second], np.tile(np.arange(len(moved)), 2)
        gains = coo_array((np.r_[moved, -moved], places), (len(self.sizes), len(moved))).tocsr()
        return (gains @ rng.standard_normal((len(moved), len(self.blocks)), np.float32)).T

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

    def _sum_tasks(self, in_detail: bool) -> list[SumTask]:
        if not in_detail:
            return sum_tasks(self.division, self.blocks, self._saddles)
        lattice = self.subject.scene.lattice
        centres = np.zeros((len(self.sizes), len(lattice.shape)), np.float32)
        centres[:, lattice.axes] = self.whole.centre.T / self.sides
        directions = np.zeros((*centres.shape, len(self.sides)), np.float32)
        main_axes = np.linalg.eigh(self.whole.covariance(self.sides))[1][..., ::-1]
        directions[:, lattice.axes] = main_axes * np.array(lattice.sides)[:, None]
        frames = Frames(centres[self.leaders], directions[self.leaders])
        return sum_tasks(self.division, self.blocks, self._saddles[:0], frames, self.subject.scene.channels)
