"""How soon the viewer follows a scribble, and the longest that its main thread stalls.

xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/viewer.py [--cold] [CASE ...]

--cold compiles into an empty cache. Times include drawing, which is slow without a graphics card.
"""

import argparse
import os
import statistics
import tempfile
import time

import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from scipy import ndimage
from skimage import data

from stochseg.napari.messages import Maps, Preview, Use, Warm
from stochseg.napari.window import open_window

STROKES = 5


def blobs(shape, blur=0):
    rng = np.random.default_rng(0)
    inside = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 12 if len(shape) == 2 else 5) > 0
    return ndimage.gaussian_filter(inside.astype(np.float32), blur) + 0.5 * rng.standard_normal(shape, np.float32)


CASES = {
    "512": (lambda: blobs((512, 512)), Use.CORRECT),
    "512-blurred": (lambda: blobs((512, 512), 2), Use.CORRECT),
    "512-teach": (lambda: blobs((512, 512)), Use.TEACH),
    "512-photo": (data.astronaut, Use.PICK),
    "2048": (lambda: blobs((2048, 2048)), Use.CORRECT),
    "128-cubed": (lambda: blobs((128, 128, 128)), Use.CORRECT),
}


class Watch:
    """Notes when each kind of reply first shows, and the longest gap between the ticks of a fast timer."""

    def __init__(self, panel):
        self.panel, self.loop, self.timer = panel, QEventLoop(), QTimer(interval=5)
        self.timer.timeout.connect(self._tick)
        panel.runs.heard.connect(self._hear)

    def during(self, action, until=None):
        """Seconds from the action to each kind of reply, and the longest stall."""
        self.start = self.last = time.perf_counter()
        self.seen, self.stall, self.until = {}, 0.0, until
        action()
        self.timer.start()
        self.loop.exec()
        self.timer.stop()
        return self.seen | {"end": self.last - self.start, "stall": self.stall}

    def pause(self):
        QTimer.singleShot(500, self.loop.quit)
        self.loop.exec()

    def _hear(self, reply):
        if isinstance(reply, Preview):
            self.panel.viewer.window._qt_viewer.canvas.native.repaint()
        self.seen.setdefault(type(reply), time.perf_counter() - self.start)

    def _tick(self):
        now = time.perf_counter()
        self.stall, self.last = max(self.stall, now - self.last), now
        if self.until in self.seen if self.until else self.seen and not self.panel.runs.running:
            self.loop.quit()


def report(name, runs):
    cells = [statistics.median(run.get(key, np.nan) for run in runs) for key in (Preview, Maps, "end")]
    cells.append(max(run["stall"] for run in runs))
    print(f"| {name} |", " | ".join("" if np.isnan(cell) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def measure(name, viewer, panel, watch):
    make, use = CASES[name]
    viewer.layers.clear()
    watch.pause()
    image = viewer.add_image(make())
    if image.ndim == 3:
        report("Preparing for 3D", [watch.during(lambda: None, Warm)])
    panel.take_brush(2)
    scribbles, panel.inputs.use.value = panel.inputs.scribbles.value, use
    if use is Use.TEACH:
        smooth = ndimage.gaussian_filter(image.data[:40], 3)
        scribbles.data[:40] = (smooth < 0.1) + 2 * (smooth > 0.9)
    elif use is Use.PICK:
        scribbles.data[20:200, 380:386], scribbles.data[300:450, 150:156] = 1, 2
    watch.pause()
    report(f"{name}: first run", [watch.during(panel.run)])
    places = np.random.default_rng(1).integers(50, scribbles.data.shape, (STROKES, image.ndim))  # clear of other marks
    report(f"{name}: stroke", [watch.during(lambda at=at: scribbles.paint(at, 2)) for at in places])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        if arguments.cold:
            os.environ["NUMBA_CACHE_DIR"] = cache
        viewer, panel = open_window(None)
        watch = Watch(panel)
        print("| Seconds | Preview | Maps | All | Longest stall |\n|---|---|---|---|---|")
        report("Preparing for 2D", [watch.during(lambda: None, Warm)])
        for name in arguments.cases:
            measure(name, viewer, panel, watch)
        viewer.close()


if __name__ == "__main__":
    main()
