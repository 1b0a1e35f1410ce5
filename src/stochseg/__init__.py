"""Image segmentation with error bars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stochseg.api.audit import audit as audit
    from stochseg.api.boundaries import boundaries as boundaries
    from stochseg.api.calibrate import calibrate as calibrate
    from stochseg.api.cells import cells as cells
    from stochseg.api.compare import compare as compare
    from stochseg.api.energy import Energy as Energy
    from stochseg.api.evolve import evolve as evolve
    from stochseg.api.fit import fit as fit
    from stochseg.api.load import load as load
    from stochseg.api.sample import sample as sample
    from stochseg.api.segment import segment as segment
    from stochseg.core.geometry import Geometry as Geometry
    from stochseg.core.image import Image as Image
    from stochseg.files.exports import write_draws as write_draws
    from stochseg.files.exports import write_outlines as write_outlines
    from stochseg.files.read import read as read
    from stochseg.files.results import write_results as write_results
    from stochseg.fitted.model import Model as Model
    from stochseg.measure.audit.result import Audit as Audit
    from stochseg.measure.comparison import Comparison as Comparison
    from stochseg.measure.objects.table import Objects as Objects
    from stochseg.models import Gaussian as Gaussian
    from stochseg.models import KernelDensity as KernelDensity
    from stochseg.models import Mixture as Mixture
    from stochseg.results.cells import CellTable as CellTable
    from stochseg.results.posterior import Posterior as Posterior
    from stochseg.results.segmentation import Segmentation as Segmentation
    from stochseg.uncertainty.calibration import Calibration as Calibration
    from stochseg.uncertainty.estimate import Estimate as Estimate

# Names load on first use, so that `stochseg --help` need not wait for Numba.
_HOMES = {
    "Audit": "measure.audit.result",
    "Calibration": "uncertainty.calibration",
    "CellTable": "results.cells",
    "Comparison": "measure.comparison",
    "Energy": "api.energy",
    "Estimate": "uncertainty.estimate",
    "Geometry": "core.geometry",
    "Image": "core.image",
    "Gaussian": "models",
    "KernelDensity": "models",
    "Mixture": "models",
    "Model": "fitted.model",
    "Objects": "measure.objects.table",
    "Posterior": "results.posterior",
    "Segmentation": "results.segmentation",
    "audit": "api.audit",
    "boundaries": "api.boundaries",
    "calibrate": "api.calibrate",
    "cells": "api.cells",
    "compare": "api.compare",
    "evolve": "api.evolve",
    "fit": "api.fit",
    "load": "api.load",
    "read": "files.read",
    "sample": "api.sample",
    "segment": "api.segment",
    "write_draws": "files.exports",
    "write_outlines": "files.exports",
    "write_results": "files.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("stochseg.core.installation").version()
    if name not in _HOMES:
        raise AttributeError(f"module 'stochseg' has no attribute {name!r}")
    return getattr(import_module(f"stochseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
