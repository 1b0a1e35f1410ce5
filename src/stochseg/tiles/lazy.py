"""Maps of a tiled run as Dask arrays, which read or work out only the tiles that are asked for."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from stochseg.measure.blocks import BlockGrid, Position, shape_of
from stochseg.tiles.evidence import TileBlocks


def by_tile(grid: BlockGrid, of_tile: Callable[[Position], np.ndarray], dtype: DTypeLike) -> Any:
    name, chunks = f"tiles-{uuid.uuid4().hex}", da.core.normalize_chunks(grid.side, grid.shape)
    return da.Array({(name, *tile): (partial(of_tile, tile),) for tile in grid.positions}, name, chunks, dtype)


def entropy(probability: Any) -> Any:
    return (probability * da.log2(1 / da.maximum(probability, np.float32(1e-30)))).sum(0)


class LazyDraws(Sequence[Any]):
    """Label arrays of the whole image. Each joins one draw from every tile."""

    def __init__(self, blocks: TileBlocks) -> None:
        self._blocks = blocks

    def __len__(self) -> int:
        return len(self._blocks)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return by_tile(self._blocks.grid, partial(self._draw, range(len(self))[index]), self._blocks.ids.dtype)

    def __repr__(self) -> str:
        return f"<{len(self)} draws of shape {self._blocks.grid.shape}, on disk>"

    def _draw(self, number: int, tile: Position) -> np.ndarray:
        blocks = self._blocks
        if not blocks.has_pixels[tile]:
            return np.zeros(shape_of(blocks.grid.box(tile)), blocks.ids.dtype)
        return blocks.draws(tile, range(number, number + 1))[0]
