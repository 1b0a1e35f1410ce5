"""The panel in a real viewer: run, scribble, correct, save, and open again."""

import csv

import numpy as np
import pytest
import tifffile
from pictures import ball, error, noisy

import stochseg as ss
from stochseg.cli.app import app
from stochseg.napari.messages import Use

TRUTH = 1 + ball((64, 64), 16).astype(np.uint8)
IMAGE = noisy(TRUTH, 0.6).astype(np.float32)


def test_a_run_shows_what_sample_gives_and_leaves_the_users_layers_alone(viewer, panel, user):
    image = viewer.add_image(IMAGE.copy(), name="<b>disc", scale=(0.5, 0.5), translate=(7, -3), units="um")
    namesake = viewer.add_labels(np.full((64, 64), 9), name="labels (<b>disc)", scale=(0.5, 0.5), units="um")
    user.run(panel)
    post = ss.sample(IMAGE, spacing=0.5, rng=0)
    for role, expected in {
        "labels": post.labels,
        "uncertainty": post.entropy,
        "probability": post.probability[1],
    }.items():
        layer = user.shown(panel, role)
        np.testing.assert_array_equal(layer.data, expected)
        np.testing.assert_allclose(layer.extent.world, image.extent.world)
        assert layer.units == image.units
    mean, low, high = post.measure("volume", 2).rounded()
    assert user.table(panel)["2 area"] == [f"{mean} µm²", f"{low} to {high}"]
    assert (namesake.data == 9).all() and np.array_equal(image.data, IMAGE)
    assert viewer.layers.selection.active is namesake

    panel.draws.setValue(5)
    panel.draws.setValue(17)
    user.wait(lambda: (layer := user.shown(panel, "draw")) and np.array_equal(layer.data, post.draws[17]))
    assert user.shown(panel, "draw").visible

    panel.go_button.click()
    place = image.data_to_world(post.suggest_mark().position)
    marker = user.shown(panel, "scribble here")
    np.testing.assert_allclose(marker.data_to_world(marker.data[0]), place)
    np.testing.assert_allclose(viewer.scene.camera.center[1:], place)


def test_strokes_correct_the_result_and_keep_the_regions_and_the_view(viewer, panel, user):
    viewer.add_image(IMAGE)
    user.run(panel)
    first, labels = user.shown(panel, "labels").data, user.shown(panel, "labels")
    camera = viewer.scene.camera

    panel.brushes.buttons[2].click()
    scribbles, layers, view = panel.inputs.scribbles.value, list(viewer.layers), (camera.zoom, camera.center)
    user.drag(viewer, (5, 5), (5, 12), (5, 16), (5, 20))
    user.settle(panel)
    assert (scribbles.data[5, 6:12] == 2).all() and (labels.data[5, 6:12] == 2).all()

    # As seeds, this pair would teach that 1 is bright and 2 is dark.
    user.stroke(panel, 1, (31, 31), (31, 32))
    user.settle(panel)
    assert labels.data[31, 31] == 1 and error(labels.data, first) < 0.03
    assert list(viewer.layers) == layers and (camera.zoom, camera.center) == view
    assert viewer.layers.selection.active is scribbles and (scribbles.mode, scribbles.selected_label) == ("paint", 1)

    scribbles.undo()
    scribbles.undo()
    user.settle(panel)
    np.testing.assert_array_equal(labels.data, first)


def test_scribbles_made_before_the_run_teach_and_a_stroke_supersedes_a_run(viewer, panel, user):
    viewer.add_image(IMAGE)
    user.stroke(panel, 1, *((31, x) for x in range(25, 38)))
    user.stroke(panel, 2, *((4, x) for x in range(10, 50)))
    panel.run_button.click()
    scribbles = user.stroke(panel, 2, (31, 20))
    user.settle(panel)
    assert panel.inputs.use.value is Use.TEACH and error(user.shown(panel, "labels").data, 3 - TRUTH) < 0.03
    expected = ss.sample(IMAGE, seeds=scribbles.data, rng=0)
    np.testing.assert_array_equal(user.shown(panel, "uncertainty").data, expected.entropy)


def test_cancel_keeps_the_last_result(viewer, panel, user):
    viewer.add_image(IMAGE)
    user.run(panel)
    first, rows, draws = user.shown(panel, "labels").data, user.table(panel), panel.inputs.more.fields["draws"]
    draws.setText("1000000")
    user.stroke(panel, 2, (5, 5))
    user.wait(lambda: user.shown(panel, "labels").data[5, 5] == 2)
    draws.clear()
    assert not user.table(panel) and not panel.save_button.isEnabled()
    panel.cancel_button.click()
    np.testing.assert_array_equal(user.shown(panel, "labels").data, first)
    assert user.table(panel) == rows and panel.save_button.isEnabled()


@pytest.mark.parametrize("has_file", [True, False])
def test_what_is_saved_replays_and_opens(viewer, panel, user, tmp_path, has_file):
    path, folder = tmp_path / "disc.tif", tmp_path / "disc-results-2"
    if has_file:
        tifffile.imwrite(path, IMAGE, imagej=True, resolution=(4, 2), metadata={"unit": "um"})
        viewer.open(path)  # napari's own reader, which drops the pixel size
    else:
        viewer.add_image(IMAGE.astype(float) / 3, name="disc", scale=(0.5, 0.25), units="um")
        path = folder / "image.tif"
    user.run(panel)
    user.stroke(panel, 2, (5, 5))
    user.settle(panel)
    (tmp_path / "disc-results").mkdir()
    panel.save(tmp_path)
    user.settle(panel)
    assert panel.status.text() == f"Saved in {folder}"
    saved = ss.read(folder / "labels.tif", labels=True)
    assert saved.spacing == (0.5, 0.25)
    np.testing.assert_array_equal(saved.data, user.shown(panel, "labels").data)

    replay = ["sample", str(path), "-o", str(tmp_path / "again"), "--settings", str(folder / "settings.toml")]
    app(replay, result_action="return_value")
    tables = [list(csv.DictReader((each / "measurements.csv").open())) for each in (folder, tmp_path / "again")]
    assert tables[0] == tables[1] and len(tables[0]) > 6

    viewer.layers.clear()
    layers = {layer.name.partition(" (")[0]: layer for layer in viewer.open(folder, plugin="stochseg")}
    np.testing.assert_array_equal(layers["labels"].data, saved.data)
    np.testing.assert_array_equal(layers["draws"].data[9], ss.load(folder).draws[9])
    assert layers["corrections"].data[5, 5] == 2 and not isinstance(layers["draws"].data, np.ndarray)
    assert all(tuple(layer.scale[-2:]) == (0.5, 0.25) for layer in layers.values())

    if not has_file:
        panel.inputs.scribbles.value = layers["corrections"]
        user.run(panel)
        np.testing.assert_array_equal(user.shown(panel, "labels").data, saved.data)


def test_only_the_time_point_on_view_is_segmented(viewer, panel, user):
    frames = np.stack([IMAGE, np.roll(IMAGE, 9, 0), IMAGE])
    image = viewer.add_image(frames, scale=(5, 1, 1))
    assert panel.inputs.depth.value == 0
    image.axis_labels = ("time", "y", "x")
    viewer.dims.set_current_step(0, 1)
    user.run(panel)
    labels = user.shown(panel, "labels")
    assert labels.data.shape == (1, 64, 64) and error(labels.data[0], np.roll(TRUTH, 9, 0)) < 0.03
    assert labels.data_to_world((0, 0, 0)) == (5, 0, 0)
    user.stroke(panel, 2, (1, 5, 5))
    user.settle(panel)
    assert labels.data[0, 5, 5] == 2
    viewer.dims.set_current_step(0, 2)
    user.wait(lambda: True)
    assert not panel.runs.running
    user.run(panel)
    assert labels.data[0, 5, 5] == 1 and labels.data_to_world((0, 0, 0)) == (10, 0, 0)


def test_the_ring_is_found_in_a_volume(viewer, panel, user):
    truth = 1 + ball((12, 24, 24), 8, (2, 1, 1))
    image = viewer.add_image(noisy(truth, 0.5), scale=(2, 1, 1), translate=(10, 0, 5))
    panel.inputs.mask.value = viewer.add_labels(np.ones((24, 24), int) * (np.arange(24) > 1), translate=(0, 5))
    user.run(panel)
    labels = user.shown(panel, "labels").data
    assert not labels[..., :2].any() and error(labels[..., 2:], truth[..., 2:]) < 0.03
    viewer.dims.set_current_step(0, 0)
    panel.go_button.click()
    position = panel.runs.held.maps.doubt[0]
    assert viewer.dims.point[0] == image.data_to_world(position)[0] != 10
    assert user.shown(panel, "uncertainty").data[position] > 0


def test_bad_input_gets_a_message(viewer, panel, user):
    def message():
        panel.run_button.click()
        user.settle(panel)
        return panel.status.text()

    assert "no image" in message()
    viewer.add_image(np.ones((64, 64)))
    assert "nothing to tell regions apart" in message()
    viewer.layers.clear()
    viewer.add_image(IMAGE, name="disc")
    panel.inputs.scribbles.value = viewer.add_labels(np.zeros((30, 64), int), name="small")
    assert "'small' (30 × 64 pixels) does not lie on 'disc'" in message()
    viewer.layers.remove("small")
    panel.inputs.use.value = Use.PICK
    assert "scribble on the background" in message()
    panel.inputs.use.value = Use.CORRECT
    for text, expected in [("1,5", "type a number"), ("-1", "out of range")]:
        panel.inputs.more.fields["smoothness"].setText(text)
        assert expected in message()
    panel.inputs.more.fields["smoothness"].clear()
    assert [layer.name for layer in viewer.layers] == ["disc"]

    panel.inputs.more.fields["draws"].setText("1000000")
    panel.run_button.click()
    panel.inputs.more.fields["draws"].clear()
    user.wait(lambda: user.shown(panel, "labels"))
    viewer.layers.remove("disc")
    user.settle(panel)
    assert "'disc' was deleted" in panel.status.text() and not viewer.layers


def test_a_lost_worker_is_replaced_and_a_closed_panel_ends_its_own(viewer, user):
    viewer.add_image(IMAGE)
    from stochseg.napari.panel import Panel

    viewer.window.add_dock_widget(panel := Panel(viewer), name="second")
    panel.inputs.more.fields["draws"].setText("1000000")
    panel.run_button.click()
    user.wait(lambda: panel.runs.link.process)
    (lost := panel.runs.link.process).kill()
    user.settle(panel)
    assert "ended unexpectedly" in panel.status.text()
    panel.run_button.click()
    user.wait(lambda: "Drawing" in panel.status.text())
    viewer.window.remove_dock_widget(panel)
    assert panel.runs.link.process is not lost and panel.runs.link.process.wait(60) == 0
