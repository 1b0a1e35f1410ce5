"""The options that describe a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stochseg.options.declaration import Options, option


class Progress(NamedTuple):
    """What a `callback` is told. The plan grows when a run needs longer.

    Attributes
    ----------
    stage : str
        Such as "fitting", "warm-up" or "sampling".
    done, planned : int
        In that stage's own steps.
    labels : function or None
        Gives the present labels, for a preview. None while there are none.
    """

    stage: str
    done: int
    planned: int
    labels: Callable[[], Any] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Fitting(Options):
    """What all work shares."""

    rng: Any = option(None, "A seed, or a NumPy Generator. The same seed gives the same result for any workers.", int)
    workers: int | None = option(None, "The number of cores to use. By default, all.", int, 1, 1024)
    callback: Callable[[Progress], object] | None = option(
        None, "Called with the Progress several times a second, on the calling thread. If it raises, the run stops."
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Running(Fitting):
    """What all runs share."""

    init: Any = option(
        None,
        'Labels to start from. A named method starts exactly there; "auto" takes them as one candidate among its own.',
        Path,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling(Running):
    doubt: str = option(
        "all",
        'What the draws vary by. "all" takes in the doubt about the model, where it fails to explain the image. '
        '"noise" gives the exact draws of the stated energy, whose intervals are too narrow on most real images.',
        str,
    )
    method: str = option(
        "auto",
        'The moves that the chains make. "auto" is the fastest schedule. "bfps", "ufps" and "gimh" move level sets, '
        'and are exact too. "fan", "chen-radke", "fan-unbiased" and "chen-radke-unbiased" are approximate baselines '
        "for one 2D shape without holes.",
        str,
    )
    chains: int = option(4, "The number of independent chains.", int, 1, 1024)
    draws: int | None = option(
        None, "Draws per chain. By default, the chains run until the diagnostics pass.", int, 1, 1e7
    )
    thin: int | None = option(
        None, "Sweeps between draws. By default 1 or 4 in 2D and 8 in 3D, and more if the chains prove slow.", int, 1
    )
    max_sweeps: int = option(8000, "Sweeps per chain within which a run without a number of draws must end.", int, 10)
    checkpoint: Any = option(
        None,
        "A folder in which a long run keeps its progress. After any interruption, the same call goes on from there, "
        "to the very result of an unbroken run.",
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmenting(Running):
    method: str = option(
        "auto",
        '"descent" is the classical active contour, which stops at the nearest local minimum. "anneal" adds random '
        'motion, and so leaves it. "auto" reaches the lowest energy soonest, from any start.',
        str,
    )
    patience: int | None = option(
        None, "Steps without progress that end the search. By default it suits the method and the image.", int, 1
    )
    births: bool = option(True, "Lets annealing start pieces and holes away from the contour.", bool)
    piecewise: bool = option(
        True, "Lets annealing accept each connected piece of a step on its own, rather than all of them or none.", bool
    )
    noise: float | None = option(
        None,
        "The standard deviation of annealing's displacement in one step, in the units of spacing. "
        "By default each step draws its own, from 0.5 to 4 pixels.",
        float,
        0,
        1e6,
    )
    source_spacing: float | None = option(
        None,
        "The distance between annealing's sources of noise, in the units of spacing. "
        "By default each step draws its own, from 3 to 32 pixels.",
        float,
        0,
    )
