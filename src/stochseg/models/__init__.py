"""Region models: from the counts of each code in each region, to parameters, to a table of costs."""

from stochseg.models.gaussian import Gaussian, LocalMeans
from stochseg.models.kde import KernelDensity
from stochseg.models.laplacian import LaplacianDivergence
from stochseg.models.mixture import Mixture
from stochseg.models.poisson import Poisson
from stochseg.models.protocol import RegionModel

MODELS: dict[str, RegionModel] = {
    "means": Gaussian(shared=True),
    "gaussian": Gaussian(),
    "local": LocalMeans(),
    "mixture": Mixture(),
    "kde": KernelDensity(),
    "poisson": Poisson(),
    "laplacian": LaplacianDivergence(),
}
# What "auto" chooses among. Where there is no shading, "local" becomes "means". Sparse photons get "poisson".
AUTOMATIC = ("local", "gaussian")

__all__ = ["AUTOMATIC", "MODELS", "Gaussian", "KernelDensity", "LocalMeans", "Mixture", "Poisson", "RegionModel"]
