"""The results of tiled runs. They hold no pixels, but read them from the run's folder when asked."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from stochseg.core.jobs import JobPool, connected
from stochseg.energy.lattice import Lattice
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.measure.quantities import QUANTITIES, define
from stochseg.options import Picking, refuse_unknown, takes
from stochseg.results.base import RunResult
from stochseg.results.segmentation import with_empty_regions
from stochseg.results.subpixel import level_function
from stochseg.store.atomic import staged
from stochseg.store.choices import rebuilt
from stochseg.tiles.bias import Bias
from stochseg.tiles.evidence import TileBlocks, TiledEvidence, TileSums
from stochseg.tiles.folder import IMAGE, LABELS, PROBABILITY, TileFolder, is_tiled
from stochseg.tiles.lazy import LazyDraws, entropy
from stochseg.tiles.memory import tiles_at_once
from stochseg.tiles.objects import TiledObjects
from stochseg.tiles.records import ModelRecord
from stochseg.tiles.stages import Stages
from stochseg.tiles.verdict import TiledDiagnostics
from stochseg.uncertainty.estimate import Estimate, plain
from stochseg.uncertainty.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from stochseg.plots.sections import Section


_IN_MOSAIC = {"surface": "surface", "perimeter": "surface", "count": "count", "intensity": "intensity"}


def load_tiled(path: str | os.PathLike[str]) -> "TiledPosterior | TiledSegmentation":
    folder = TileFolder(path)
    tiles = folder.grid.positions
    if (done := sum(map(folder.has, tiles))) < len(tiles):
        raise ValueError(f"{path} holds only {done} of its {len(tiles)} tiles; run the same call again to finish it")
    folder.check_contained()
    return TiledPosterior(folder) if folder.plan.kind == "sample" else TiledSegmentation(folder)


@dataclass(frozen=True, eq=False)
class LazyScene(Scene):
    """Its `pixels` are a Dask array, and `gray` one that is not scaled."""

    def picture(self, section: "Section") -> np.ndarray:
        return super().picture(section) if self.gray is None else section.of(self.gray)


class TiledResult(RunResult):
    """What both kinds of tiled result have.

    Attributes
    ----------
    path : Path
        The OME-Zarr folder.
    seed : int
        As `rng`, it repeats the run.
    scheduler, workers
        Where measurements that take another pass over the tiles run. They may be set.
    """

    def __init__(self, folder: TileFolder) -> None:
        plan, self._folder, self.path, self.seed = folder.plan, folder, folder.path, folder.plan.seed
        self.scheduler: Any = None
        self.workers: int | None = None
        image = da.from_zarr(folder.array(IMAGE))
        pixels = da.moveaxis(image, 0, -1) if plan.channels > 1 else image[..., None]
        gray = da.where(self.labels > 0, pixels[..., list(plan.segmented)].mean(-1, dtype="f4"), np.float32(np.nan))
        with folder.opened("model", ModelRecord) as (model, arrays):
            self._model, (smoothness, temperature) = model, arrays["weights"].astype(float).tolist()
            self._errors = {name: arrays[name] for name in arrays if name.startswith("bias.")}
            scene = LazyScene(
                lattice=Lattice(plan.shape, plan.spacing),
                ids=np.array(model.ids, np.min_scalar_type(max(model.ids))),
                unit=plan.unit,
                model=rebuilt("model", model.model),
                smoothness=smoothness,
                temperature=temperature,
                blur=model.blur,
                gray=None if plan.is_costs else gray,
                cautions=model.cautions,
                pixels=None if plan.is_costs else pixels,
                appearance={"channels": plan.segmented if "channels" in plan.settings else None},
                geometry=plan.geometry,
                settled=None if model.fitted is None else Model.from_entries(model.fitted),
                background_label=min(model.background_label, len(model.ids)),
            )
        super().__init__(scene)

    @cached_property
    def labels(self) -> Any:
        """The region of each pixel, as a Dask array. 0 outside the mask."""
        return da.from_zarr(self._folder.array(LABELS))

    @property
    def tiling_note(self) -> str:
        grid = self._folder.grid
        tiles = f"{count} tiles" if (count := len(grid.positions)) > 1 else "1 tile"
        return (
            f"The image was run in {tiles} of {grid.side} pixels a side, each with a halo of "
            f"{self._model.halo}, under one model that was fitted on {self._model.sampled_pixels:,} pixels."
        )

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Copy the run's folder, which already holds all of it.

        `overwrite` lets it replace another tiled run. Any files of your own in that folder stay.
        """
        target = Path(path).expanduser().resolve()

        def check() -> None:
            if target.is_relative_to(self.path.resolve()) or (target.exists() and not (overwrite and is_tiled(target))):
                raise ValueError(f"{path} is taken; choose another name, or to replace a tiled run add overwrite=True")

        if target != self.path.resolve():
            with staged(target, check) as new:
                shutil.copytree(self.path, new, symlinks=True)
                for file in TileFolder(target).files(own=False):
                    (kept := new / file.relative_to(target)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(file, kept, follow_symlinks=False)

    @cached_property
    def _sums(self) -> TileSums:
        return TileSums(self._folder, len(self.ids))

    @cached_property
    def _blocks(self) -> TileBlocks:
        return TileBlocks(self._folder, self.scene.ids, self._sums, self._stages)

    @contextmanager
    def _stages(self) -> Iterator[Stages]:
        is_closed = getattr(self.scheduler, "status", "running") != "running"
        threads = self.workers or tiles_at_once(
            self._folder.grid, len(self.ids), self._folder.plan.channels, None, None
        )
        with connected(None if is_closed else self.scheduler) as client:
            yield Stages(JobPool(threads, client=client))

    def _defined(self, name: Any, region: int | None, options: dict[str, Any]) -> Quantity:
        if callable(name):
            raise ValueError(
                "a function takes the whole image, so it cannot be measured tile by tile; choose from "
                f"{', '.join(map(repr, QUANTITIES))}, or apply the function to the lazy labels or draws"
            )
        quantity, sums = define(name, region, self.scene, self._blocks, **options), self._sums.sums
        if _IN_MOSAIC.get(name) == "surface" and "surfaces" in sums:  # the first format measured them during the run
            place = self.scene.place(region)
            surfaces = sums["surfaces"][:, place].clip(0) * (sums["sizes"][:, place] > 0)
            return quantity._replace(in_each=lambda draws, sizes: surfaces)
        return quantity


class TiledPosterior(TiledResult):
    """The result of `sample` with an `output`. It acts like a `Posterior`, and its maps are Dask arrays."""

    @cached_property
    def probability(self) -> Any:
        """(regions, *spatial), in the order of `ids`."""
        return da.from_zarr(self._folder.array(PROBABILITY))

    @cached_property
    def entropy(self) -> Any:
        """The doubt about each pixel's label, in bits."""
        return entropy(self.probability)

    @cached_property
    def draws(self) -> LazyDraws:
        return LazyDraws(self._blocks)

    @cached_property
    def diagnostics(self) -> TiledDiagnostics:
        boxes = {
            tile: ", ".join(f"{cut.start}:{cut.stop}" for cut in self._folder.grid.box(tile))
            for tile in self._sums.notes
        }
        each = {f"[{boxes[tile]}]": notes.diagnostics for tile, notes in self._sums.notes.items() if notes.diagnostics}
        return TiledDiagnostics.of(each, np.array(list(self._sums.variances.values())))

    @property
    def calibrated(self) -> bool:
        """As `Posterior.calibrated`."""
        return self._model.is_calibrated

    @property
    def doubt(self) -> str:
        """As `Posterior.doubt`."""
        return "all" if self._model.has_doubt else "noise"

    @property
    def converged(self) -> bool:
        """Whether the tiles that pass their diagnostics hold at least 95% of each region's doubtful pixels."""
        return self.diagnostics.converged

    def measure(self, quantity: str, region: int | None = None, **options: Any) -> Estimate:
        """As `Posterior.measure`, for the quantities that have names."""
        defined, place = self._defined(quantity, region, options), self.scene.place(region)
        return self._evidence(place).estimate(defined, _IN_MOSAIC.get(quantity), options.get("channel"))

    @takes(Picking)
    def objects(self, region: int, *, around: Any = None, within: Any = None, **options: Any) -> TiledObjects:
        """A region's separate objects, joined across tiles.

        Parameters
        ----------
        region : int
        around, within
            As in `Posterior.objects`.
        {options}
        """
        refuse_unknown(options, Picking)
        evidence: Any = self._evidence(self.scene.place(region))
        return TiledObjects(self.scene, evidence, region, Picking(**options), around, within)

    def plot(self) -> "Figure":
        """As `Posterior.plot`."""
        from stochseg.plots.overview import overview

        return overview(self)

    def _evidence(self, place: int) -> TiledEvidence:
        sums, variances = self._sums.sums, np.sum(list(self._sums.variances.values()), 0)
        exact = (self._blocks.exact(len(sums["exact_sizes"])), sums["exact_sizes"]) if "exact_sizes" in sums else None
        with self._folder.reading("model"):
            bias = Bias(self._errors, variances, len(self._blocks)) if self._errors else None
        return TiledEvidence(self._blocks, sums["sizes"], exact, bias, place, self.calibrated, self._model.definition)

    def __repr__(self) -> str:
        rows = [f"  region {region} {self.measure('volume', region)}" for region in self.ids]
        return "\n".join([f"Posterior of {self.scene}", *rows, self.tiling_note, *self.cautions, str(self.diagnostics)])


class TiledSegmentation(TiledResult):
    """The result of `segment` with an `output`."""

    @property
    def cautions(self) -> tuple[str, ...]:
        """As `Segmentation.cautions`."""
        return with_empty_regions(self.scene, self._sums.sums["sizes"][0])

    def measure(self, quantity: str, region: int | None = None, **options: Any) -> float:
        """As `Segmentation.measure`, for the quantities that have names."""
        blocks: Any = self._blocks
        return plain(self._defined(quantity, region, options).of(blocks, self._sums.sums["sizes"])[0])

    def plot(self) -> "Figure":
        """The outlines on the image. A volume is shown by its three middle sections."""
        from stochseg.plots.outlines import outlines

        return outlines(self, level_function, [f"region {region}" for region in self.ids])

    def __repr__(self) -> str:
        rows = [f"  region {region}: {self.measure('fraction', region):.2%}" for region in self.ids]
        return "\n".join([f"Segmentation of {self.scene}", *rows, self.tiling_note, *self.cautions])
