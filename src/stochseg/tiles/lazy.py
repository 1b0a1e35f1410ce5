"""Maps of a tiled run as Dask arrays, which read or work out only the tiles that are asked for."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from stochseg.energy.lattice import named
from stochseg.tiles.folder import Folder
from stochseg.tiles.grid import Grid, Index, shape_of
from stochseg.tiles.tile import stored_draws


def by_tile(grid: Grid, of_tile: Callable[[Index], np.ndarray], dtype: DTypeLike) -> Any:
    name, chunks = f"tiles-{uuid.uuid4().hex}", da.core.normalize_chunks(grid.side, grid.shape)
    return da.Array({(name, *tile): (partial(of_tile, tile),) for tile in grid.tiles}, name, chunks, dtype)


def entropy(probability: Any) -> Any:
    return (probability * da.log2(1 / da.maximum(probability, np.float32(1e-30)))).sum(0)


class LazyDraws(Sequence[Any]):
    """Label arrays of the whole image. Each joins one draw from every tile."""

    def __init__(self, folder: Folder, ids: np.ndarray) -> None:
        self._folder, self._ids = folder, ids

    def __len__(self) -> int:
        return self._folder.plan["draws"]

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return by_tile(self._folder.grid, partial(self._draw, range(len(self))[index]), self._ids.dtype)

    def __repr__(self) -> str:
        return f"<{len(self)} draws of shape {self._folder.grid.shape}, in {self._folder.path}>"

    def _draw(self, number: int, tile: Index) -> np.ndarray:
        draws = stored_draws(self._folder, self._ids, tile, range(number, number + 1))
        if draws is None:
            return np.zeros(shape_of(self._folder.grid.box(tile)), self._ids.dtype)
        return named(draws.lattice.crop(draws.flat(0)), self._ids)
