"""Redraws whole stretches of a 2D outline at once, where single flips would have to creep.

Along a stretch, the outline is a height in each column of pixels, and the energy is nearly a chain over those heights.
`layout` fixes the columns during warm-up, `heights` draws from the chain exactly, and `move` corrects for the rest.
"""

from stochseg.mcmc.moves.strips.move import Strips

__all__ = ["Strips"]
