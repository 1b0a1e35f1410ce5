"""How soon the viewer follows a scribble, and the longest that its main thread stalls.

xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/viewer.py [--cold] [CASE ...]

--cold compiles into an empty cache. Times include drawing, which is slow without a graphics card.
"""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial
from itertools import count

import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from scipy import ndimage
from skimage import data

from stochseg.napari.messages import Preview, ResultMaps, ScribbleUse
from stochseg.napari.panel import open_window

STROKES = 5
SEEDS = count()


def inside(shape, rng):
    return ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 12 if len(shape) == 2 else 5) > 0


def blobs(shape, blur=0):
    truth = inside(shape, rng := np.random.default_rng(0))
    return ndimage.gaussian_filter(truth.astype(np.float32), blur) + 0.5 * rng.standard_normal(shape, np.float32), truth


def textures(shape):
    """Fine grain and coarse grain, of the same brightness and contrast. Each call gives another image."""
    truth = inside(shape, rng := np.random.default_rng(next(SEEDS)))
    fine, coarse = (ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), width) for width in (0.5, 1.5))
    return np.where(truth, fine / fine.std(), coarse / coarse.std()), truth


CASES = {
    "512": (lambda: blobs((512, 512)), ScribbleUse.CORRECT),
    "512-blurred": (lambda: blobs((512, 512), 2), ScribbleUse.CORRECT),
    "512-teach": (lambda: blobs((512, 512)), ScribbleUse.TEACH),
    "512-photo": (lambda: (data.astronaut(), None), ScribbleUse.PICK),
    "512-learn": (lambda: textures((512, 512)), ScribbleUse.TEACH),
    "512-learn-3-images": (lambda: textures((512, 512)), ScribbleUse.TEACH),
    "2048": (lambda: blobs((2048, 2048)), ScribbleUse.CORRECT),
    "128-cubed": (lambda: blobs((128, 128, 128)), ScribbleUse.CORRECT),
}


class Watch:
    """Notes when each kind of reply first shows, and the longest gap between the ticks of a fast timer."""

    def __init__(self, panel):
        self.panel, self.loop, self.timer = panel, QEventLoop(), QTimer(interval=5)
        self.timer.timeout.connect(self._tick)
        panel.runs.heard.connect(self._hear)

    def during(self, action):
        """Seconds from the action to each kind of reply, and the longest stall."""
        self.start = self.last = time.perf_counter()
        self.seen, self.stall = {}, 0.0
        action()
        self.timer.start()
        self.loop.exec()
        self.timer.stop()
        return self.seen | {"end": self.last - self.start, "stall": self.stall}

    def warming_up(self, ndim):
        """The worker warms up for one caller at a time, so this ends after the panel's own call."""
        call = self.panel.runs.connection.call
        return self.during(lambda: call("warm_up", lambda: (ndim,), lambda reply: reply and self._hear(reply)))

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
        if self.seen and not self.panel.runs.running:
            self.loop.quit()


def report(name, runs):
    cells = [statistics.median(run.get(key, np.nan) for run in runs) for key in (Preview, ResultMaps, "end")]
    cells.append(max(run["stall"] for run in runs))
    print(f"| {name} |", " | ".join("" if np.isnan(cell) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def measure(name, viewer, panel, watch):
    make, use = CASES[name]
    viewer.layers.clear()
    watch.pause()
    for _ in range(3 if name.endswith("images") else 1):
        pixels, truth = make()
        image = viewer.add_image(pixels)
        panel.take_brush(2)
        scribbles, panel.inputs.use.value = panel.inputs.scribbles.value, use
        if use is ScribbleUse.TEACH:
            scribbles.data[20:23] = (
                ndimage.binary_erosion(~truth, iterations=3) + 2 * ndimage.binary_erosion(truth, iterations=3)
            )[20:23]
        elif use is ScribbleUse.PICK:
            scribbles.data[20:200, 380:386], scribbles.data[300:450, 150:156] = 1, 2
    if image.ndim == 3:
        report("Preparing for 3D", [watch.warming_up(3)])
    watch.pause()
    report(f"{name}: first run", [watch.during(panel.run)])
    places = np.random.default_rng(1).integers(50, scribbles.data.shape, (STROKES, image.ndim))  # clear of other marks
    labels = [1 + int(truth[*at]) if use is ScribbleUse.TEACH else 2 for at in places]
    report(
        f"{name}: stroke", [watch.during(partial(scribbles.paint, *each)) for each in zip(places, labels, strict=True)]
    )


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
        report("Preparing for 2D", [watch.warming_up(2)])
        for name in arguments.cases:
            measure(name, viewer, panel, watch)
        viewer.close()


if __name__ == "__main__":
    main()
