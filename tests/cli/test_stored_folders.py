"""Folders of results in each format. In each zip, `batch` holds the results of the images in `plate`."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import stochseg as ss
from stochseg.files.manifest import Manifest


def unpack(number):
    with zipfile.ZipFile(Path(__file__).parent / "stored" / f"format-{number}.zip") as packed:
        packed.extractall()


@pytest.mark.parametrize("number", [1, 2])
def test_a_manifest_says_what_its_table_does_and_the_settings_replay(run, table, number):
    unpack(number)
    assert list(Manifest.read(Path("batch")).batch.inputs) == ["a", "b"]
    manifest = Manifest.read(Path("batch/b"))
    assert all(manifest.is_as_written(Path("batch/b"), name) for name in manifest.files.keys() - {"run.zarr"})
    written = [float(row["high"]) for row in table("batch/b/measurements.csv")]
    assert [each.high for each in manifest.run.estimates] == pytest.approx(written)
    assert run("sample plate/b.png -o again --settings batch").status == 0
    old, new = ss.load("batch/b"), ss.load("again")
    assert new.smoothness == old.smoothness and np.count_nonzero(new.labels != old.labels) < 3


def test_a_batch_of_format_1_takes_more_images_and_keeps_its_results(run, disc, table, snapshot):
    unpack(1)
    before, sizes = snapshot("batch/a"), table("batch/measurements.csv", region=2, quantity="volume")
    disc("plate/c.png"), disc("plate/d.png", seed=1)
    Path("groups.csv").write_text("a,old\nb,old\nc,new\nd,new")
    line = "sample plate -o batch --draws 10 --spacing 0.5 --unit um --groups groups.csv"
    assert "Skipping 2 of 4" in run(line).out
    assert "Skipping 4 of 4" in run(line).out
    assert snapshot("batch/a") == before
    rows = table("batch/measurements.csv", region=2, quantity="volume")
    assert [row["mean"] for row in rows[:2]] == [row["mean"] for row in sizes]
    assert ["earlier release" in row["cautions"] for row in rows] == [True, True, False, False]
    assert table("batch/comparisons.csv", n_a=2, n_b=2) and len(table("batch/objects.csv")) == 4
    assert ss.load("batch/c").smoothness == ss.load("batch/a").smoothness
    assert "Skipping 2 of 4" in run(line, "--overwrite").out
    assert "earlier release" not in Path("batch/measurements.csv").read_text()
    assert ss.load("batch/a/run-kept.zarr")


def test_one_run_of_format_1_is_known_again_and_other_settings_are_refused(run):
    unpack(1)
    line = "sample plate/a.png -o batch/a --draws 10 --spacing 0.5 --unit um"
    assert "done before" in run(line).out
    assert "other settings" in run(line, "--smoothness", 1).err


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "link", ".", "ABSOLUTE"])
def test_a_received_manifest_cannot_send_results_out_of_its_folder(run, name):
    unpack(1)
    Path("elsewhere").mkdir()
    Path("batch/link").symlink_to(Path("elsewhere").absolute())
    name = str(Path("outside").absolute()) if name == "ABSOLUTE" else name
    manifest = Path("batch/manifest.json")
    manifest.write_text(manifest.read_text().replace('"a"', json.dumps(name)))
    assert "not within its folder" in run("segment plate -o batch").err
    assert run("segment plate -o batch --overwrite").status == 0
    assert not Path("outside").exists() and not any(Path("elsewhere").iterdir())


@pytest.mark.parametrize("number", [1, 2])
def test_any_entry_of_the_wrong_kind_is_refused_in_words(number, tmp_path, monkeypatch):
    def with_each_entry_wrong(value):
        yield from (None, [None], "text") if isinstance(value, dict | list) else ({"a": None},)
        for key in value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ():
            for wrong in with_each_entry_wrong(value[key]):
                yield {**value, key: wrong} if isinstance(value, dict) else [wrong, *value[1:]]

    monkeypatch.chdir(tmp_path)
    unpack(number)
    refusals = 0
    for folder in (Path("batch"), Path("batch/a")):
        for wrong in with_each_entry_wrong(json.loads((folder / "manifest.json").read_text())):
            (folder / "manifest.json").write_text(json.dumps(wrong))
            refusals += Manifest.of(folder) is None
    assert refusals > 60


def test_received_settings_bring_no_other_file_into_the_results(run, disc):
    disc("in/a.png"), disc("in/b.png", seed=1)
    Path("private.json").write_text("a secret")
    shutil.copy("private.json", "private.npy")
    for line in ("calibration = 'private.json'", "model = 'private.json'", "mask = 'private.npy'"):
        Path("s.toml").write_text(f"separate_models = true\n{line}")
        assert "private." in run("sample in -o out --settings s.toml").err
        assert not Path("out").exists()
    Path("s.toml").write_text("format = 2\n[fitted]\nmodels = ['../settings-2D.model']")
    assert "out of place" in run("sample in -o out --settings s.toml").err
