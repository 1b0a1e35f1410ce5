"""What is installed: this release, and the command that adds an extra to it."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

SOURCE = Path(__file__).parent.parent


def version() -> str:
    return metadata.version("stochseg")


def lacking(extra: str) -> str:
    """The end of a message, with a command that installs the extra for the Python that is running.

    It names the libraries: another environment's pip would look for stochseg itself on PyPI, where it is not.
    """
    declared = (requirement.partition(";") for requirement in metadata.requires("stochseg") or ())
    libraries = [library.strip() for library, _, marker in declared if extra in marker]
    if find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = ["pip", "--python", sys.executable, "install"]
    # Without their quotes, the bounds would redirect the output.
    quote = (lambda word: subprocess.list2cmdline([word])) if os.name == "nt" else shlex.quote
    command = " ".join([*map(quote, installer), *(f'"{library}"' for library in libraries)])
    return f"the extra stochseg[{extra}], which is not installed; run {command}"
