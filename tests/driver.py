"""Works the viewer's panel as a user does."""

import time

from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

PATIENCE = 400  # seconds, enough to compile on a busy machine


def wait(condition):
    end = time.monotonic() + PATIENCE
    while QApplication.processEvents() or not condition():
        assert time.monotonic() < end, "the panel never got there"
        time.sleep(0.005)


def settle(panel):
    """Let a stroke be noticed, and wait for the work that follows."""
    QApplication.processEvents()
    wait(lambda: not (panel.runs.running or panel.runs.task))


def run(panel):
    panel.run_button.click()
    settle(panel)
    assert panel.status.text() == "Done."


def shown(panel, role):
    return panel.display.layer(panel.inputs.image.value, role)


def stroke(panel, label, *positions):
    """Take a brush, and paint through the layer."""
    panel.brushes.buttons[label].click()
    layer = panel.inputs.scribbles.value
    with layer.block_history():
        for position in positions:
            layer.paint(position, label)
    return layer


def drag(viewer, *places):
    """Drag the mouse over the canvas, through these places in the world."""
    canvas = viewer.window._qt_viewer.canvas
    to_screen = canvas.view.scene.node_transform(canvas._scene_canvas.scene).map
    points = [QPoint(*map(round, to_screen(place[::-1][:2])[:2])) for place in places]
    QTest.mousePress(canvas.native, Qt.MouseButton.LeftButton, pos=points[0])
    for point in points[1:]:
        QTest.mouseMove(canvas.native, point, 20)
    QTest.mouseRelease(canvas.native, Qt.MouseButton.LeftButton, pos=points[-1])


def type_in(field, text):
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def press(viewer, key):
    """With the focus on the canvas, where napari has its own use for the key."""
    canvas = viewer.window._qt_viewer.canvas.native
    canvas.activateWindow()
    wait(canvas.isActiveWindow)
    QTest.keyClick(canvas, key)


def table(panel):
    cells = panel.tabs.regions
    rows = ([cells.item(row, column).text() for column in range(3)] for row in range(cells.rowCount()))
    return {" ".join(name.split()): rest for name, *rest in rows}
