"""The draws of a finished run as blocks to measure, and the way from a measurement to its `Estimate`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from stochseg.core.jobs import Item, Result
from stochseg.energy.lattice import Lattice, ranks
from stochseg.mcmc.draws import Draws
from stochseg.measure.blocks import Blocks, Box, Position, shape_of
from stochseg.store.draws import checked_changes
from stochseg.tiles.bias import Bias
from stochseg.tiles.folder import LABELS, PROBABILITY, TileFolder
from stochseg.tiles.records import TileRecord
from stochseg.tiles.stages import Stages
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.quantity import SHARE, Quantity, estimate
from stochseg.uncertainty.shifts import normal_levels


class TileSums:
    """What the records of all tiles add up to.

    Attributes
    ----------
    notes, variances : dict
        By the position of each tile inside the mask. The second has each region's sum of its pixels' variances.
    sums : dict
        (draws, regions) arrays: "sizes", and "exact_sizes" or in the first format "surfaces", if all tiles have them.
    """

    def __init__(self, folder: TileFolder, regions: int) -> None:
        self.notes, self.variances = dict[Position, TileRecord](), dict[Position, np.ndarray]()
        self.sums: dict[str, Any] = dict.fromkeys(("sizes", "exact_sizes", "surfaces"), 0)
        for tile in folder.grid.positions:
            with folder.opened(tile, TileRecord) as (notes, arrays):
                if notes.bounds is None:
                    continue
                has_chains = notes.diagnostics is not None or folder.plan.kind == "segment"
                if (
                    arrays["sizes"].shape != (folder.plan.draws, regions)
                    or len(notes.bounds) != len(tile)
                    or not has_chains
                ):
                    raise ValueError("it does not match the run")
                self.notes[tile], self.variances[tile] = notes, arrays["doubt"].astype(float).reshape(regions)
                self.sums = {name: total + arrays[name] for name, total in self.sums.items() if name in arrays}
        with folder.reading("tiles"):
            bounds = np.array([notes.bounds for notes in self.notes.values()])
            self.bounds = np.stack([bounds.min((0, 2)), bounds.max((0, 2))], 1)


class TileBlocks(Blocks):
    def __init__(
        self, folder: TileFolder, ids: np.ndarray, sums: TileSums, stages: Callable[[], AbstractContextManager[Stages]]
    ) -> None:
        self.grid, self.spacing, self.ids, self.bounds = folder.grid, folder.plan.spacing, ids, sums.bounds
        self._folder, self._stages, self._kind, self._count = folder, stages, "draw", folder.plan.draws
        self.has_pixels = np.zeros(self.grid.counts, bool)
        self.has_pixels[tuple(np.transpose(list(sums.notes)))] = True

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        """A step that was sent to a worker starts no jobs of its own."""
        return vars(self) | {"_stages": None}

    def exact(self, count: int) -> "TileBlocks":
        """The draws that were kept as they were before the doubt about the model moved them."""
        other = copy(self)
        other._stages, other._kind, other._count = self._stages, "exact", count
        return other

    @property
    def positions(self) -> list[Position]:
        return list(map(tuple, np.argwhere(self.has_pixels).tolist()))

    def lattice(self, position: Position) -> Lattice:
        return Lattice(shape_of(self.grid.box(position)), self.spacing, keep_axes=True)

    def draws(self, position: Position, numbers: range | None = None) -> Draws:
        lattice, labels = self.lattice(position), self._folder.array(LABELS)[self.grid.box(position)]
        draws = Draws(lattice, lattice.pad(ranks(labels, self.ids)), self.ids, 1)
        with self._folder.opened(position, TileRecord) as (_, arrays):
            for number in range(len(self)) if numbers is None else numbers:
                draws.chains[0].append(checked_changes(arrays[f"{self._kind}.{number}"], draws, lattice.size))
        return draws

    def probability(self, label: int, box: Box) -> np.ndarray:
        if self._folder.plan.kind == "sample":
            return self._folder.array(PROBABILITY)[(label - 1, *box)]
        return (self._folder.array(LABELS)[box] == self.ids[label - 1]).astype(np.float32)

    def inside(self, box: Box) -> np.ndarray:
        return self._folder.array(LABELS)[box] > 0

    def pixels(self, box: Box) -> np.ndarray:
        return self._folder.pixels(box)

    def map(self, step: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        with self._stages() as stages:
            yield from stages.results("measuring", step, items)


class TiledEvidence(NamedTuple):
    """As `Evidence`, for the measurements of one region."""

    draws: Any  # `TileBlocks`, which a quantity takes in place of draws
    sizes: np.ndarray
    exact: tuple[Any, np.ndarray] | None
    bias: Bias | None
    place: int
    calibrated: bool
    definition: str | None

    def estimate(self, quantity: Quantity, in_mosaic: str | None = None, channel: int | None = None) -> Estimate:
        """`in_mosaic` names it if the mosaic's trials have measured it too: "surface", "count" or "intensity"."""
        raw = quantity.of(self.draws, self.sizes)
        exact = None if self.exact is None else quantity.of(*self.exact)
        in_mosaic = "count" if quantity.name == "count" and raw.ndim == 1 else in_mosaic  # also that of `Objects`
        bias, added, common = self.bias, None, 0.0
        if bias is not None and raw.dtype != bool:
            common = bias.common(in_mosaic or "volume", self.place) if raw.ndim == 1 else 0.0
            if in_mosaic == "intensity":
                added = bias.of_intensity(self.place)[:, slice(None) if raw.ndim > 1 else channel or 0]
            elif in_mosaic:
                added = bias.of_total(in_mosaic, self.place, raw.mean())
            else:
                added = self._by_size(quantity, raw, exact, bias)
                if quantity.vagueness:
                    levels = normal_levels(len(raw), 2, np.random.default_rng(0))
                    added += np.multiply.outer(levels[:, 1] - levels[:, 0], quantity.vagueness(self.draws))
        return estimate(quantity, raw, exact, added, self.definition, is_calibrated=self.calibrated, common=common)

    def _by_size(self, quantity: Quantity, raw: np.ndarray, exact: np.ndarray | None, bias: Bias) -> np.ndarray:
        """The bias of the region's size reaches any quantity through the way it varies with that size."""
        values, sizes = raw if exact is None else exact, (self.exact[1] if self.exact else self.sizes)[:, self.place]
        offsets, swings = np.nan_to_num(values - values.mean(0)), sizes - sizes.mean()
        shifts, whole = bias.of_sizes()[:, self.place], max(swings @ swings, 1e-9)
        if raw.ndim == 1 and not quantity.per_pixel:
            return shifts * (swings @ offsets) / whole
        # Few draws cannot show how one small part varies with the whole, but its own variance gives its share.
        per_pixel, shares = 0.0, np.zeros(raw.shape[1:])
        if quantity.per_pixel:
            per_pixel = np.nan_to_num(quantity.per_pixel(self.draws))
            variances = (offsets**2).sum(0) / np.where(per_pixel, per_pixel, np.inf) ** 2
            # Slices and blocks make up the whole region, and vary together with their neighbours.
            shares = (variances / (max(variances.sum(), 1e-9) if quantity.limits == SHARE else whole)).clip(max=1)
        # The wider scatter is for parts that are small; the whole has its widening in its bias.
        scatter = np.nan_to_num(raw - raw.mean(0))
        scatter *= np.minimum(offsets.std(0) / scatter.std(0).clip(1e-30), 1)
        return np.multiply.outer(shifts, shares * per_pixel) + scatter * (bias.widening(self.place) - 1) * (1 - shares)
