"""However a run is broken off, the same call goes on to the result of an unbroken one."""

import errno
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from pictures import ball, noisy
from runs import assert_same_draws, disc, scan

import stochseg as ss
from stochseg.mcmc.chain import Chain
from stochseg.store import atomic, checkpoint, snapshots

START = 1 + ball((30, 34), 7)
SHORT = {"draws": 4, "chains": 2, "rng": 0}


@pytest.fixture(autouse=True)
def at_every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "RUN_PER_WRITE", 0)
    monkeypatch.setattr(os, "fsync", lambda file: None)


@pytest.fixture
def steps(monkeypatch):
    """A list that grows by one with each step of any chain."""
    taken, step = [], Chain.step
    monkeypatch.setattr(Chain, "step", lambda *given, **named: taken.append(step(*given, **named)))
    return taken


def stop_after(sweeps):
    def callback(progress):
        if progress.done > sweeps:
            raise KeyboardInterrupt

    return callback


def broken_off(image, path, sweeps=10, **options):
    with pytest.raises(KeyboardInterrupt):
        ss.sample(image, checkpoint=path, callback=stop_after(sweeps), **options)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def target_area(labels):
    return ((labels == 2).sum() - 240) ** 2 / 200


CASES = {
    "auto": lambda: (ss.Energy(disc(noise=1.2)), SHORT),
    "blurred volume": lambda: (ss.Energy(scan()[0], **scan()[1], model="means", blur=0.5), SHORT),
    "frozen model": lambda: (ss.Energy(disc(), model="kde"), SHORT),
    "extra": lambda: (ss.Energy(disc(), extra=target_area), SHORT),
    "restarts": lambda: (ss.Energy(disc(noise=1.5)), {"thin": 1, "max_sweeps": 300, "chains": 9, "rng": 0}),
    **{
        method: lambda method=method: (ss.Energy(disc(), blur=0), SHORT | {"method": method, "init": START})
        for method in ("bfps", "gimh", "fan", "chen-radke")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_a_run_that_is_interrupted_at_every_stage_ends_as_an_unbroken_one(case, tmp_path, steps):
    energy, options = CASES[case]()
    whole = ss.sample(energy, **options)
    needed, stages, last = len(steps), set(), [0]
    stride = whole.diagnostics.chains * whole.diagnostics.sweeps / 14

    def interrupt(progress):
        if progress.done > last[0] + stride:
            last[0] = progress.done
            stages.add(progress.stage)
            raise KeyboardInterrupt

    for breaks in count():
        try:
            resumed = ss.sample(energy, **options, checkpoint=tmp_path, callback=interrupt, workers=1 + breaks % 3)
            break
        except KeyboardInterrupt:
            continue
    assert stages == {"warm-up", "sampling"}
    assert len(steps) - needed <= needed + breaks * options["chains"]
    assert case != "restarts" or whole.diagnostics.sweeps > 3 * whole.diagnostics.draws
    assert_same_draws(resumed, whole)


def test_chains_may_be_kept_at_different_steps(tmp_path, monkeypatch):
    energy, rng = ss.Energy(disc(noise=1.2)), np.random.default_rng(0)
    options, write = {"draws": 9, "chains": 3, "rng": 0, "workers": 1}, snapshots.SnapshotFolder.write

    def write_and_stop(*given):
        write(*given)
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", lambda self, is_last=False: not is_last and rng.random() < 0.6)
    monkeypatch.setattr(snapshots.SnapshotFolder, "write", write_and_stop)
    for breaks in count():
        try:
            assert_same_draws(ss.sample(energy, **options, checkpoint=tmp_path), ss.sample(energy, **options))
            assert breaks > 3
            return
        except KeyboardInterrupt:
            continue


def test_kill_9(tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent.parent)!r})
import stochseg as ss, runs, stochseg.store.checkpoint as checkpoint
checkpoint.LEAST_SECONDS = checkpoint.RUN_PER_WRITE = 0
ss.sample(runs.disc(), draws=300, rng=0, checkpoint=sys.argv[1])
"""
    whole = ss.sample(disc(), draws=300, rng=0)
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as child:
        while child.poll() is None and not any(log.stat().st_size > 500 for log in tmp_path.glob("*trace*")):
            time.sleep(0.01)
        child.kill()
    assert child.returncode != 0
    assert (tmp_path / "stochseg-checkpoint.npz").exists()
    checkpoint.LEAST_SECONDS = 100
    assert_same_draws(ss.sample(disc(), draws=300, checkpoint=tmp_path), whole)


def test_a_finished_run_comes_back_without_a_step_and_supplies_its_seed(tmp_path, steps):
    first = ss.sample(disc(), draws=4, checkpoint=tmp_path)
    steps.clear()
    again = ss.sample(disc(), draws=4, checkpoint=tmp_path)
    assert not steps
    assert_same_draws(again, first)


def test_a_short_run_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 1e6)
    assert_same_draws(ss.sample(disc(), **SHORT, checkpoint=tmp_path / "kept"), ss.sample(disc(), **SHORT))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("where", ["trace1", "draft"])
def test_a_full_disk_loses_neither_the_run_nor_the_last_checkpoint(where, tmp_path, monkeypatch, caplog, steps):
    options = SHORT | {"draws": 8, "thin": 4}
    whole = ss.sample(disc(), **options)
    broken_off(disc(), tmp_path, 2 * 4 * 15, **options)

    def fill_up(path):
        if path.name.endswith(where):
            os.truncate(path, path.stat().st_size - 3)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        for module in (snapshots, atomic):
            patch.setattr(module, "flush", fill_up)
        assert_same_draws(ss.sample(disc(), **options, checkpoint=tmp_path), whole)
    assert caplog.text.count("No space left") == 1
    for most in (2 * 5, 0):
        steps.clear()
        resumed = ss.sample(disc(), **options, checkpoint=tmp_path)
        assert len(steps) <= most
        assert_same_draws(resumed, whole)


def one_pixel_off():
    image = disc()
    image[3, 3] += 1e-9
    return image


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"image": one_pixel_off()}, "the image was another"),
        ({"draws": 5}, "draws was 4, not 5"),
        ({"smoothness": 2.0}, "smoothness was None, not 2"),
        ({"mask": ball((30, 34), 14)}, "mask was another"),
        ({"rng": 1}, "rng was another"),
        ({"extra": lambda labels: 0}, "extra was another"),
    ],
)
def test_another_run_is_refused_and_changes_nothing(change, reason, tmp_path):
    broken_off(disc(), tmp_path, **SHORT)
    before, options = contents(tmp_path), {"image": disc()} | SHORT | change
    with pytest.raises(ValueError, match=reason):
        ss.sample(options.pop("image"), **options, checkpoint=tmp_path)
    assert contents(tmp_path) == before


def test_the_same_call_may_be_spelt_otherwise(tmp_path):
    broken_off(disc(), tmp_path, **SHORT, spacing=(1, 2), smoothness=1)
    same = SHORT | {"spacing": np.array([1.0, 2.0]), "smoothness": 1.0, "model": "auto"}
    assert_same_draws(ss.sample(np.asfortranarray(disc()), **same, checkpoint=str(tmp_path)), ss.sample(disc(), **same))


@pytest.mark.parametrize("option", ["extra", "features"])
def test_a_function_that_rests_on_other_data_is_refused(option, tmp_path):
    def made(weight):
        return {"extra": lambda labels: weight * target_area(labels), "features": lambda image: image.clip(-weight)}

    broken_off(disc(), tmp_path, **SHORT, **{option: made(1)[option]})
    with pytest.raises(ValueError, match="is of another run"):
        ss.sample(disc(), **SHORT, **{option: made(0.5)[option]}, checkpoint=tmp_path)


def test_another_energy_or_release_is_refused(tmp_path, monkeypatch):
    broken_off(ss.Energy(disc()), tmp_path, **SHORT)
    with pytest.raises(ValueError, match="the Energy was another"):
        ss.sample(ss.Energy(noisy(disc(), 0.01)), **SHORT, checkpoint=tmp_path)
    monkeypatch.setattr(checkpoint, "_release", lambda: "9.0")
    with pytest.raises(ValueError, match=r"wrote it, and this is 9\.0"):
        ss.sample(ss.Energy(disc()), **SHORT, checkpoint=tmp_path)


@pytest.mark.parametrize("pattern", ["*.npz", "*draws0", "*lesson"])
@pytest.mark.parametrize("harm", [lambda data: data[:10], lambda data: data[:-40] + bytes(40), lambda data: b""])
def test_a_damaged_checkpoint_is_reported(pattern, harm, tmp_path):
    ss.sample(disc(), **SHORT, checkpoint=tmp_path)
    (file,) = tmp_path.glob(pattern)
    file.write_bytes(harm(file.read_bytes()[::-1])[::-1])
    with pytest.raises(ValueError, match="is damaged"):
        ss.sample(disc(), **SHORT, checkpoint=tmp_path)


def test_a_run_leaves_alone_a_checkpoint_that_appears_meanwhile(tmp_path, caplog):
    theirs = {}

    def start_another(progress):
        if progress.stage == "warm-up" and not theirs:
            ss.sample(disc(1), **SHORT, checkpoint=tmp_path)
            theirs.update(contents(tmp_path))

    ss.sample(disc(), **SHORT, checkpoint=tmp_path, callback=start_another)
    assert contents(tmp_path) == theirs
    assert "another run" in caplog.text


def test_a_path_that_cannot_serve_is_refused_at_once(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path / "notes.txt", tmp_path / "notes.txt" / "below", True):
        with pytest.raises(ValueError, match="checkpoint is"):
            ss.sample(disc(), checkpoint=path)
