"""The samplers that `method` names, each a list of moves."""

from stochseg.mcmc.moves.flips import Flips
from stochseg.mcmc.moves.move import Move
from stochseg.mcmc.moves.patches import Patches
from stochseg.mcmc.moves.strips import Strips

SCHEDULES: dict[str, list[type[Move]]] = {"auto": [Patches, Strips, Flips]}
