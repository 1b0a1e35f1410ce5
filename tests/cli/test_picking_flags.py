import numpy as np
import pytest
from PIL import Image

import stochseg as ss
from stochseg.cli.app import app


@pytest.mark.parametrize("flags", [["--box", "5:35,:30"], ["--seeds", "marks.png", "--connected"]], ids=str)
def test_one_of_two_squares_is_picked(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wanted, marks = np.zeros((40, 80), bool), np.zeros((40, 80), np.uint8)
    wanted[10:30, 5:25], marks[20, 15], marks[2, 40] = True, 2, 1
    image = 60 + 100 * (wanted | wanted[:, ::-1]) + np.random.default_rng(0).integers(-20, 20, wanted.shape)
    Image.fromarray(image.astype(np.uint8)).save("a.png")
    Image.fromarray(marks).save("marks.png")
    app(["segment", "a.png", "-o", "out", "--rng", "0", *flags], result_action="return_value")
    assert (ss.read("out/labels.tif").data == 1 + wanted).mean() > 0.99
