"""The objects that the parts form in some draws, and their measurements."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stochseg.measure.objects.graph import ball_radius, ball_size, sum_by
from stochseg.measure.objects.sums import Sums

if TYPE_CHECKING:
    from stochseg.measure.objects.draws import ObjectDraws

PRESENT = 0.25  # of its size, that a draw must fill; a half would deny an object that is merely drawn small


class Cutting(NamedTuple):
    """How some draws cut the region. Arrays are (draws, parts), or have one row for all draws."""

    leaders: np.ndarray  # the largest part of each one's object
    sliver: np.ndarray | float  # the least thickness of an object at the border
    shifts: np.ndarray | None = None  # the pixels that moved cuts add to each part
    is_pair: np.ndarray | bool = False  # whether the object that it leads is two, though no basin shows where


class Groups:
    """Measurements are (draws, parts), with NaN for a part that leads no object there."""

    def __init__(self, source: "ObjectDraws", cutting: Cutting, sums: Callable[[bool], Sums]) -> None:
        self._source, self._sums, self._lattice = source, sums, source.subject.scene.lattice
        self._leaders, self._sliver, self._shifts, self._is_pair = cutting
        self._draws, self._followers = np.nonzero(self._leaders != np.arange(self._leaders.shape[1]))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each part's values, added to its leader's. They have a row for each draw, or one for all."""
        totals = np.array(np.broadcast_to(values, np.broadcast_shapes(self._leaders.shape, values.shape)), np.float32)
        draws = self._draws if len(self._leaders) > 1 else np.arange(len(totals))[:, None]
        np.add.at(totals, (draws, self._leaders[self._draws, self._followers]), totals[draws, self._followers])
        totals[draws, self._followers] = 0
        return totals

    @cached_property
    def is_picked(self) -> np.ndarray:
        source, sizes = self._source, self._sizes
        fits = (sizes > 0) & (sizes >= source.least * (1 - 1e-6)) & (sizes <= source.most * (1 + 1e-6))
        is_thin = sizes * source.sides.prod() < self._sliver * self.total(source.parts.rim)
        is_sliver = is_thin & (sizes < source.division.typical.size / 2)
        return fits & ~(self.touches_border & (source.picking.exclude_border | is_sliver))

    @property
    def touches_border(self) -> np.ndarray:
        return self.total(self._source.is_at_rim) > 0

    @cached_property
    def exists(self) -> np.ndarray:
        return self.is_picked & (self.total(self._sums(False).pixels) >= PRESENT * self._sizes)

    @cached_property
    def number(self) -> np.ndarray:
        """How many objects each part stands for."""
        return self.exists * (np.uint8(1) + self._is_pair)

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
        if self._shifts is None:
            return 1.0
        return (1 + self.total(self._shifts) / self._own_pixels).clip(PRESENT) / (np.float32(1) + self._is_pair)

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
