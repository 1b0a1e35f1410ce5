"""Saving loses nothing, and loading says what is wrong."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from runs import disc

import stochseg as ss


@pytest.fixture(scope="module")
def posterior():
    return ss.sample(disc(), draws=4, rng=0)


@pytest.fixture
def path(posterior, tmp_path):
    posterior.save(tmp_path / "é =<b> 100%" / "run.zarr")
    return tmp_path / "é =<b> 100%" / "run.zarr"


def files(folder):
    return {file: file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()}


def edit(file, change):
    facts = json.loads(file.read_bytes())
    change(facts)
    file.write_text(json.dumps(facts))


def test_a_folder_of_results_opens_and_the_run_outlasts_it(posterior, path):
    loaded = ss.load(str(path.parent))
    shutil.rmtree(path.parent)
    assert repr(loaded) == repr(posterior)


def test_a_run_is_replaced_only_when_asked(path):
    best, before = ss.segment(disc(1), rng=0), files(path.parent)
    with pytest.raises(ValueError, match="overwrite=True"):
        best.save(path)
    assert files(path.parent) == before
    best.save(path, overwrite=True)
    assert ss.load(path).energy == best.energy
    assert list(path.parent.iterdir()) == [path]
    assert not (path / "changes").exists()


def test_nothing_but_a_run_is_ever_replaced(posterior, path, tmp_path):
    (path / "notes.txt").write_text("mine")
    zarr.create_array(tmp_path / "theirs.zarr", data=np.ones(3))
    before = files(tmp_path)
    for target in (path, path.parent, path / "notes.txt", tmp_path / "theirs.zarr"):
        with pytest.raises(ValueError, match=r"never replaced|notes\.txt, which is no part"):
            posterior.save(target, overwrite=True)
    assert files(tmp_path) == before


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("step", ["writing", "renaming"])
def test_a_save_that_breaks_off_leaves_the_old_run(error, step, path, monkeypatch):
    best, before, rename = ss.segment(disc(1), rng=0), files(path.parent), Path.rename

    def fail(*given, **named):
        raise error

    if step == "writing":
        monkeypatch.setattr(zarr, "create_group", fail)
    else:
        monkeypatch.setattr(Path, "rename", lambda self, to: fail() if self.name == "new" else rename(self, to))
    with pytest.raises(type(error)):
        best.save(path, overwrite=True)
    assert files(path.parent) == before
    assert list(path.parent.iterdir()) == [path]


HARMS = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-5]),
    "overwritten": lambda file: file.write_bytes(b"\xff" + file.read_bytes()[1:]),
}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_any_file_is_found(harm, path):
    whole = files(path)
    assert len(whole) < 25
    for file, content in whole.items():
        HARMS[harm](file)
        with pytest.raises(ValueError, match="is damaged or incomplete"):
            ss.load(path)
        file.write_bytes(content)


def test_a_sound_chunk_from_elsewhere_is_found(path):
    shutil.copy(path / "labels" / "c.0.0", path / "gray" / "c.0.0")
    with pytest.raises(ValueError, match="a part of gray is missing or changed"):
        ss.load(path)


def test_a_claim_of_a_huge_shape_is_refused_before_it_is_believed(path):
    edit(path / "image" / "zarr.json", lambda facts: facts.update(shape=[10**7, 10**7, 1]))
    with pytest.raises(ValueError, match="image has another shape"):
        ss.load(path)


def test_a_newer_format_asks_for_an_upgrade_and_further_facts_do_not(path):
    edit(path / "zarr.json", lambda facts: facts["attributes"]["stochseg"].update(later="fact"))
    assert ss.load(path).ids == (1, 2)
    edit(path / "zarr.json", lambda facts: facts["attributes"]["stochseg"].update(format=99, version="7.1"))
    with pytest.raises(ValueError, match=r"format 99, from stochseg 7\.1.*upgrade"):
        ss.load(path)


@pytest.mark.parametrize("wrong", [1.5, None, "text", [[]], {"a": 1}], ids=repr)
def test_an_entry_of_the_wrong_kind_gets_a_plain_refusal(path, wrong):
    whole = (path / "zarr.json").read_text()
    for name, right in json.loads(whole)["attributes"]["stochseg"].items():
        if type(right) is not type(wrong) and name not in ("version", "unit", "geometry", "definition"):
            edit(path / "zarr.json", lambda facts, name=name: facts["attributes"]["stochseg"].update({name: wrong}))
            if wrong is not None or name not in ("model", "simulation"):
                with pytest.raises(ValueError, match=r"damaged|no run"):
                    ss.load(path)
            (path / "zarr.json").write_text(whole)


def test_a_file_deep_within_a_run_is_not_replaced(posterior, path):
    (path / "labels" / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"notes\.txt, which is no part"):
        posterior.save(path, overwrite=True)


def test_what_is_no_run_is_named(tmp_path):
    zarr.create_group(tmp_path / "new.zarr")
    zarr.create_group(tmp_path / "old.zarr", zarr_format=2)
    (tmp_path / "image.png").touch()
    causes = {"new.zarr": "no run of stochseg", "old.zarr": "no saved run", "image.png": "a file", "x": "not exist"}
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name} .*{cause}"):
            ss.load(tmp_path / name)
