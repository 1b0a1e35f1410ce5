"""What one block shows of a region, and the sums that it adds to the graph of the whole image."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.measure.blocks import Box
from stochseg.measure.objects.graph import Contacts, Graph, Parts, max_by, sum_by

_NOISIEST = 0.25  # in units of the contrast; under more noise, brightness says nothing of where objects meet


def relative_sides(lattice: Lattice) -> np.ndarray:
    return np.divide(lattice.sides, min(lattice.sides))


class RegionContrast(NamedTuple):
    """How a region differs from the rest of the image. It is a sum over blocks."""

    sums: np.ndarray  # (2, 1 + channels): outside and inside the region, the number of pixels and their sums
    noise: np.ndarray  # (1 + channels,): the number of neighbouring pairs inside, and their absolute differences

    @property
    def noise_level(self) -> float:
        """The standard deviation of the brightness, from pixel to pixel."""
        return float(np.linalg.norm(self._weights * self.noise[1:]) / max(self.noise[0], 1) * math.sqrt(math.pi) / 2)

    @property
    def fading(self) -> float:
        """The share of the differences in brightness that is kept for cuts."""
        return max(1 - (self.noise_level / _NOISIEST) ** 2, 0)

    def brightness(self, pixels: np.ndarray, *, fades: bool) -> np.ndarray:
        """0 for the mean outside and 1 for that inside, so dark objects are bright. Noise may fade it towards 1."""
        weights = self._weights * (self.fading if fades else 1)
        offsets = pixels - self._means[1].astype(np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            return np.nan_to_num(np.einsum("...c,c", offsets, weights.astype(np.float32)) + 1, False, 1, 1, 1)

    @property
    def _means(self) -> np.ndarray:
        return self.sums[:, 1:] / self.sums[:, :1].clip(1)

    @property
    def _weights(self) -> np.ndarray:
        step = self._means[1] - self._means[0]
        return step / (step @ step or np.inf)


class Landscape(NamedTuple):
    """Flat maps of a view. A peak of the heights counts if it is 1 above its saddle."""

    heights: np.ndarray
    depth: np.ndarray  # below the region's boundary
    brightness: np.ndarray
    probability: np.ndarray  # with 1 in the holes that were filled
    held: np.ndarray  # those of their pixels that count as the objects' own


@dataclass(frozen=True, eq=False)
class RegionBlock:
    """A block's core, with a margin around it. Arrays are flat."""

    lattice: Lattice
    probability: np.ndarray
    inside: np.ndarray
    pixels: np.ndarray | None  # (*spatial, channels): those that were segmented
    core: Box
    corner: tuple[int, ...]  # of the view in the whole image
    whole: tuple[int, ...]  # the shape of that
    reach: float = math.inf  # how far, in pixels, every block sees
    contrast: RegionContrast | None = None

    @cached_property
    def sides(self) -> np.ndarray:
        return relative_sides(self.lattice)

    @cached_property
    def face_sizes(self) -> np.ndarray:
        """The length or area that a pair of neighbours stands for, by the lattice's offsets."""
        return self.lattice.stencil.weights * self.lattice.stencil.unit

    @cached_property
    def in_core(self) -> np.ndarray:
        flat = np.zeros(self.lattice.size, bool)
        self.lattice.crop(flat)[self.core] = True
        return flat

    def brightness(self, *, fades: bool) -> np.ndarray:
        if self.pixels is None or self.contrast is None:
            return np.ones(self.lattice.size, np.float32)
        return self.lattice.pad(self.contrast.brightness(self.pixels, fades=fades), np.float32)

    def own_contrast(self) -> RegionContrast:
        if self.pixels is None:
            return RegionContrast(np.zeros((2, 1)), np.zeros(1))
        pixels, probable = self.pixels[self.core], self.lattice.crop(self.probability)[self.core] > 0.5
        known = self.lattice.crop(self.inside)[self.core] & np.isfinite(pixels).all(-1)
        members, axis = known & probable, self.lattice.axes[-1]
        pairs, along = np.moveaxis(members, axis, 0), np.moveaxis(pixels, axis, 0)
        pairs = pairs[1:] & pairs[:-1]
        steps = abs(along[1:][pairs].astype(np.float32) - along[:-1][pairs])
        sums = [[len(each), *each.sum(0, float)] for each in (pixels[known & ~probable], pixels[members])]
        return RegionContrast(np.array(sums), np.array([len(steps), *steps.sum(0, float)]))

    def faces(self, pixels: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The size of the boundary between each of these pixels and those that are `others`."""
        neighbours = zip(self.lattice.offsets, self.face_sizes, strict=True)
        return sum((size * others[pixels + offset] for offset, size in neighbours), np.zeros(len(pixels)))

    def coordinates(self, pixels: np.ndarray) -> np.ndarray:
        """(axes, pixels): the indices in the whole image of flat pixels."""
        start = np.array(self.corner)[self.lattice.axes, None] - 1
        return np.array(np.unravel_index(pixels, self.lattice.padded)) + start

    def numbers_of(self, pixels: np.ndarray) -> np.ndarray:
        """Their numbers in the whole image, row after row."""
        return np.ravel_multi_index(tuple(self.coordinates(pixels)), np.array(self.whole)[self.lattice.axes])

    def parts(self, pixels: np.ndarray, owners: np.ndarray, count: int, weights: np.ndarray) -> Parts:
        """Only their mass and its moments."""
        places = self.coordinates(pixels) * self.sides[:, None]
        squares = np.array([sum_by(owners, places * (each * weights), count) for each in places])
        mass, moments, none = sum_by(owners, weights, count), sum_by(owners, places * weights, count), np.zeros(count)
        return Parts(mass, mass, none, moments, squares, *[none] * 7)

    def graph(self, numbers: np.ndarray, count: int, land: Landscape) -> "BlockGraph":
        """Of the parts that have these flat numbers, from 1 up, in the core."""
        pixels = np.flatnonzero(numbers)
        owners, weights = numbers[pixels] - 1, land.probability[pixels]
        mass = _sharpened(weights)
        at_rim = np.flatnonzero(self.lattice.dilated(~self.inside, 1)[pixels])
        firsts = -max_by(owners, -pixels, count)
        own = self.probability.copy()
        own[land.held] = 1
        around = (own <= 0.5) & self.inside
        at_edge = np.flatnonzero((self.lattice.dilated(around, 1) & ~around)[pixels])
        parts = self.parts(pixels, owners, count, mass)._replace(
            pixels=sum_by(owners, own[pixels], count),
            brightness=sum_by(owners, mass * land.brightness[pixels], count),
            rim=sum_by(owners[at_rim], self.faces(pixels[at_rim], ~self.inside) * weights[at_rim], count),
            outline=sum_by(owners[at_edge], self.faces(pixels[at_edge], around), count),
            height=max_by(owners, land.heights[pixels], count),
            depth=max_by(owners, land.depth[pixels], count),
            probability=max_by(owners, weights, count),
            probability_at_rim=max_by(owners[at_rim], weights[at_rim], count),
            order=-self.numbers_of(firsts),
        )
        # Pixels of the margin that continue the parts stand for themselves, until their own block has numbered them.
        beside = self.lattice.dilated(self.in_core, 1) & ~self.in_core & self.inside & (land.heights > 0)
        outer, numbers = np.flatnonzero(beside), numbers.copy()
        numbers[outer] = count + 1 + np.arange(len(outer))
        inner = pixels[self.lattice.dilated(beside, 1)[pixels]]
        contacts = self._contacts(pixels, numbers, land)
        return BlockGraph(Graph(parts, contacts), self.numbers_of(outer), self.numbers_of(inner), numbers[inner] - 1)

    def _contacts(self, pixels: np.ndarray, numbers: np.ndarray, land: Landscape) -> Contacts:
        own, pairs = numbers[pixels], []
        for offset, size in zip(self.lattice.offsets, self.face_sizes, strict=True):
            if offset > 0:
                other = numbers[pixels + offset]
                here = pixels[(other != own) & (other > 0)]
                pairs.append((here, here + offset, np.full(len(here), size)))
        here, there, sizes = map(np.concatenate, zip(*pairs, strict=True))
        lower = np.where(land.heights[here] <= land.heights[there], here, there)
        sizes *= _sharpened(land.probability[lower])
        seam = np.minimum(land.brightness[here], land.brightness[there])
        sums, highest = (sizes, sizes * seam), (land.depth[lower], np.full(len(lower), np.inf))
        at_saddle = land.heights[lower], land.probability[lower], lower, lower
        found = Contacts(numbers[here] - 1, numbers[there] - 1, *sums, *highest, *at_saddle).merged()
        return found._replace(pixel=self.numbers_of(found.pixel))


def _sharpened(probability: np.ndarray) -> np.ndarray:
    """1 where it is over a half, so that doubt about an outline changes no shape. A faint part keeps a centre."""
    return np.where(probability > 0.5, 1, probability / 1000)


class BlockGraph(NamedTuple):
    """One block's share of the graph. In its contacts, the numbers after those of its parts stand for `outer`."""

    graph: Graph
    outer: np.ndarray  # pixels of other blocks, by their numbers in the whole image
    inner: np.ndarray  # its own pixels that lie beside those
    inner_parts: np.ndarray


def joined(blocks: list[BlockGraph]) -> tuple[Graph, np.ndarray]:
    """The graph of the whole image, and where in it each block's parts begin."""
    starts = np.cumsum([0, *(len(each.graph.parts.mass) for each in blocks)])
    inner = np.concatenate([*(each.inner for each in blocks), [np.iinfo(np.int64).max]])
    owners = np.concatenate([*(each.inner_parts + start for each, start in zip(blocks, starts, strict=False)), [-1]])
    order, contacts = np.argsort(inner), []
    for each, start, stop in zip(blocks, starts, starts[1:], strict=False):
        found = order[np.searchsorted(inner, each.outer, sorter=order)]
        places = np.concatenate([np.arange(start, stop), np.where(inner[found] == each.outer, owners[found], -1)])
        own = each.graph.contacts
        own = own._replace(first=places[own.first], second=places[own.second])
        contacts.append(own.taken(own.second >= 0))
    parts = Parts(*(np.concatenate(each, -1) for each in zip(*(each.graph.parts for each in blocks), strict=True)))
    return Graph(parts, Contacts(*map(np.concatenate, zip(*contacts, strict=True))).merged()), starts
