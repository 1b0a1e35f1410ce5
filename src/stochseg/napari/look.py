"""How each of the plugin's layers first looks. The user may change that, and it then stays."""

from typing import Any

import numpy as np
from napari.utils import Colormap
from napari.utils.colormaps import label_colormap

_DOUBT = Colormap(np.array([[1, 0.2, 0.7, 0], [1, 0.2, 0.7, 0.8], [1, 0.95, 0.3, 1]]), name="doubt")

LOOKS: dict[str, tuple[str, dict[str, Any]]] = {
    "probability": ("image", {"colormap": "viridis", "contrast_limits": (0, 1), "visible": False, "rgb": False}),
    "labels": ("labels", {"opacity": 0.35}),
    "draw": ("labels", {"opacity": 0.35}),
    "uncertainty": ("image", {"colormap": _DOUBT, "contrast_limits": (0, 1), "opacity": 0.8, "rgb": False}),
    "scribble here": ("points", {"face_color": "transparent", "border_color": "yellow", "border_width": 0.1}),
    "scribbles": ("labels", {"opacity": 1.0}),
}


def colour(region: int) -> str:
    """That which napari gives a label in every labels layer, the user's own too."""
    return "#" + bytes(np.rint(255 * np.ravel(label_colormap(49, 0.5).map(region))[:3]).astype(np.uint8)).hex()
