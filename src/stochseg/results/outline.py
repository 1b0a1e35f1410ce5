"""What every result has: labels on a scene."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from stochseg.results.scene import Scene, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Outline(Settings, ABC):
    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @property
    @abstractmethod
    def labels(self) -> np.ndarray: ...

    @abstractmethod
    def plot(self) -> "Figure": ...
