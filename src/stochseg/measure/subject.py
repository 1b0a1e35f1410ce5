"""What a named quantity is measured on."""

from typing import NamedTuple

from stochseg.fitted.scene import Scene
from stochseg.mcmc.draws import Draws


class Subject(NamedTuple):
    """The region to be measured, and the name under which it was asked for."""

    name: str
    scene: Scene
    label: int
    run: Draws | None

    def guide(self, draws: Draws) -> Draws:
        """The draws whose probability map says where outlines and objects lie. Trials are measured by the run's."""
        return draws if self.run is None else self.run
