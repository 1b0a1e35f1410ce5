"""Measurements of the whole image, from the records of its tiles."""

import inspect
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.fitted.scene import Scene, checked_index
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.measure.fractions import checked_grid
from stochseg.measure.quantities import INTENSITY_UNIT
from stochseg.options import Picking, takes
from stochseg.tiles.bias import Bias
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import Folder
from stochseg.tiles.grid import in_words
from stochseg.tiles.spanning import spanning_share
from stochseg.tiles.territories import JoinedTerritories, Subject
from stochseg.tiles.zones import Division, zone_totals
from stochseg.uncertainty.estimate import Estimate
from stochseg.uncertainty.quantity import ANY, POSITIVE, SHARE, filled

_SUMS = ("sizes", "surfaces", "sums", "known", "doubt")
_SPANNING_DRAWS = 48  # each takes a pass over the whole image
_SYNONYMS = {"area": "volume", "perimeter": "surface"}
QUANTITIES = (
    "volume",
    "fraction",
    "surface",
    "count",
    "intensity",
    "connected",
    "percolates",
    "profile",
    "blocks",
    "spread",
)


class Measures:
    """A method for each quantity. `place` is the region's among the ids."""

    def __init__(self, folder: Folder, scene: Scene, crew: Callable[[], AbstractContextManager[Crew]]) -> None:
        self.folder, self._scene, self._crew = folder, scene, crew
        self._sums: dict[str, Any] = dict.fromkeys(_SUMS, 0)
        self.diagnostics, self.doubts, bounds = {}, [], []
        for tile in folder.grid.tiles:
            if (record := folder.load(tile, _SUMS.__contains__))["bounds"] is not None:
                self._sums = {name: total + record[name] for name, total in self._sums.items()}
                bounds.append(record["bounds"])
                self.doubts.append(record["doubt"])
                if "diagnostics" in record:
                    self.diagnostics[in_words(folder.grid.box(tile))] = Diagnostics(**record["diagnostics"])
        self._bounds = np.stack([np.min(bounds, (0, 2)), np.max(bounds, (0, 2))], 1)
        self.bias = Bias(
            folder.load("model", lambda name: name.startswith("bias.")), self._sums["doubt"], folder.plan["draws"]
        )
        self._joined, self._shares = cache(self._join), cache(self._span)

    def measure(self, quantity: Any, region: int | None, options: dict[str, Any]) -> Estimate:
        if not isinstance(quantity, str) or (name := _SYNONYMS.get(quantity, quantity)) not in QUANTITIES:
            raise ValueError(
                f"quantity is {quantity!r}, which cannot be measured tile by tile; choose from "
                f"{', '.join(map(repr, [*QUANTITIES, *_SYNONYMS]))}, or apply a function to the lazy labels or draws"
            )
        method = getattr(self, f"_{name}")
        known = list(inspect.signature(method).parameters)[2:]
        for option in sorted(options.keys() - known):
            raise ValueError(f"{option} does not apply to {quantity!r}; it takes {', '.join(known) or 'no options'}")
        return method(quantity, self._scene.place(region), **options)

    def territories(self, place: int, picking: Picking) -> JoinedTerritories:
        return self._joined(place, **vars(picking))

    def of_parts(self, place: int, sizes: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        """What corrects the (draws, *parts) sizes of a region's parts, which share its bias by their doubts."""
        shares = doubts / max(self._sums["doubt"][place], 1e-9)
        # The wider scatter is for parts that are small; the whole has its widening in its bias.
        return np.multiply.outer(self.bias.of_sizes()[:, place], shares) + self.bias.of_scatter(place, sizes) * (
            1 - shares
        )

    def intensity_shifts(self, place: int) -> np.ndarray:
        return np.broadcast_to(self.bias.of_intensity(place), self._sums["sums"][:, place].shape)

    def _estimate(self, name: str, unit: str, raw: np.ndarray, shifts: Any, limits: tuple[float, float]) -> Estimate:
        return Estimate((raw + shifts).clip(*limits) + 0.0, raw, name, unit, self.bias.is_known)

    def _volume(self, name: str, place: int) -> Estimate:
        spacing = self.folder.spacing
        raw, shifts = (each[:, place] * math.prod(spacing) for each in (self._sums["sizes"], self.bias.of_sizes()))
        return self._estimate(name, self._scene.unit_to(len(spacing)), raw, shifts, POSITIVE)

    def _fraction(self, name: str, place: int) -> Estimate:
        sizes = self._sums["sizes"]
        return self._estimate(
            name, "", sizes[:, place] / sizes.sum(1), self.bias.of_sizes()[:, place] / sizes.sum(1), SHARE
        )

    def _surface(self, name: str, place: int) -> Estimate:
        raw = self._sums["surfaces"][:, place].clip(0) * (self._sums["sizes"][:, place] > 0)
        unit = self._scene.unit_to(len(self.folder.spacing) - 1)
        return self._estimate(name, unit, raw, self.bias.of_total("surface", place, raw.mean()), POSITIVE)

    @takes(Picking)
    def _count(self, name: str, place: int, **options: Any) -> Estimate:
        raw = self.territories(place, Picking(**options)).present.sum(1).astype(float)
        draws = (raw + self.bias.of_total("count", place, raw.mean())).round().clip(0) + 0.0
        return Estimate(draws, raw, name, "objects", self.bias.is_known, is_whole=True)

    def _intensity(self, name: str, place: int, channel: int | None = None) -> Estimate:
        known, channels = self._sums["known"][:, place], self._scene.channels
        raw = filled(self._sums["sums"][:, place] / np.where(known, known, np.nan))
        chosen = slice(None) if channel is None and channels > 1 else checked_index("channel", channel or 0, channels)
        return self._estimate(name, INTENSITY_UNIT, raw[:, chosen], self.intensity_shifts(place)[:, chosen], ANY)

    def _connected(self, name: str, place: int, axis: int = 0) -> Estimate:
        lattice = self._scene.lattice
        if (axis := checked_index("axis", axis, len(lattice.shape))) not in lattice.axes:
            raise ValueError(
                f"axis {axis} has a single slice, so there is nothing to cross; choose from {lattice.axes}"
            )
        return Estimate(self._shares(place, axis), self._shares(place, axis), name)

    def _percolates(self, name: str, place: int, axis: int = 0) -> Estimate:
        spans = (self._connected(name, place, axis).raw > 0).astype(float)
        return Estimate(spans, spans, name, is_whole=True)

    def _profile(self, name: str, place: int, axis: int = 0) -> Estimate:
        shape = self.folder.grid.shape
        axis = checked_index("axis", axis, len(shape))
        parts, whole = [n if each == axis else 1 for each, n in enumerate(shape)], np.array([(0, n - 1) for n in shape])
        raw, shifts = (each.reshape(len(each), -1) for each in self._fractions(place, Division(parts, whole))[:2])
        return self._estimate(name, "", raw, shifts, SHARE)

    def _blocks(self, name: str, place: int, blocks: ArrayLike = 4) -> Estimate:
        raw, shifts, _ = self._fractions(place, Division(checked_grid(blocks, self.folder.grid.shape), self._bounds))
        return self._estimate(name, "", raw, shifts, SHARE)

    def _spread(self, name: str, place: int, blocks: ArrayLike = 4) -> Estimate:
        raw, shifts, room = self._fractions(place, Division(checked_grid(blocks, self.folder.grid.shape), self._bounds))
        if np.count_nonzero(room) < 2:
            raise ValueError(f"blocks is {blocks!r}, which leaves one block and so no spread; ask for more")
        plain, moved = (
            np.sqrt([np.cov(row[room > 0], aweights=room[room > 0]) for row in shares])
            for shares in (raw, raw + shifts)
        )
        return self._estimate(name, "", plain, moved - plain, SHARE)

    def _fractions(self, place: int, division: Division) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        with self._crew() as crew:
            sizes, room, doubts = zone_totals(self.folder, self._scene.ids, place + 1, division, crew)
        return sizes / np.where(room, room, np.nan), self.of_parts(place, sizes, doubts) / room.clip(1), room

    def _join(self, place: int, **picking: Any) -> JoinedTerritories:
        with self._crew() as crew:
            return JoinedTerritories(Subject(self.folder, self._scene.ids, place + 1, Picking(**picking)), crew)

    def _span(self, place: int, axis: int) -> np.ndarray:
        task = partial(spanning_share, self.folder, self._scene.ids, place + 1, axis, tuple(self._bounds[axis]))
        count = self.folder.plan["draws"]
        with self._crew() as crew:
            return np.array(crew.map("measuring", task, range(0, count, math.ceil(count / _SPANNING_DRAWS))))
