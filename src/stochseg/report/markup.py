"""The templates, and what goes into a page without a file of its own."""

import base64
import io
import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from stochseg.core import installation
from stochseg.fitted.model import Model
from stochseg.plots.colours import DOUBT, MARKS
from stochseg.store.choices import name_of

if TYPE_CHECKING:
    from jinja2 import Environment

_MOST_LOSSLESS = 2**14  # pixels of an image that is enlarged so much that JPEG's ripples would show
_MOST_VALUES = 8  # of an array that is written out
_SHARED = "one model, shared between images"
_UNSHOWN = ("callback", "workers")  # they have no bearing on the result


def filled(template: str, **values: Any) -> str:
    page = (
        _environment()
        .get_template(template)
        .render(version=installation.version(), ramp=DOUBT, mark_colour=MARKS, **values)
    )
    return page.encode("utf-8", "backslashreplace").decode()  # a file's name may hold bytes that are no text


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("stochseg.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def data_url(picture: Image.Image, *, lossy: bool = False) -> str:
    kind = "png" if picture.mode == "P" or (picture.width * picture.height <= _MOST_LOSSLESS and not lossy) else "jpeg"
    file = io.BytesIO()
    picture.save(file, kind, quality=85, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def listed(settings: Mapping[str, Any]) -> dict[str, str]:
    """The settings that were given, as text."""
    shown = {name: _text(value) for name, value in settings.items() if value is not None and name not in _UNSHOWN}
    return shown | ({"like": _SHARED} if "like" in shown else {})


def _text(value: Any) -> str:
    if isinstance(value, Model):
        return _SHARED
    if isinstance(value, os.PathLike):
        return os.path.basename(value)  # noqa: PTH119  # a page gets sent on, and the folders are the user's own
    if isinstance(value, np.ndarray) and value.size > _MOST_VALUES:
        return f"an array of {' × '.join(map(str, value.shape))}"
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value):
        return ", ".join(map(_text, value))
    if isinstance(value, slice):
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    if isinstance(value, str | int | float | np.generic | np.ndarray):
        return str(value)
    return name_of(value)
