"""Models and other choices as plain JSON. Of a user's own function or model, only the name can be kept."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from stochseg.models import Gaussian, KernelDensity, LocalMeans, Mixture

# The keys are part of the format, so they stay when a class is renamed.
_BUILT_IN = {"Gaussian": Gaussian, "LocalMeans": LocalMeans, "Mixture": Mixture, "KernelDensity": KernelDensity}


@dataclass(frozen=True, repr=False)
class Unsaved:
    """Stands for a user's function or model in a loaded run, and objects if it is put to use."""

    option: str
    name: str

    def __call__(self, *arguments: object) -> NoReturn:
        raise ValueError(
            f"this model was loaded, and was made with your own {self.option}, {self.name}, of which only the name "
            f"could be saved; pass it again as {self.option}="
        )

    fit = costs = __call__

    def __repr__(self) -> str:
        return f"<{self.name}, not saved>"


def name_of(thing: Any) -> str:
    """Of a function, or of an object's class."""
    return thing.name if isinstance(thing, Unsaved) else getattr(thing, "__name__", type(thing).__name__)


def described(choice: Any) -> Any:
    for name, model in _BUILT_IN.items():
        if type(choice) is model:
            return {"class": name, "settings": {key: described(value) for key, value in vars(choice).items()}}
    if callable(choice) or hasattr(choice, "costs"):
        return {"unsaved": name_of(choice)}
    return np.asarray(choice).tolist()


def rebuilt(option: str, description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    try:
        if "unsaved" in description:
            return Unsaved(option, str(description["unsaved"]))
        return _BUILT_IN[description["class"]](**description["settings"])
    except (KeyError, TypeError) as error:
        raise ValueError(f"its {option} is damaged, or of a later release: {description}") from error
