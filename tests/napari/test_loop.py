"""The panel in a real viewer: run, scribble, correct, save, and open again."""

import csv
import os

import nibabel
import numpy as np
import pytest
import tifffile
from pictures import ball, error, noisy
from PIL import ImageColor
from scipy import ndimage
from scipy.spatial.transform import Rotation

import stochseg as ss
from stochseg.cli.app import app
from stochseg.napari.messages import ScribbleUse
from stochseg.plots.colours import colour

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
    mean, low, high = (area := post.measure("volume", 2)).rounded()
    assert user.table(panel)["2 Area"] == [f"{mean} µm²", f"{low} to {high}"]
    assert f"noise {(area.budget['noise'] / area.sd) ** 2:.0%}" in panel.tabs.budget.text()
    assert area.advice in panel.tabs.budget.text()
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
    scribbles = user.stroke(panel, 2, (31, 5))
    user.settle(panel)
    assert panel.inputs.use.value is ScribbleUse.TEACH and error(user.shown(panel, "labels").data, 3 - TRUTH) < 0.03
    expected = ss.sample(IMAGE, seeds=scribbles.data, rng=0)
    np.testing.assert_array_equal(user.shown(panel, "uncertainty").data, expected.entropy)


def test_cancel_keeps_the_last_result(viewer, panel, user):
    viewer.add_image(IMAGE)
    user.run(panel)
    first, rows, draws = user.shown(panel, "labels").data, user.table(panel), panel.inputs.options.fields["draws"]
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
    user.type_in(panel.inputs.options.fields["smoothness"], "2.5")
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

    rows = user.table(panel)
    viewer.layers.clear()
    panel.inputs.options.restore({})
    layers = {layer.name.partition(" (")[0]: layer for layer in viewer.open(folder, plugin="stochseg")}
    np.testing.assert_array_equal(layers["labels"].data, saved.data)
    np.testing.assert_array_equal(layers["draws"].data[9], ss.load(folder).draws[9])
    assert layers["scribbles"].data[5, 5] == 2 and not isinstance(layers["draws"].data, np.ndarray)
    assert all(tuple(layer.scale[-2:]) == (0.5, 0.25) for layer in layers.values())

    user.settle(panel)
    assert user.table(panel) == rows and panel.inputs.options.given() == {"smoothness": 2.5}
    user.run(panel)
    assert user.shown(panel, "labels") is layers["labels"]
    np.testing.assert_array_equal(layers["labels"].data, saved.data)


def stripes(column, seed):
    """A square that differs from the rest by texture alone, and its labels."""
    truth = np.ones((64, 64), np.uint8)
    truth[16:48, column : column + 32] = 2
    rows = np.arange(64)[:, None]
    return noisy(np.sin(rows * np.where(truth == 2, 2, 0.6)), 0.2, seed).astype(np.float32), truth


def test_scribbles_in_several_images_teach_a_model_that_runs_a_folder(viewer, panel, user, tmp_path):
    (folder := tmp_path / "plate").mkdir()
    cases, layers = [stripes(column, column) for column in (4, 28, 16)], []
    for name, (image, _) in zip("abc", cases, strict=True):
        tifffile.imwrite(folder / f"{name}.tif", image)
    for name, region, line in [
        ("a", 2, [(y, x) for y in (24, 38) for x in range(9, 30)]),
        ("b", 1, [(y, x) for y in (6, 30, 57) for x in range(3, 22)]),
    ]:
        layers += viewer.open(folder / f"{name}.tif")
        layers.append(user.stroke(panel, region, *line))
    marks = [layer.data.copy() for layer in layers[1::2]]
    viewer.open(folder / "c.tif")
    user.settle(panel)  # the new image is chosen, and segmented by what the others teach
    model = ss.fit([image for image, _ in cases[:2]], marks)
    expected = ss.sample(cases[2][0], model=model, rng=0)
    np.testing.assert_array_equal(user.shown(panel, "uncertainty").data, expected.entropy)
    assert error(expected.labels, cases[2][1]) < 0.15 and str(model.validation) in panel.advice.text()
    assert not any(layer.visible for layer in layers)

    user.type_in(panel.inputs.size, "0.5")
    user.settle(panel)
    assert {(*layer.extent.world[1], str(layer.units[0])) for layer in [*layers, user.shown(panel, "labels")]} == {
        (31.5, 31.5, "micrometer")
    }
    labels, percents = user.shown(panel, "labels").data, []
    panel.save_model(tmp_path / "stripes.model")
    user.settle(panel)
    (folder / "a.tif").unlink()
    (folder / "b.tif").unlink()  # a folder of one image starts no further process
    panel.run_folder(folder, tmp_path)
    user.settle(panel)
    with (tmp_path / "plate-results/measurements.csv").open() as file:
        assert {row["unit"] for row in csv.DictReader(file) if row["quantity"] == "volume"} == {"um^2"}
    np.testing.assert_array_equal(ss.load(tmp_path / "plate-results/c").labels, labels)

    panel.inputs.image.value = layers[0]
    assert panel.inputs.scribbles.value is layers[1]
    for layer in layers:
        viewer.layers.remove(layer)
    panel.status.progress.valueChanged.connect(percents.append)
    panel.load_model(tmp_path / "stripes.model")
    user.settle(panel)
    panel.status.progress.valueChanged.disconnect(percents.append)
    assert panel.status.text() == "Done." and percents[:-1] == sorted(percents[:-1]) and len(percents) > 3
    np.testing.assert_array_equal(user.shown(panel, "labels").data, labels)


def test_an_audit_hides_the_result_and_is_saved_with_it(viewer, panel, user, tmp_path):
    image = viewer.add_image(IMAGE, name="disc", scale=(2, 2))
    user.run(panel)
    panel.audit_button.click()
    user.settle(panel)
    assert [layer.name for layer in viewer.layers if layer.visible] == ["disc", "audit (disc)"]
    user.press(viewer, "0")
    user.press(viewer, user.Qt.Key.Key_Backspace)
    for point in (points := panel.audit.points)[:12]:
        np.testing.assert_allclose(viewer.scene.camera.center[1:], image.data_to_world(point))
        user.press(viewer, str(TRUTH[*point]))
    user.press(viewer, user.Qt.Key.Key_Escape)
    user.settle(panel)
    assert user.shown(panel, "labels").visible and user.shown(panel, "audit") is None
    panel.save(tmp_path)
    user.settle(panel)
    answers = [TRUTH[*point] for point in points[:12]] + [None] * 88
    expected = ss.load(tmp_path / "disc-results/audit.json").measure("volume", 2, answers=answers)
    assert user.table(panel)["2 Audited area"][0] == f"{expected.rounded()[0]} units²"
    with (tmp_path / "disc-results/measurements.csv").open() as file:
        saved = {(row["region"], row["quantity"]): float(row["mean"]) for row in csv.DictReader(file)}
    assert saved["2", "audited_volume"] == pytest.approx(expected.mean)


def test_dark_objects_are_numbered_and_have_the_reports_colour(viewer, panel, user):
    centres = [(14, 14), (46, 20), (46, 35)]  # the last two touch
    rows, columns = np.indices((64, 64))
    dark = np.any([np.hypot(rows - y, columns - x) < 9 for y, x in centres], 0)
    viewer.add_image(noisy(1 - dark, 0.2))
    user.run(panel)
    panel.tabs.setCurrentIndex(1)
    objects, numbers = user.shown(panel, "objects"), user.shown(panel, "numbers")
    assert sorted(objects.data[*centre] for centre in centres) == [1, 2, 3] and objects.visible and objects.contour
    assert [str(objects.data[*place]) for place in numbers.data.astype(int)] == list(numbers.text.values)
    colours = user.shown(panel, "labels").colormap.map([1, 2])
    assert tuple(np.rint(255 * colours[0, :3])) == ImageColor.getrgb(colour(0, 1)) and colours[1, 3] == 0
    assert panel.tabs.objects.rowCount() == 3 and "1 Objects" in user.table(panel)

    user.type_in(panel.inputs.options.fields["objects_of"], "2")
    user.settle(panel)
    assert panel.tabs.objects.rowCount() == 1 and "1 Objects" not in user.table(panel)


def test_another_layer_is_a_prior_and_cautions_are_shown(viewer, panel, user):
    chances = ndimage.gaussian_filter(255.0 * ball((64, 64), 12), 3).astype(np.uint8)
    prior = viewer.add_image(chances)
    viewer.add_image(IMAGE)
    panel.inputs.prior.value = prior
    user.run(panel)
    expected = ss.sample(IMAGE, prior=chances / np.float32(255), rng=0)
    np.testing.assert_array_equal(user.shown(panel, "uncertainty").data, expected.entropy)

    viewer.add_image(noise := noisy(0 * TRUTH, 1))
    user.run(panel)
    assert ss.Energy(noise).cautions[0] in panel.tabs.cautions.text()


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
    position = panel.result.maps.suggestion[0]
    assert viewer.dims.point[0] == image.data_to_world(position)[0] != 10
    assert user.shown(panel, "uncertainty").data[position] > 0


@pytest.mark.filterwarnings("ignore:Non-orthogonal")
def test_an_oblique_volume_is_shown_upright_and_saved_as_it_lay(viewer, panel, user, tmp_path):
    affine = nibabel.affines.from_matvec(Rotation.from_euler("xyz", (0.2, 0.3, 0.1)).as_matrix() * (2, 1, 1), (4, 5, 6))
    nibabel.Nifti1Image(noisy(ball((8, 16, 16), 5, (2, 1, 1)), 0.2), affine).to_filename(tmp_path / "a.nii")
    (image,) = viewer.open(tmp_path / "a.nii", plugin="stochseg")
    user.settle(panel)
    steps = [np.subtract(image.data_to_world(step), image.data_to_world((0, 0, 0))) for step in np.eye(3)]
    np.testing.assert_allclose(steps, np.diag([2, 1, 1]), atol=1e-6)
    user.run(panel)
    panel.save(tmp_path)
    user.settle(panel)
    np.testing.assert_allclose(nibabel.load(tmp_path / "a-results/labels.nii.gz").affine, affine, atol=1e-5)
    assert not list(tmp_path.glob("a-results/image.*"))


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
    panel.inputs.use.value = ScribbleUse.PICK
    assert "scribble on the background" in message()
    panel.inputs.use.value = ScribbleUse.CORRECT
    for text, expected in [("1,5", "type a number"), ("-1", "out of range")]:
        panel.inputs.options.fields["smoothness"].setText(text)
        assert expected in message()
    panel.inputs.options.fields["smoothness"].clear()
    assert [layer.name for layer in viewer.layers] == ["disc"]

    panel.inputs.mask.value = viewer.add_labels(np.ones((64, 64), int), name="mask")
    panel.inputs.options.fields["draws"].setText("1000000")
    panel.run_button.click()
    panel.inputs.options.fields["draws"].clear()
    user.wait(lambda: user.shown(panel, "labels"))
    viewer.layers.remove("mask")
    assert "'mask' was deleted" in panel.status.text() and [layer.name for layer in viewer.layers] == ["disc"]
    viewer.add_image(IMAGE, name="next")
    assert panel.inputs.image.value.name == "next" and not panel.status.text()


def test_a_lost_worker_is_replaced_and_a_closed_panel_ends_its_own(viewer, user):
    viewer.add_image(IMAGE)
    from stochseg.napari.panel import Panel

    viewer.window.add_dock_widget(panel := Panel(viewer), name="second")
    panel.inputs.options.fields["draws"].setText("1000000")
    panel.run_button.click()
    user.wait(lambda: panel.runs.connection.process)
    (lost := panel.runs.connection.process).submit(os._exit, 1)
    user.settle(panel)
    assert "ended unexpectedly" in panel.status.text()
    panel.run_button.click()
    user.wait(lambda: "Drawing" in panel.status.text())
    connection = panel.runs.connection
    assert connection.process is not lost
    viewer.window.remove_dock_widget(panel)
    user.wait(lambda: connection.process is None)
