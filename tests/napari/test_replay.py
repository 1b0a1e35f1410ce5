"""Whatever the panel can ask for, the command line gives the same from the saved settings. This needs no display."""

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from pictures import ball, noisy

import stochseg as ss
from stochseg.cli.app import app
from stochseg.napari.messages import Maps, Run, Save, Use
from stochseg.napari.rehearsal import rehearsals
from stochseg.napari.session import Session

DISC = ball((40, 48), 11)
STACK = np.stack([noisy(80 + 60 * DISC, 20, seed) for seed in range(3)]).clip(0, 255).astype(np.uint8)
MARKS = np.zeros(DISC.shape, np.uint8)
MARKS[20, 18:28], MARKS[3, 5:40] = 2, 1


def photo(folder):
    PIL.Image.fromarray(data := np.moveaxis(STACK, 0, -1)).save(folder / "a.png")
    return Run(ss.Image(data, channel_axis=-1), "a", folder / "a.png", {"box": "5:35,8:40"}, MARKS, Use.PICK)


def channel(folder):
    tifffile.imwrite(folder / "a.tif", STACK, imagej=True, metadata={"axes": "CYX"})
    options = {"mask": ball(DISC.shape, 21), "split": True, "smoothness": 2.0}
    return Run(ss.Image(STACK[1]), "a", folder / "a.tif", options, MARKS * 5, Use.TEACH)


def time_point(folder):
    tifffile.imwrite(folder / "a.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    return Run(ss.Image(STACK[2], (0.3, 0.3), "µm"), "../a", folder / "a.tif", {}, MARKS // 2, Use.CORRECT)


def rescaled_scan(folder):
    nibabel.Nifti1Image(STACK[0], np.diag([-2.0, 3, 1, 1])).to_filename(folder / "a.nii")
    return Run(ss.Image(STACK[0], (0.5, 0.75), "mm"), "a", folder / "a.nii", {}, MARKS, Use.CORRECT)


@pytest.mark.parametrize("case", [photo, channel, time_point, rescaled_scan])
def test_saved_settings_replay_the_run(case, tmp_path):
    session, news, request = Session(), [], case(tmp_path)
    session.run(1, request, news.append)
    (folder,) = session.save(Save(1, tmp_path))
    assert folder == tmp_path / "a-results"
    image = next(folder.glob("image.*"), request.path)
    assert (image == request.path) == (case in (photo, channel))
    command = ["sample", image, "-o", tmp_path / "again", "--settings", folder / "settings.toml"]
    app(list(map(str, command)), result_action="return_value")
    (maps,) = (each for each in news if isinstance(each, Maps))
    np.testing.assert_array_equal(ss.load(tmp_path / "again").probability, maps.probability)
    assert (tmp_path / "again/measurements.csv").read_text() == (folder / "measurements.csv").read_text()


def test_the_rehearsals_run_to_the_end():
    for rehearsal in rehearsals(2):
        assert Session().run(0, rehearsal, lambda news: None).rows
