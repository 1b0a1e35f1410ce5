"""The one home of the Numba options, the disk cache of compiled kernels, and the notice that they are compiling."""

import hashlib
import logging
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Infinite costs are meaningful, so the flags that assume finite numbers stay off.
_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}

# Casts for use in kernels, which the type checker then takes for plain numbers, as kernels do.
int64: Callable[[Any], int] = cast(Any, np.int64)
float32: Callable[[Any], float] = cast(Any, np.float32)


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It runs without the GIL, and is kept on disk."""
    folder = _cache_folder(function.__module__)
    # Numba reads the folder as it decorates, so the user's own functions keep theirs.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder or ""
    try:
        return cast(Function, numba.njit(cache=folder is not None, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def inlined(function: Function) -> Function:
    """Compile a small step into the kernels that call it. It cannot allocate arrays.

    Without reference counts, handing it a tuple of arrays costs nothing. It gets no wrapper for calls from
    Python, which would take longer to compile than the step.
    """
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function))


@cache
def _cache_folder(module: str) -> str | None:
    """A writable folder named after all that a module's kernels call, since Numba overlooks edits to other files."""
    digest = hashlib.sha256(b"".join(sorted(_kernel_sources(module))))
    folder = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("stochseg"), digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _kernel_sources(module: str) -> frozenset[bytes]:
    """The source of a module that uses this one, and of all such modules that it imports."""
    source = Path(sys.modules[module].__file__ or "").read_bytes() if module in sys.modules else b""
    if b"stochseg.core.jit" not in source:
        return frozenset()
    imported = re.findall(r"^from (stochseg\S+) import", source.decode(), re.MULTILINE)
    return frozenset([source]).union(*map(_kernel_sources, imported))


class _CompileNotice(event.Listener):
    """Says once why the run pauses."""

    said = False

    def on_start(self, happening: event.Event) -> None:
        if not self.said and str(happening.data["dispatcher"].py_func.__module__).startswith("stochseg."):
            self.said = True
            logging.getLogger("stochseg.core.jit").warning(
                "stochseg is compiling its kernels, which takes some seconds. "
                + (
                    "Later runs skip this."
                    if _cache_folder(__name__)
                    else "To keep them, set NUMBA_CACHE_DIR to a writable folder."
                )
            )

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
