"""Region models: from the counts of each code in each region, to parameters, to a table of costs."""

from stochseg.models.gaussian import Gaussian
from stochseg.models.kde import KernelDensity
from stochseg.models.mixture import Mixture
from stochseg.models.protocol import RegionModel

MODELS: dict[str, RegionModel] = {
    "means": Gaussian(shared=True),
    "gaussian": Gaussian(),
    "mixture": Mixture(),
    "kde": KernelDensity(),
}

__all__ = ["MODELS", "Gaussian", "KernelDensity", "Mixture", "RegionModel"]
