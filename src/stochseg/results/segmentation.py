"""The result of `segment`."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.energy.lattice import named
from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws
from stochseg.measure.quantities import define
from stochseg.results import saved, subpixel
from stochseg.results.base import RunResult
from stochseg.store.archive import ArchiveReader, ArchiveWriter
from stochseg.uncertainty.estimate import plain
from stochseg.uncertainty.quantity import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Segmentation(RunResult):
    """The best segmentation that a search found.

    Attributes
    ----------
    energy : float
        That of `labels`, and the least in `history`.
    history : ndarray
        The energy at the start and after each step.
    method : str
    """

    def __init__(self, scene: Scene, flat_labels: np.ndarray, energy: float, history: np.ndarray, method: str) -> None:
        super().__init__(scene)
        self.energy, self.history, self.method = energy, history, method
        self._flat = flat_labels

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.array([np.count_nonzero(self._flat == label) for label in range(1, 1 + len(self.ids))])

    @cached_property
    def labels(self) -> np.ndarray:
        """The region of each pixel. 0 outside the mask."""
        return named(self.scene.lattice.crop(self._flat), self.scene.ids)

    @property
    def cautions(self) -> tuple[str, ...]:
        """In plain words, each sign that the model does not fit the image, or that one outline cannot show it."""
        return with_empty_regions(self.scene, self._sizes)

    def measure(
        self, quantity: str | Callable[[np.ndarray], ArrayLike], region: int | None = None, **options: Any
    ) -> float:
        """What `Posterior.measure` would find in these labels, as a plain number. It has no error bar."""
        return self._measured(define(quantity, region, self.scene, **options))

    def contours(self, region: int) -> list[np.ndarray]:
        """The closed outlines of a region of a 2D image, to a fraction of a pixel.

        Each is an (n, 2) array in the order of the image's axes and the units of `spacing`, with the first pixel's
        centre at 0. Outlines of pieces have a positive signed area, and those of holes a negative one.
        """
        return subpixel.contours(self._within(region, 2, "mesh"), self.scene.lattice.spacing)

    def mesh(self, region: int) -> subpixel.Mesh:
        """The closed surface of a region of a 3D image, as `vertices` and `faces`. Coordinates are as in `contours`."""
        return subpixel.mesh(self._within(region, 3, "contours"), self.scene.lattice.spacing)

    def plot(self) -> "Figure":
        """The outlines on the image, and the energy by step. A volume is shown by its three middle sections."""
        from stochseg.plots.outlines import outlines

        return outlines(self, subpixel.level_function, self._rows())

    def _write(self, writer: ArchiveWriter) -> None:
        writer.facts |= {"kind": "segmentation", "energy": saved.number(self.energy), "method": self.method}
        writer.array("history", np.asarray(self.history, float), "step")

    @classmethod
    def _read(cls, reader: ArchiveReader, scene: Scene) -> "Segmentation":
        labels, facts = saved.read_labels(reader, "labels", scene), reader.facts
        return cls(scene, labels, float(facts["energy"]), reader.array("history"), facts["method"])

    def __repr__(self) -> str:
        search = f"energy {self.energy:.8g}, after {len(self.history) - 1} steps of method={self.method!r}"
        return "\n".join(
            [f"Segmentation of {self.scene}", *(f"  {row}" for row in self._rows()), *self.cautions, search]
        )

    def _rows(self) -> list[str]:
        noun = "area" if self.labels.ndim == 2 else "volume"
        volumes = {region: define("volume", region, self.scene) for region in self.ids}
        sizes = {region: f"{self._measured(volume):.7g} {volume.unit}" for region, volume in volumes.items()}
        return [
            f"region {region} {noun}: {size} ({self.measure('fraction', region):.2%})" for region, size in sizes.items()
        ]

    def _within(self, region: int, ndim: int, other: str) -> np.ndarray:
        if self.labels.ndim != ndim:
            raise ValueError(f"the image is {self.labels.ndim}D, but this outline is for {ndim}D; use {other}()")
        return self.scene.lattice.crop(self._flat) == self.scene.place(region) + 1

    def _measured(self, quantity: Quantity) -> float:
        """With these labels as the only draw, so that each quantity has one definition."""
        draws = Draws(self.scene.lattice, self._flat, self.scene.ids, 1)
        draws.record(0, self._flat)
        return plain(quantity.of(draws, self._sizes[None].astype(float))[0])


def with_empty_regions(scene: Scene, sizes: np.ndarray) -> tuple[str, ...]:
    """The cautions of one outline whose regions have these sizes."""
    if scene.cautions or sizes.all():
        return scene.cautions
    return (
        f"Region {scene.ids[sizes.argmin()]} is empty: no outline was found that pays for its length. "
        "If it is there but faint, use sample, which weighs all outlines, or lower the smoothness.",
    )
