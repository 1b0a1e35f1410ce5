import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
from pictures import ball, error, noisy, patches
from PIL import Image

import stochseg as ss

TRUTH = patches((64, 80))
COMMAND = [sys.executable, "-m", "stochseg"]


def run(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, **options)


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "[bold]cellule é.png"
    Image.fromarray((60 * noisy(TRUTH, 0.3) + 30).clip(0, 255).astype(np.uint8)).save(path)
    return path


def test_a_stack_gives_results_in_its_own_units(tmp_path):
    truth = patches((12, 40, 48), size=(2, 6, 6))
    notes = {"axes": "ZYX", "spacing": 1.5, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", noisy(truth, 0.3).astype("f4"), imagej=True, resolution=(2, 2), metadata=notes)
    done = run("sample", tmp_path / "a.tif", "-o", tmp_path / "out", "--rng", 0)
    assert done.returncode == 0, done.stderr
    labels, probability = (ss.read(tmp_path / "out" / name) for name in ("labels.tif", "probability.tif"))
    assert error(labels.data, truth) < 0.01
    assert labels.spacing == probability.spacing == (1.5, 0.5, 0.5)
    assert np.array_equal(1 + probability.data.argmax(-1), labels.data)
    rows = csv.DictReader((tmp_path / "out" / "measurements.csv").read_text().splitlines())
    row = next(row for row in rows if (row["region"], row["quantity"]) == ("2", "volume"))
    assert row["unit"] == "um^3"
    assert float(row["low"]) < float(row["mean"]) == pytest.approx((truth == 2).sum() * 0.375, rel=0.01)
    assert np.asarray(Image.open(tmp_path / "out" / "overview.png")).std() > 20
    assert "90% interval" in done.stdout


def test_options_reach_the_run_and_a_failure_to_converge_is_told(picture, tmp_path):
    Image.fromarray(ball(TRUTH.shape, 30)).convert("RGB").save(tmp_path / "mask.png")
    options = ["--mask", tmp_path / "mask.png", "--spacing", 2, 3, "--smoothness", 1.25, "--draws", 5]
    done = run("sample", picture, "-o", tmp_path / "out", *options)
    assert np.array_equal(ss.read(tmp_path / "out" / "labels.tif").data > 0, ball(TRUTH.shape, 30))
    assert "smoothness=1.25" in done.stdout
    assert "NOT converged" in done.stderr
    assert "False" in (tmp_path / "out" / "measurements.csv").read_text()


def test_results_are_replaced_only_when_asked_and_an_input_never(picture, tmp_path):
    (tmp_path / "out").mkdir()
    tifffile.imwrite(kept := tmp_path / "out" / "labels.tif", TRUTH)
    before = kept.read_bytes()
    assert "--overwrite" in run("sample", picture, "-o", tmp_path / "out").stderr
    assert "is an input" in run("sample", kept, "-o", tmp_path / "out", "--overwrite").stderr
    assert kept.read_bytes() == before
    assert run("sample", picture, "-o", tmp_path / "out", "--overwrite").returncode == 0
    assert kept.read_bytes() != before


@pytest.mark.parametrize(
    ("words", "said"), [(["--regions", "1"], "regions is 1"), (["--mask", "gone.png"], "gone.png")]
)
def test_bad_input_gets_one_line(picture, tmp_path, words, said):
    done = run("sample", picture, "-o", tmp_path / "out", *words)
    assert done.returncode == 1
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_help_lists_the_options_without_loading_numba():
    done = run("sample", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--smoothness" in done.stdout
    assert "numba" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_an_endless_run_without_a_traceback(picture, tmp_path):
    ss.sample(ss.read(picture))  # compiles
    words = ["sample", picture, "-o", tmp_path / "out", "--draws", "10000000"]
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "out").exists():
            time.sleep(0.1)
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert not list((tmp_path / "out").iterdir())


def test_a_calibration_is_made_and_used(tmp_path):
    for number in range(3):
        tifffile.imwrite(tmp_path / f"image{number}.tif", noisy(ball((48, 48), 12), 0.2, number))
        Image.fromarray(ball((48, 48), 13.5 + number / 2)).save(tmp_path / f"truth{number}.png")
    images, truths = (sorted(tmp_path.glob(f"{name}*")) for name in ("image", "truth"))
    made = run("calibrate", "--images", *images, "--truths", *truths, "-o", tmp_path / "people.json")
    assert made.returncode == 0, made.stderr
    run("sample", images[0], "--calibration", tmp_path / "people.json", "-o", tmp_path / "out")
    assert (ss.read(tmp_path / "out" / "labels.tif").data == 2).sum() == pytest.approx(np.pi * 14**2, rel=0.08)
