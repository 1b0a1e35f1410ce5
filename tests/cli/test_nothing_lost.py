import errno
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import stochseg as ss
from stochseg.batch import run_files
from stochseg.batch.images import input_files
from stochseg.files.folder import writing
from stochseg.files.manifest import Manifest


def test_finished_work_is_known_by_content_and_other_work_is_refused(run, disc, snapshot):
    disc("a.png")
    run("segment a.png -o out")
    before = snapshot("out")
    Path("a.png").rename("b.png")
    assert "done before" in run("segment b.png -o out").out
    assert "other settings" in run("segment b.png -o out --smoothness 2").err
    assert "other settings" in run("segment b.png -o out --rng 1000000").err
    disc("a.png", seed=1)
    assert "other data" in run("segment a.png -o out").err
    assert "is an input" in run("segment out/labels.tif -o out --overwrite").err
    assert "is an input" in run("segment a.png --init out/labels.tif -o out --overwrite").err
    assert "already holds" in run("segment a.png b.png -o out").err
    assert snapshot("out") == before


def test_overwriting_removes_only_what_was_written_and_not_changed_since(run, disc, snapshot):
    disc("a.png")
    run("sample a.png -o out --save-draws 2")
    Path("out/draws/notes.txt").write_text("mine")
    Path("out/labels.tif").write_text("corrected")
    Path("out/run.zarr/labels/notes.txt").write_text("mine too")
    assert run("segment a.png -o out --overwrite").status == 0
    after = snapshot("out")
    assert (after["draws/notes.txt"], after["labels-kept.tif"]) == (b"mine", b"corrected")
    assert after["run-kept.zarr/labels/notes.txt"] == b"mine too"
    run("segment a.png -o out --overwrite --smoothness 1")
    assert [path.name for path in Path("out").glob("run-kept*")] == ["run-kept.zarr"]
    assert not {"probability.tif", "objects.csv", "draws/draw_1.tif"} & after.keys()
    assert isinstance(ss.load("out"), ss.Segmentation)


def test_a_strangers_files_are_in_the_way_and_a_lost_file_is_made_again(run, disc):
    disc("a.png")
    Path("manifest.json").write_text("[]")
    assert "already holds manifest.json" in run("segment a.png -o .").err
    run("segment a.png -o . --overwrite")
    assert Path("manifest-kept.json").read_text() == "[]"
    labels = Path("labels.tif").read_bytes()
    Path("labels.tif").unlink()
    run("segment a.png -o .")
    assert Path("labels.tif").read_bytes() == labels


@pytest.mark.parametrize("steps", range(9))
def test_a_write_that_stops_at_any_step_is_whole_or_says_that_it_is_not(tmp_path, monkeypatch, steps):
    def write(key, names):
        with writing(tmp_path, Manifest("image", key, 0, finished=True), overwrite=True) as staged:
            for name in names:
                (staged / name).write_text(key)

    write("old", "ab")
    left = iter(range(steps))
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            real = getattr(Path, name)
            patch.setattr(Path, name, lambda *paths, real=real: (next(left), real(*paths)))
        try:
            write("new", "bc")
        except (StopIteration, RuntimeError):
            assert steps < 7
    manifest, held = Manifest.of(tmp_path), {path.name: path.read_text() for path in tmp_path.glob("?")}
    assert len(set(held.values())) <= 1
    assert not manifest.finished or held == dict.fromkeys({"old": "ab", "new": "bc"}[manifest.key], manifest.key)
    write("new", "bc")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c", "manifest.json"]


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(tmp_path):
    (folder := tmp_path / "out").mkdir()
    (precious := tmp_path / "precious").mkdir()
    Manifest("image", "old", 0, files={"../precious": "folder", str(precious): "folder"}).save(folder, tmp_path)
    with writing(folder, Manifest("image", "new", 0), overwrite=True):
        pass
    assert precious.exists()


def test_after_a_full_disk_the_same_command_finishes(run, disc, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    disc("a.png")
    with monkeypatch.context() as patch:
        patch.setattr(ss.Posterior, "save", full)
        done = run("sample a.png -o out")
    assert (done.status, "disk is full" in done.err) == (1, True)
    assert not any(Path().rglob("labels*"))
    assert run("sample a.png -o out").status == 0


def started(*words, until):
    command = [sys.executable, "-m", "stochseg", *map(str, words)]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while process.poll() is None and not until():
        time.sleep(0.02)
    return process


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize(
    ("images", "number"), [("a.png", signal.SIGINT), ("a.png b.png", signal.SIGINT), ("a.png b.png", signal.SIGTERM)]
)
def test_an_endless_run_ends_on_a_signal_with_no_traceback_and_no_worker_left(run, disc, images, number):
    disc("a.png"), disc("b.png", seed=1)
    words = f"sample {images} -o out --draws 10000000 --workers 2".split()
    with started(*words, until=lambda: any(Path("out").rglob(".unfinished*"))) as process:
        workers = psutil.Process(process.pid).children()
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, 1)[1])
    assert not any(Path("out").rglob("labels*"))


@pytest.mark.skipif(sys.platform == "win32", reason="starts a session")
def test_a_killed_worker_costs_only_its_own_image(run, disc, table):
    for seed in range(3):
        disc(f"in/{seed}.png", seed=seed)

    words = "segment in -o out --workers 2 --separate-models"
    with started(*words.split(), until=Path("out/settings.toml").exists) as process:
        command = psutil.Process(process.pid)
        while not (workers := [each for each in command.children() if "popen_loky" in " ".join(each.cmdline())]):
            time.sleep(0.02)
        workers[0].kill()
        assert process.communicate(timeout=120)[1].count("was killed") == 1
    assert len(table("out/measurements.csv", region=2, quantity="volume")) == 2
    assert "Skipping 2 of 3" in run("segment in -o out --separate-models").out


def test_an_interrupted_run_goes_on_from_its_checkpoint_to_the_unbroken_result(run, disc, monkeypatch):
    disc("a.png", noise=50)
    monkeypatch.setattr("stochseg.store.checkpoint.LEAST_SECONDS", 0)

    def interrupt(progress):
        if any(Path("out").rglob("checkpoint*/*")):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("stochseg.cli.display.progress_bar", lambda: nullcontext(interrupt))
        assert run("sample a.png -o out --draws 300").status == 130
    assert run("sample a.png -o out --draws 300").status == 0
    unbroken = ss.sample(ss.read("a.png"), draws=300, rng=Manifest.of(Path("out")).rng)
    assert np.array_equal(ss.load("out").probability, unbroken.probability)
    assert not any(Path("out").glob(".*"))


def test_a_second_command_waits_for_the_first_and_the_table_holds_the_images_of_both(run, disc, table, caplog):
    for seed, name in enumerate("abcd"):
        disc(f"{name}.png", seed=seed)
    second = threading.Thread(
        target=lambda: run_files("segment", [Path("c.png"), Path("d.png")], Path("out"), workers=1)
    )

    def start_the_second(progress):
        if progress.stage == "segmenting":
            second.start()
            while second.is_alive() and "waits until" not in caplog.text:
                time.sleep(0.01)

    run_files("segment", [Path("a.png"), Path("b.png")], Path("out"), workers=1, callback=start_the_second)
    second.join()
    assert {row["image"] for row in table("out/measurements.csv")} == {f"{name}.png" for name in "abcd"}


class CrashingPath(type(Path())):
    """Ends the process that it is sent to, as a decoder does that crashes."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_file_that_crashes_its_decoder_costs_only_itself(run, disc, table, monkeypatch):
    def crashing(*given):
        files = input_files(*given)
        return [replace(files[0], path=CrashingPath(files[0].path)), *files[1:]]

    disc("a.png"), disc("b.png", seed=1)
    monkeypatch.setattr("stochseg.batch.run.input_files", crashing)
    done = run("segment a.png b.png -o out --workers 1")
    assert (done.status, "a.png: reading it crashed" in done.err) == (1, True)
    assert {row["image"] for row in table("out/measurements.csv")} == {"b.png"}
