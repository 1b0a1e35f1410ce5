"""What every result has: labels on a scene."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stochseg.fitted.scene import Resolved, Scene
from stochseg.results.saved import spatial_axes, write_scene
from stochseg.store.archive import ArchiveWriter, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RunResult(Resolved, ABC):
    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @property
    @abstractmethod
    def labels(self) -> np.ndarray: ...

    @abstractmethod
    def plot(self) -> "Figure": ...

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the whole result, with its image, as a Zarr folder that `stochseg.load` opens.

        Parameters
        ----------
        path : str or Path
            Such as "run.zarr". The folder appears only once it is whole.
        overwrite : bool
            Lets it replace a saved run. Nothing else is ever replaced.
        """
        with writing(path, overwrite) as writer:
            self._write(writer)
            write_scene(writer, self.scene)
            writer.array("labels", self.labels, *spatial_axes(self.scene))

    def _write(self, writer: ArchiveWriter) -> None:
        """Write what this kind of result has besides its scene and labels."""
        raise NotImplementedError
