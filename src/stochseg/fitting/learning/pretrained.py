"""Loading the pretrained networks of the `deep` extra.

Only the networks named here are loaded, from the model hub or from the folder in an environment variable. Neither a
saved model nor a settings file can name another.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from stochseg.core.installation import lacking

FOLDER_VARIABLE = "STOCHSEG_WEIGHTS"


class Pretrained(NamedTuple):
    repository: str  # on the model hub
    architecture: str  # the class in transformers
    option: str  # by which users ask for it


DINO = Pretrained("facebook/dinov2-small", "Dinov2Model", 'features="pretrained"')
SAM = Pretrained("facebook/sam2.1-hiera-tiny", "Sam2Model", 'prior="sam"')


def loaded(network: Pretrained) -> Any:
    """The network, ready to run, on the GPU if there is one. The hub's client shows a download's progress."""
    return _loaded(network, os.environ.get(FOLDER_VARIABLE, ""))


@cache
def _loaded(network: Pretrained, folder: str) -> Any:
    try:
        import torch
        import transformers
    except ImportError as error:
        raise ValueError(f"{network.option} needs {lacking('deep')}") from error
    name = network.repository.partition("/")[2]
    source = Path(folder, name).expanduser().absolute() if folder else network.repository
    cure = (
        f"on a computer with a network, run `hf download {network.repository} --local-dir weights/{name}`, "
        f"copy the folder `weights` here, and set the environment variable {FOLDER_VARIABLE} to its path"
    )
    if isinstance(source, Path) and not (source / "config.json").is_file():
        raise ValueError(f"{FOLDER_VARIABLE} is {folder}, which holds no {name}/config.json; {cure}")
    try:
        # Weights in the other format are pickles, which can run code.
        model = getattr(transformers, network.architecture).from_pretrained(source, use_safetensors=True)
    except Exception as error:  # the hub's client, its transport and the weights' reader each raise their own kinds
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"{network.option} needs the weights of {source}, which did not load ({cause}); {cure}"
        ) from error
    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()
