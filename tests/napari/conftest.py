import os
import sys

import pytest


@pytest.fixture(scope="session")
def window():
    """One viewer and one worker for all tests, since each takes seconds to start."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        pytest.skip("there is no display; use xvfb-run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", "")  # keep off the user's settings
        pytest.importorskip("napari.layers")  # this folder would pass for napari itself
        from stochseg.napari.panel import open_window
        from stochseg.napari.runs import Runs

        patch.setattr(Runs, "warm_up", lambda self, ndim: None)  # it compiles more than the tests need
        viewer, panel = open_window(None)
        yield viewer, panel
        viewer.close()


@pytest.fixture
def viewer(window, monkeypatch):
    viewer, panel = window
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))  # Qt swallows them
    yield viewer
    viewer.layers.clear()
    panel.inputs.regions.setValue(2)
    panel.inputs.options.restore({})
    panel.inputs.take_model(None)
    panel.tabs.setCurrentIndex(0)
    panel.follow.setChecked(True)
    assert not errors


@pytest.fixture
def panel(window, viewer):
    return window[1]


@pytest.fixture
def user(window):
    import driver

    return driver
