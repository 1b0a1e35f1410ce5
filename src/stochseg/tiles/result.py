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

from stochseg.core.geometry import Geometry
from stochseg.energy.lattice import Lattice
from stochseg.fitted.scene import Scene
from stochseg.options import Picking, refuse_unknown, takes
from stochseg.results.outline import Outline
from stochseg.results.subpixel import level_function
from stochseg.store.atomic import staged
from stochseg.store.choices import rebuilt
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import IMAGE, LABELS, PROBABILITY, Folder, is_tiled
from stochseg.tiles.lazy import LazyDraws, entropy
from stochseg.tiles.measures import Measures
from stochseg.tiles.memory import tiles_at_once
from stochseg.tiles.objects import TiledObjects
from stochseg.tiles.scheduler import connected
from stochseg.tiles.verdict import TiledDiagnostics
from stochseg.uncertainty.estimate import Estimate, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from stochseg.plots.sections import Section


def load_tiled(path: str | os.PathLike[str]) -> "TiledPosterior | TiledSegmentation":
    folder = Folder(path)
    tiles = folder.grid.tiles
    if (done := sum(map(folder.has, tiles))) < len(tiles):
        raise ValueError(f"{path} holds only {done} of its {len(tiles)} tiles; run the same call again to finish it")
    return TiledPosterior(folder) if folder.plan["kind"] == "sample" else TiledSegmentation(folder)


@dataclass(frozen=True, eq=False)
class LazyScene(Scene):
    """Its `pixels` are a Dask array, and `gray` one that is not scaled."""

    def picture(self, section: "Section") -> np.ndarray:
        return section.of(self.gray)


class Tiled(Outline):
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

    def __init__(self, folder: Folder) -> None:
        plan, self._model = folder.plan, folder.load("model", {"weights"}.__contains__)
        self._folder, self.path, self.seed = folder, folder.path, plan["seed"]
        self.scheduler: Any = None
        self.workers: int | None = None
        ids, image = self._model["ids"], da.from_zarr(folder.array(IMAGE))
        pixels = da.moveaxis(image, 0, -1) if plan["channels"] > 1 else image[..., None]
        smoothness, temperature = self._model["weights"].tolist()
        scene = LazyScene(
            Lattice(folder.grid.shape, folder.spacing),
            np.array(ids, np.min_scalar_type(ids[-1])),
            plan["unit"],
            rebuilt("model", self._model["model"]),
            smoothness,
            temperature,
            tuple(self._model["blur"]),
            da.where(self.labels > 0, pixels[..., plan["segmented"]].mean(-1, dtype=np.float32), np.float32(np.nan)),
            tuple(self._model["cautions"]),
            pixels,
            {"channels": plan["settings"].get("channels")},
            plan["geometry"] and Geometry(**plan["geometry"]),
        )
        super().__init__(scene)

    @cached_property
    def labels(self) -> Any:
        """The region of each pixel, as a Dask array. 0 outside the mask."""
        return da.from_zarr(self._folder.array(LABELS))

    @property
    def tiling_note(self) -> str:
        grid = self._folder.grid
        tiles = f"{len(grid.tiles)} tiles" if len(grid.tiles) > 1 else "1 tile"
        return (
            f"The image was run in {tiles} of {grid.side} pixels a side, each with a halo of "
            f"{self._model['halo']}, under one model that was fitted on {self._model['sampled_pixels']:,} pixels."
        )

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Copy the run's folder, which already holds all of it. `overwrite` lets it replace another tiled run."""
        target = Path(path).expanduser().resolve()

        def check() -> None:
            if target.is_relative_to(self.path.resolve()) or (target.exists() and not (overwrite and is_tiled(target))):
                raise ValueError(f"{path} is taken; choose another name, or to replace a tiled run add overwrite=True")

        if target != self.path.resolve():
            with staged(target, check) as new:
                shutil.copytree(self.path, new)

    @cached_property
    def _measures(self) -> Measures:
        return Measures(self._folder, self.scene, self._crew)

    @contextmanager
    def _crew(self) -> Iterator[Crew]:
        is_closed = getattr(self.scheduler, "status", "running") != "running"
        threads = self.workers or tiles_at_once(self._folder.grid, len(self.ids), self.scene.channels, None, None)
        with connected(None if is_closed else self.scheduler) as client:
            yield Crew(client, threads)


class TiledPosterior(Tiled):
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
        return LazyDraws(self._folder, self.scene.ids)

    @cached_property
    def diagnostics(self) -> TiledDiagnostics:
        return TiledDiagnostics.of(self._measures.diagnostics, np.array(self._measures.doubts))

    @property
    def converged(self) -> bool:
        """Whether the tiles that pass their diagnostics hold at least 95% of each region's doubtful pixels."""
        return self.diagnostics.converged

    def measure(self, quantity: str, region: int | None = None, **options: Any) -> Estimate:
        """As `Posterior.measure`, for the quantities that have names."""
        return self._measures.measure(quantity, region, options)

    @takes(Picking)
    def objects(self, region: int, **options: Any) -> TiledObjects:
        """A region's separate objects, joined across tiles.

        Parameters
        ----------
        region : int
        {options}
        """
        refuse_unknown(options, Picking)
        territories = self._measures.territories(self.scene.place(region), Picking(**options))
        return TiledObjects(self.scene, self._measures, region, territories)

    def plot(self) -> "Figure":
        """As `Posterior.plot`."""
        from stochseg.plots.overview import overview

        return overview(self)

    def __repr__(self) -> str:
        rows = [f"  region {region} {self.measure('volume', region)}" for region in self.ids]
        return "\n".join([f"Posterior of {self.scene}", *rows, self.tiling_note, *self.cautions, str(self.diagnostics)])


class TiledSegmentation(Tiled):
    """The result of `segment` with an `output`."""

    def measure(self, quantity: str, region: int | None = None, **options: Any) -> float:
        """As `Segmentation.measure`, for the quantities that have names."""
        return plain(self._measures.measure(quantity, region, options).raw[0])

    def plot(self) -> "Figure":
        """The outlines on the image. A volume is shown by its three middle sections."""
        from stochseg.plots.outlines import outlines

        return outlines(self, level_function, [f"region {region}" for region in self.ids])

    def __repr__(self) -> str:
        rows = [f"  region {region}: {self.measure('fraction', region):.2%}" for region in self.ids]
        return "\n".join([f"Segmentation of {self.scene}", *rows, self.tiling_note, *self.cautions])
