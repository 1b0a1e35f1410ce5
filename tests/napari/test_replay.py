"""Whatever the panel can ask for, the command line gives the same from the saved settings. This needs no display."""

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from pictures import ball, noisy

import stochseg as ss
from stochseg.cli.app import app
from stochseg.napari.messages import LayerImage, ResultMaps, RunRequest, ScribbleUse
from stochseg.napari.session import Session

DISC = ball((40, 48), 11)
STACK = np.stack([noisy(80 + 60 * DISC, 20, seed) for seed in range(3)]).clip(0, 255).astype(np.uint8)
MARKS = np.zeros(DISC.shape, np.uint8)
MARKS[20, 18:28], MARKS[3, 5:40] = 2, 1


def request(image, path, use, scribbles, own=(), others=(), **options):
    return RunRequest(LayerImage(image, "../a", path, scribbles, dict(own)), use, options, tuple(others))


def photo(folder):
    PIL.Image.fromarray(data := np.moveaxis(STACK, 0, -1)).save(folder / "a.png")
    return request(ss.Image(data, channel_axis=-1), folder / "a.png", ScribbleUse.PICK, MARKS, {"box": "5:35,8:40"})


def channel(folder):
    tifffile.imwrite(path := folder / "a.tif", STACK, imagej=True, metadata={"axes": "CYX"})
    own = {"mask": ball(DISC.shape, 21)}
    return request(ss.Image(STACK[1]), path, ScribbleUse.TEACH, MARKS * 5, own, split=True, smoothness=2.0)


def taught_by_another_channel(folder):
    tifffile.imwrite(path := folder / "a.tif", STACK, imagej=True, metadata={"axes": "CYX"})
    other = LayerImage(ss.Image(STACK[0]), "b", path, 3 * MARKS, {})
    return request(ss.Image(STACK[2]), path, ScribbleUse.TEACH, 3 * (MARKS == 1), others=[other])


def time_point(folder):
    tifffile.imwrite(path := folder / "a.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    own = {"prior": ball(DISC.shape, 9).astype(np.uint8)}
    return request(ss.Image(STACK[2], (0.3, 0.3), "um"), path, ScribbleUse.CORRECT, MARKS // 2, own)


def rescaled_scan(folder):
    nibabel.Nifti1Image(STACK[0], np.diag([-2.0, 3, 1, 1])).to_filename(folder / "a.nii")
    return request(ss.Image(STACK[0], (0.5, 0.75), "um"), folder / "a.nii", ScribbleUse.CORRECT, MARKS)


@pytest.mark.parametrize("case", [photo, channel, taught_by_another_channel, time_point, rescaled_scan])
def test_saved_settings_replay_the_run(case, tmp_path):
    session, news, asked = Session(), [], case(tmp_path)
    session.run(news.append, 1, asked)
    folder = session.save(news.append, 1, tmp_path)
    assert folder == tmp_path / "a-results"
    image = next(folder.glob("image.*"), asked.shown.path)
    assert (image == asked.shown.path) == (case is not time_point)
    command = ["sample", image, "-o", tmp_path / "again", "--settings", folder / "settings.toml"]
    app(list(map(str, command)), result_action="return_value")
    (maps,) = (each for each in news if isinstance(each, ResultMaps))
    np.testing.assert_array_equal(ss.load(tmp_path / "again").probability, maps.probability)
    assert (tmp_path / "again/measurements.csv").read_text() == (folder / "measurements.csv").read_text()
    for other in asked.others:
        np.testing.assert_array_equal(ss.read(folder / "scribbles/b.tif", labels=True).data, other.scribbles)


def test_the_warm_up_runs_to_its_end_and_shows_nothing():
    replies = []
    Session().warm_up(replies.append, 2)
    assert set(replies) == {None}
