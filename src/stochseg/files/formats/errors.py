"""One line for a file that cannot be read, and nothing else on standard error."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from stochseg.files.formats.limits import AGAIN

_LOGGERS = "tifffile", "imagecodecs", "nibabel.global", "liffile", "pydicom", "pydicom.pixels.decoders.base"
_is_reading = ContextVar("is_reading", default=False)
for _library in _LOGGERS:  # what matters of their complaints is raised
    logging.getLogger(_library).addFilter(lambda record: not _is_reading.get())


class Unreadable(ValueError):
    """Its message names the file already."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    token = _is_reading.set(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL|nibabel|tifffile|zarr|numpy|pydicom|mrcfile|czifile|nrrd")
            yield
    except Unreadable:
        raise
    except Exception as error:  # decoders raise errors of every kind on a damaged file
        raise Unreadable(f"{path} cannot be read: {_cause(error)}") from error
    finally:
        _is_reading.reset(token)


def _cause(error: Exception) -> str:
    words = " ".join("".join(sign if sign.isprintable() else " " for sign in str(error)).split())
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError):
        return "there is too little free memory for it; close other programs, or open it with lazy=True"
    if isinstance(error, ImportError):
        return f"a library that it needs does not load ({words}); install stochseg again"
    if isinstance(error, ValueError) and "; " in words:  # it has a cure
        return words if len(words) < 800 else f"{words[:300]} ... {words[-300:]}"
    return f"it is damaged or cut short ({words[:200] or type(error).__name__}); {AGAIN}"
