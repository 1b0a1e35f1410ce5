"""The napari plugin. napari imports this module at every start, so it imports nothing heavy.

The panel gathers a request from the layers, a worker process passes it to the public functions, and the replies
become layers and tables.
"""

from importlib.util import find_spec
from pathlib import Path

from stochseg.core.installation import lacking


def view(path: Path | None = None) -> None:
    """Open napari with the panel, on an image or a saved run if one is given, and return when it is closed."""
    if find_spec("napari") is None:
        raise ValueError(f"the viewer needs {lacking('napari')}")
    import napari

    from stochseg.napari.panel import open_window

    open_window(path)
    napari.run()
