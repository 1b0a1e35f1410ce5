"""An image's draws, block by block. A measurement is a step for each block, and a step that combines their results.

An image in memory is one block. The blocks of a tiled run are its tiles, which are read from disk.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws

Item = TypeVar("Item")
Result = TypeVar("Result")
Box = tuple[slice, ...]
Position = tuple[int, ...]  # of a block in its grid


class BlockGrid(NamedTuple):
    """An image, cut into cubes."""

    shape: tuple[int, ...]
    side: int

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-n // self.side) for n in self.shape)

    @property
    def positions(self) -> list[Position]:
        return list(product(*map(range, self.counts)))

    def box(self, position: Position, margin: int = 0) -> Box:
        return widened(tuple(slice(i * self.side, (i + 1) * self.side) for i in position), margin, self.shape)


class Blocks(ABC):
    """A block's draws cover just its box. Maps can be read over any box, so a step can look past its block."""

    grid: BlockGrid
    spacing: tuple[float, ...]
    ids: np.ndarray
    bounds: np.ndarray  # (axes, 2): the first and the last place inside the mask

    @abstractmethod
    def __len__(self) -> int:
        """The number of draws."""

    @abstractmethod
    def draws(self, position: Position, numbers: range | None = None) -> Draws:
        """All draws of a block, or some."""

    @abstractmethod
    def lattice(self, position: Position) -> Lattice:
        """That of a block's draws."""

    @abstractmethod
    def probability(self, label: int, box: Box) -> np.ndarray:
        """The map that says where outlines and objects lie. Labels count from 1."""

    @abstractmethod
    def inside(self, box: Box) -> np.ndarray: ...

    @abstractmethod
    def pixels(self, box: Box) -> np.ndarray:
        """(*spatial, channels)"""

    @property
    def positions(self) -> list[Position]:
        """The blocks that have pixels inside the mask."""
        return self.grid.positions

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results in the order of the items. `step` may be pickled and run elsewhere, closure and all."""
        return map(step, items)

    def summed(self, step: "Callable[[Blocks, Position], np.ndarray]") -> np.ndarray:
        return reduce(np.add, self.map(partial(step, self), self.positions))

    def prepared(self, prepare: Callable[..., Result], *arguments: Any) -> Result:
        """`prepare(self, *arguments)`, for what depends on the maps alone. In memory it is worked out once."""
        return prepare(self, *arguments)


class WholeImage(Blocks):
    """Draws in memory. The maps are those of the `guide`: simulated trials are measured by the maps of their run."""

    def __init__(self, scene: Scene, draws: Draws, guide: Draws | None = None, memo: dict | None = None) -> None:
        self.grid = BlockGrid(scene.lattice.shape, max(scene.lattice.shape))
        self.spacing, self.ids = scene.lattice.spacing, scene.ids
        self._scene, self._draws, self._guide = scene, draws, draws if guide is None else guide
        self._memo = {} if memo is None else memo

    def __len__(self) -> int:
        return len(self._draws)

    @cached_property
    def bounds(self) -> np.ndarray:  # type: ignore[override]
        return bounds_of(self.inside(self.grid.box(self.positions[0])))

    def draws(self, position: Position, numbers: range | None = None) -> Draws:
        return self._draws if numbers is None else some_of(self._draws, numbers)

    def lattice(self, position: Position) -> Lattice:
        return self._scene.lattice

    def probability(self, label: int, box: Box) -> np.ndarray:
        return self._scene.lattice.crop(self._guide.frequencies[label - 1])[box]

    def inside(self, box: Box) -> np.ndarray:
        return self._scene.lattice.crop(self._guide.reference)[box] > 0

    def pixels(self, box: Box) -> np.ndarray:
        assert self._scene.pixels is not None
        return self._scene.pixels[box]

    def prepared(self, prepare: Callable[..., Result], *arguments: Any) -> Result:
        if (key := (self._guide, prepare, arguments)) not in self._memo:
            self._memo[key] = prepare(self, *arguments)
        return self._memo[key]


class Subject:
    """The region to be measured, and the name under which it was asked for. `run` has the draws that guide."""

    def __init__(self, name: str, scene: Scene, label: int, run: Any) -> None:
        self.name, self.scene, self.label, self.run = name, scene, label, run
        self._memo: dict = {}

    def blocks(self, draws: Draws | Blocks) -> Blocks:
        return draws if isinstance(draws, Blocks) else WholeImage(self.scene, draws, self.run, self._memo)


def some_of(draws: Draws, numbers: Sequence[int]) -> Draws:
    records = [words for chain in draws.chains for words in chain]
    chosen = Draws(draws.lattice, draws.reference, draws.ids, 1)
    chosen.chains[0] += [records[number] for number in numbers]
    return chosen


def bounds_of(inside: np.ndarray) -> np.ndarray:
    lines = (inside.any(tuple(set(range(inside.ndim)) - {axis})) for axis in range(inside.ndim))
    return np.array([np.flatnonzero(line)[[0, -1]] for line in lines])


def corner_of(box: Box) -> tuple[int, ...]:
    return tuple(each.start for each in box)


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(each.stop - each.start for each in box)


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """As far as it lies in an image of this shape."""
    cuts = zip(box, shape, strict=True)
    return tuple(slice(max(cut.start - margin, 0), min(cut.stop + margin, n)) for cut, n in cuts)


def within(inner: Box, outer: Box) -> Box:
    """Where one box lies in the array of another."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
