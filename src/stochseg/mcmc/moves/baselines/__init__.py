"""Earlier samplers of one simply connected 2D shape, kept for comparison. They are only approximately reversible."""

from stochseg.mcmc.moves.baselines.move import ChenRadke, Fan, UnbiasedChenRadke, UnbiasedFan

__all__ = ["ChenRadke", "Fan", "UnbiasedChenRadke", "UnbiasedFan"]
