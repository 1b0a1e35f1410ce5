"""Level-set fronts that move with a speed, their curvature and noise, in any number of dimensions."""

from stochseg.levelset.front import Front
from stochseg.levelset.sources import NoiseSources

__all__ = ["Front", "NoiseSources"]
