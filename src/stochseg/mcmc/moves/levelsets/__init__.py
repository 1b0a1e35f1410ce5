"""Moves that add to a level-set function, after Chang and Fisher."""

from stochseg.mcmc.moves.levelsets.filtered import BiasedPoints, UnbiasedPoints
from stochseg.mcmc.moves.levelsets.gibbs import GibbsShift

__all__ = ["BiasedPoints", "GibbsShift", "UnbiasedPoints"]
