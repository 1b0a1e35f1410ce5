"""The samplers that `method` names. Each is a function from an energy to the moves that suit it."""

from collections.abc import Callable

from stochseg.energy.bound import BoundEnergy
from stochseg.mcmc.moves.baselines import ChenRadke, Fan, UnbiasedChenRadke, UnbiasedFan
from stochseg.mcmc.moves.flips import Flips, Sweeps
from stochseg.mcmc.moves.levelsets import BiasedPoints, BiasedWholeImage, GibbsShift, UnbiasedPoints, UnbiasedWholeImage
from stochseg.mcmc.moves.move import Move
from stochseg.mcmc.moves.patches import Patches
from stochseg.mcmc.moves.scatter import Scatter
from stochseg.mcmc.moves.strips import Strips

Schedule = list[type[Move]]


def _default(energy: BoundEnergy) -> Schedule:
    if energy.extra is not None:
        return [Scatter]
    if energy.keeps_topology:
        return [Flips]
    has_strips = len(energy.lattice.sides) == 2 and energy.edge_weights is None and energy.blur is None
    return [Patches, Strips, Sweeps] if has_strips else [Patches, Flips]


def _always(*moves: type[Move]) -> Callable[[BoundEnergy], Schedule]:
    return lambda energy: list(moves)


SCHEDULES: dict[str, Callable[[BoundEnergy], Schedule]] = {
    "auto": _default,
    "bfps": _always(BiasedPoints, BiasedWholeImage),
    "ufps": _always(UnbiasedPoints, UnbiasedWholeImage),
    "gimh": _always(GibbsShift),
    "fan": _always(Fan),
    "fan-unbiased": _always(UnbiasedFan),
    "chen-radke": _always(ChenRadke),
    "chen-radke-unbiased": _always(UnbiasedChenRadke),
}


def moves_for(energy: BoundEnergy, method: str, is_tolerant: bool) -> Schedule:
    """A tolerant run is too short to win back the time that laying out strips takes."""
    moves = SCHEDULES[method](energy)
    return [Patches, Flips] if is_tolerant and Strips in moves else moves


ONE_SHAPE = ("fan", "fan-unbiased", "chen-radke", "chen-radke-unbiased")  # these keep one piece with no hole
