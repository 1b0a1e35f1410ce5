"""Redraws whole stretches of a 2D outline at once, where single flips would have to creep.

Along a strip, the outline is a height in each column of pixels, and the energy is nearly a chain over those heights.
In warm-up, `layout` fixes the columns and `guide` that chain. `paths` draws from it exactly, whatever the labels are,
and `move` lets the outline trade stretches with such a path, under the true energy.
"""

from stochseg.mcmc.moves.strips.move import Strips

__all__ = ["Strips"]
