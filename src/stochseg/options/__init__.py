"""Every option, declared once. Signatures, docstrings, the command line and the viewer's panel are made from these."""

from stochseg.options.declaration import Options, one_of, option, refuse_unknown, takes
from stochseg.options.picking import Picking
from stochseg.options.problem import MOST_REGIONS, Appearance, Problem
from stochseg.options.running import Fitting, Progress, Running, Sampling, Segmenting
from stochseg.options.tiling import Tiling

__all__ = [
    "MOST_REGIONS",
    "Appearance",
    "Fitting",
    "Options",
    "Picking",
    "Problem",
    "Progress",
    "Running",
    "Sampling",
    "Segmenting",
    "Tiling",
    "one_of",
    "option",
    "refuse_unknown",
    "takes",
]
