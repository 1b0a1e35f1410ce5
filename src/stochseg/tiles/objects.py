"""The table of a region's objects in a tiled image."""

from functools import cached_property
from typing import Any

from stochseg.measure.objects.table import Objects
from stochseg.tiles.lazy import by_tile


class TiledObjects(Objects):
    """As `Objects`. Each has its own scatter, and its share of the region's bias. `labels` is a Dask array."""

    @cached_property
    def labels(self) -> Any:
        """Each object's number where the region is more likely than not."""
        return by_tile(self._draws.blocks.grid, self._block_labels, self._number_type)
