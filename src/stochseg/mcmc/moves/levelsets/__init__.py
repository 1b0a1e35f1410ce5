"""Moves that add to a level-set function, after Chang and Fisher."""

from stochseg.mcmc.moves.levelsets.filtered import BiasedPoints, UnbiasedPoints
from stochseg.mcmc.moves.levelsets.gibbs import GibbsShift
from stochseg.mcmc.moves.levelsets.whole_image import BiasedWholeImage, UnbiasedWholeImage

__all__ = ["BiasedPoints", "BiasedWholeImage", "GibbsShift", "UnbiasedPoints", "UnbiasedWholeImage"]
