"""Region models: from the counts of each code in each region, to parameters, to a table of costs."""

from stochseg.models.gaussian import Gaussian
from stochseg.models.protocol import RegionModel

MODELS: dict[str, RegionModel] = {"means": Gaussian(shared=True), "gaussian": Gaussian()}

__all__ = ["MODELS", "Gaussian", "RegionModel"]
