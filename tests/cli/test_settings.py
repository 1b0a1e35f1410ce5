import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball
from PIL import Image

import stochseg as ss
from stochseg.files.settings import RunSettings, without_defaults
from stochseg.files.settings_file import load, save


def same(first, second):
    return np.array_equal(ss.load(first).probability, ss.load(second).probability)


def test_a_batch_and_any_of_its_images_replay_from_a_moved_folder(run, disc):
    disc("in/a.png", noise=40), disc("in/b.png", noise=70, seed=1)
    Image.fromarray(ball((40, 48), 18)).save("in/roi.png")
    assert run("sample in -o out --mask in/roi.png --draws 20 --spacing 2 2").status == 0
    Path("in/roi.png").unlink()
    Path("elsewhere").mkdir()
    shutil.move("out", "moved")
    os.chdir("elsewhere")
    assert run("sample ../in -o all --settings ../moved/settings.toml").status == 0
    for name in "ab":
        assert run(f"sample ../in/{name}.png -o {name} --settings ../moved/{name}/settings.toml").status == 0
        assert same(name, f"../moved/{name}") and same(f"all/{name}", name)


def test_flags_win_and_an_edit_counts(run, disc):
    disc("a.png")
    run("sample a.png -o out --chains 2 --split --regions 3")
    run("sample a.png -o plain --settings out --no-split --chains 4")
    assert load(Path("plain")).options | {"rng": 0} == {"regions": 3, "split": False, "rng": 0}
    run("segment a.png -o best --settings out --smoothness 2")
    assert load(Path("best")).options == {"regions": 3, "smoothness": 2, "rng": load(Path("out")).options["rng"]}
    with Path("best/settings.toml").open("a") as file:
        file.write("spacing = 2  # mine\n")
    assert "other settings" in run("segment a.png -o best --settings best/settings.toml").err
    run("segment a.png -o best --settings best/settings.toml --overwrite")
    assert ss.read("best/labels.tif").spacing == (2, 2)
    assert "# mine" in Path("best/settings-kept.toml").read_text()


def test_scribbles_replay_on_their_image_and_only_teach_the_others(run, disc):
    disc("in/a.png", noise=40)
    other = disc("in/b.png", radius=5, seed=1, levels=(20, 120))
    seeds = np.zeros((40, 48), np.uint8)
    seeds[20, 16:32], seeds[2, 5:40] = 3, 7  # the bright disc has the lower id
    options = {"seeds": seeds, "rng": 5, "spacing": (2, 2), "draws": np.int64(30), "workers": 1}
    ss.write_results(ss.sample(ss.read("in/a.png"), **options), "drawn", settings=options, name="a.png")
    done = run("sample in -o out --settings drawn/settings.toml")
    assert "apply to a.png alone" in done.err
    assert same("drawn", "out/a")
    assert (ss.read("out/b/labels.tif").data != np.where(other, 3, 7)).sum() < 4
    assert (ss.read("out/b/probability.tif").data.argmax(-1) != ~other).sum() < 4
    assert ss.load("out/b").smoothness == ss.load("drawn").smoothness
    run("sample in/b.png -o b --settings out/b")
    assert same("b", "out/b") and ss.load("b").ids == ss.load("out/b").ids
    with pytest.raises(ValueError, match="already holds"):
        ss.write_results(ss.load("b"), "drawn", settings={"rng": 5})


def test_a_box_is_not_laid_on_another_image_and_a_function_is_not_forgotten(run, disc):
    disc("a.png"), disc("b.png", seed=1)
    options = {"box": np.s_[5:35, 8:], "rng": 0}
    result = ss.segment(ss.read("a.png"), **options)
    ss.write_results(result, "boxed", settings=options, name="a.png")
    assert "made for a.png" in run("segment b.png -o b --settings boxed").err
    run("segment a.png -o a --settings boxed")
    assert ss.load("a").energy == result.energy
    ss.write_results(result, "custom", settings=options | {"extra": np.sum})
    assert "could not record extra" in run("segment a.png -o c --settings custom").err


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "smoothness": st.floats(0, 1e6),
            "spacing": st.lists(st.floats(1e-12, 1e12), min_size=1, max_size=3),
            "rng": st.integers(0, 2**63 - 1),
            "features": st.text(),
            "split": st.booleans(),
            "mask": st.just("specimen"),
        },
    )
)
def test_settings_come_back_as_they_were_saved(tmp_path_factory, options):
    save(RunSettings("sample", options), folder := tmp_path_factory.mktemp("settings"), folder)
    assert load(folder).options == without_defaults("sample", options)


FIRST_FORMAT = """
format = 1
version = "0.1.0"
command = "segment"
marks = { image = "other.png", pixels = "61a15a478f39e2ed9564132c", seeds = "a.png" }
taught = { ids = [3, 7], looks = [[0.7, 0.0], [-0.7, 0.0]] }
[model.2D]
smoothness = 1.75
model = "gaussian"
blur = [0.0, 0.0]
spacing = [1.0, 1.0]
under = "e10808d43975dc4007310533"
origin = "61a15a478f39e2ed9564132c"
[options]
stack = false
model = "auto"
edge_blur = 1.0
rng = 0
"""


def test_the_first_format_still_means_the_same(run, disc):
    inside = disc("a.png")
    Path("old.toml").write_text(FIRST_FORMAT)
    run("segment a.png -o out --settings old.toml")
    result = ss.load("out")
    assert (result.model, result.smoothness) == ("gaussian", 1.75)
    assert (result.labels != np.where(inside, 3, 7)).sum() < 4


def test_a_file_typed_in_notepad_is_read(tmp_path):
    (tmp_path / "s.toml").write_bytes(
        b'\xef\xbb\xbfmin-size = 5\r\nmodel = "local"\r\nchannels = "1"\r\nmask = "m.png"'
    )
    expected = {"min_size": 5.0, "model": "local", "channels": [1], "mask": tmp_path / "m.png"}
    assert load(tmp_path / "s.toml").options == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("format = 3", "upgrade"),
        ("", "empty"),
        ("[options]\nsmothness = 2", "did you mean smoothness"),
        ("[options]\nsmoothness = 1,5", "line 2"),
        ("split = 'no'", "true or false"),
        ("regions = 2.5", "whole number"),
        ("regions = 3\n[options]\nregions = 4", "twice"),
        ("scheduler = 'somewhere'", "as a flag"),
        ("[model.2D]\nsmoothness = 2\nregions = 3", "under [options]"),
    ],
)
def test_a_faulty_edit_is_named(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ValueError, match=r"s\.toml.*" + re.escape(said)):
        load(tmp_path / "s.toml")
