"""What the panel says of the work under way, and of what to do next."""

from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from stochseg.napari import messages as m
from stochseg.napari.widgets import Words

_STAGES = {"fitting": "Studying the image…", "measuring": "Measuring, with error bars…"}
_COMPILING = "Preparing stochseg for this computer. Runs are slow until that is done, which is needed only once."
_LOST = "The computation ended unexpectedly, perhaps for lack of memory. Press Run to try again."
_WORTH_A_STROKE = 0.05  # the share of all doubt


class Status(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.progress = QProgressBar(textVisible=False, maximumHeight=6)
        self._words, self._compiling = Words("Open an image, or drop one into the window, and press Run."), Words()
        self.say, self.text = self._words.say, self._words.text
        self._compiled = QTimer(self, singleShot=True, interval=2000)  # bridges the gaps between kernels
        self._compiled.timeout.connect(self._compiling.hide)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.progress, self._words, self._compiling):
            layout.addWidget(widget)
        self._compiling.hide()

    def report(self, reply: Any) -> None:
        if isinstance(reply, m.Stage):
            self.say(_STAGES.get(reply.name, "Drawing plausible outlines…"))
            # The bar neither pulses nor moves before the preview, since each change has the whole window drawn.
            if reply.planned > 1:
                self.progress.setValue(100 * reply.done // reply.planned)
        elif isinstance(reply, m.Measured):
            self.say("Done.")
        elif isinstance(reply, m.Saved):
            self.say(f"Saved in {reply.folder}")
        elif isinstance(reply, m.Failed | m.Lost):
            self.say(reply.message if isinstance(reply, m.Failed) else _LOST, is_alarming=True)
        elif isinstance(reply, m.Compiling) and reply.is_busy:
            self._compiled.stop()
            self._compiling.say(_COMPILING)
        elif isinstance(reply, m.Compiling):
            self._compiled.start()


def advice(maps: m.Maps | None) -> str:
    if maps is None:
        return "Pick a region's brush, and draw on the image. Before the first run, this is optional."
    if maps.doubt is None:
        return "Nothing is in doubt. Scribble wherever you disagree."
    if (share := maps.doubt[1]) < _WORTH_A_STROKE:
        return "Pink and yellow show doubt. It is thinly spread, so no one scribble will change much."
    return f"Pink and yellow show doubt. A scribble in the middle of the ring should remove about {share:.0%} of it."
