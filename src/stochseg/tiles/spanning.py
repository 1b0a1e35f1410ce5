"""The share of a region that reaches from end to end of a tiled image, in one draw."""

import numpy as np

from stochseg.measure.seams import Seams, overlapping
from stochseg.tiles.folder import Folder
from stochseg.tiles.scheduler import check_wanted
from stochseg.tiles.tile import stored_draws


def spanning_share(folder: Folder, ids: np.ndarray, label: int, axis: int, ends: tuple[int, int], number: int) -> float:
    """Pixels join across faces. `ends` are the first and the last place inside the mask."""
    from scipy import ndimage

    grid, tables = folder.grid, {}
    seams = Seams(grid.counts, lambda low, high: overlapping(low, high)[0])
    for tile in grid.tiles:
        check_wanted()
        if (draws := stored_draws(folder, ids, tile, range(number, number + 1))) is None:
            continue
        pieces, count = ndimage.label(draws.lattice.crop(draws.flat(0)) == label)
        seams.add(tile, count, [(pieces.take(0, each), pieces.take(-1, each)) for each in range(pieces.ndim)])
        table, span = np.zeros((3, 1 + count)), grid.box(tile)[axis]
        table[0] = np.bincount(pieces[pieces > 0], minlength=1 + count)
        for row, end in zip(table[1:], ends, strict=True):
            if span.start <= end < span.stop:
                row[pieces.take(end - span.start, axis)] = 1
        tables[tile] = table[:, 1:]
    count, wholes = seams.joined()
    owners, columns = np.concatenate([wholes[tile] for tile in tables]), np.hstack(list(tables.values()))
    sizes, at_first, at_last = (np.bincount(owners, column, count) for column in columns)
    return float(sizes[(at_first > 0) & (at_last > 0)].sum() / max(sizes.sum(), 1))
