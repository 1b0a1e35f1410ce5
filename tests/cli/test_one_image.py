import csv
import os
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from pictures import ball, error, noisy, patches
from PIL import Image

import stochseg as ss
from stochseg.options.command import GROUPS, declared


def test_a_stack_gives_results_in_its_own_units(run):
    truth = patches((12, 40, 48), size=(2, 6, 6))
    notes = {"axes": "ZYX", "spacing": 1.5, "unit": "um"}
    tifffile.imwrite("a.tif", noisy(truth, 0.3).astype("f4"), imagej=True, resolution=(2, 2), metadata=notes)
    done = run("sample a.tif -o out --rng 0 --outlines --save-draws 2")
    assert done.status == 0, done.err
    labels, probability = ss.read("out/labels.tif"), ss.read("out/probability.tif")
    assert error(labels.data, truth) < 0.01
    assert labels.spacing == probability.spacing == (1.5, 0.5, 0.5)
    assert np.array_equal(1 + probability.data.argmax(-1), labels.data)
    assert np.array_equal(ss.load("out").labels, labels.data)
    assert np.array_equal(ss.sample(ss.read("a.tif"), rng=0).labels, labels.data)
    rows = csv.DictReader(Path("out/measurements.csv").read_text("ascii").splitlines())
    row = next(row for row in rows if (row["region"], row["quantity"]) == ("2", "volume"))
    assert row["unit"] == "um^3"
    assert float(row["low"]) < float(row["mean"]) == pytest.approx((truth == 2).sum() * 0.375, rel=0.01)
    assert np.asarray(Image.open("out/overview.png")).std() > 20
    assert len(list(Path("out/draws").iterdir())) == len(list(Path("out/outlines").iterdir())) == 2
    assert "90% interval" in done.out


def test_options_reach_the_run_and_a_failure_to_converge_is_told(run, disc, table):
    disc(name := "[bold]cellule é.png", noise=60)
    Image.fromarray(ball((40, 48), 18)).convert("RGB").save("mask.png")
    done = run("sample -o out --mask mask.png --smoothness 1.25 --spacing 2 3 --draws 5", name)
    assert np.array_equal(ss.read("out/labels.tif").data > 0, ball((40, 48), 18))
    assert "smoothness=1.25" in done.out
    assert "NOT converged" in done.err
    assert table("out/measurements.csv", converged=False)


@pytest.mark.parametrize("flags", ["--box 5:35,:30", "--seeds marks.png --connected"])
def test_one_of_two_squares_is_picked(run, flags):
    wanted, marks = np.zeros((40, 80), bool), np.zeros((40, 80), np.uint8)
    wanted[10:30, 5:25], marks[20, 15], marks[2, 40] = True, 2, 1
    image = 60 + 100 * (wanted | wanted[:, ::-1]) + np.random.default_rng(0).integers(-20, 20, wanted.shape)
    Image.fromarray(image.astype(np.uint8)).save("a.png")
    Image.fromarray(marks).save("marks.png")
    run(f"segment a.png -o out --rng 0 {flags}")
    assert (ss.read("out/labels.tif").data == 1 + wanted).mean() > 0.99


def test_slices_are_a_volume_with_stack_and_a_channel_is_picked(run, table):
    truth = ball((8, 24, 24), 7)
    Path("slices").mkdir()
    for number, plane in enumerate(truth):
        Image.fromarray(np.dstack([np.eye(24), plane, plane * 0]).astype(np.uint8) * 200).save(
            f"slices/{number + 6}.png"
        )
    assert run("segment slices --stack --channel 1 -o out").status == 0
    assert np.array_equal(ss.read("out/labels.tif").data == 2, truth)
    assert table("out/measurements.csv", region=2, quantity="intensity_1", mean=200, low="")
    assert "is an input" in run("segment slices --stack -o slices").err
    assert "takes a folder" in run("segment slices/*.png --stack -o other").err


@pytest.mark.parametrize("dtype", ["f4", "u1", "u2"])
@pytest.mark.parametrize("axes", ["YX", "CYX", "ZYX"])  # a network's regions often pass for slices
def test_a_probability_map_stands_in_for_the_image(run, table, dtype, axes):
    inside = ball((40, 48), 10)
    chance = np.where(inside, 0.9, 0.1)
    chances = (chance if axes == "YX" else np.stack([1 - chance, chance])) * {"f4": 1, "u1": 255, "u2": 65535}[dtype]
    notes = {"axes": axes, "unit": "um"}
    tifffile.imwrite("p.tif", chances.astype(dtype), imagej=True, resolution=(2, 2), metadata=notes)
    assert run("segment p.tif --probabilities --smoothness 0.5 -o out").status == 0
    assert (ss.read("out/labels.tif").data != 1 + inside).sum() <= 4
    [row] = table("out/measurements.csv", region=2, quantity="volume", unit="um^2")
    assert float(row["mean"]) == pytest.approx(inside.sum() / 4, abs=1)


def test_probabilities_in_nifti_keep_their_geometry_and_an_image_is_no_map(run):
    chance, affine = np.where(ball((12, 14, 16), 5), 0.99, 0.01), np.diag([-2.0, 2, 2, 1])
    nibabel.save(nibabel.Nifti1Image(np.stack([1 - chance, chance], -1), affine), "p.nii.gz")
    run("segment p.nii.gz --probabilities --smoothness 0 -o out")
    labels = nibabel.load("out/labels.nii.gz")
    assert np.array_equal(labels.get_fdata() == 2, chance > 0.5)
    assert np.allclose(labels.affine, affine)
    np.save("logits.npy", chance[6] * 20 - 10)
    assert "no probabilities" in run("segment logits.npy --probabilities -o other").err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("a.png --regions 1", "regions is 1"),
        ("a.png --mask gone.png", "gone.png"),
        ("a.png --model gausian", "gausian"),
        ("a.png --rng=-1", "rng is -1"),
        ("a.png --settings gone.toml", "gone.toml"),
        ("gone*.png", "gone*.png"),
        ("empty.png", "empty.png"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, disc, words, said):
    disc("a.png")
    Path("empty.png").touch()
    done = run(f"sample {words} -o out")
    assert (done.status, len(done.err.splitlines())) == (1, 1)
    assert said in done.err
    assert not Path("out").exists()


def test_an_image_beyond_even_tiles_is_refused_before_it_is_read(run):
    zarr.create_array("vast.zarr", shape=(10**6, 10**6, 10**4), dtype="u1", chunks=(64, 64, 64))
    assert "even tiles take at most" in run("sample vast.zarr -o out").err


@pytest.mark.parametrize("command", GROUPS)
def test_help_lists_every_option_that_can_be_typed_without_loading_numpy(command):
    words, environment = [sys.executable, "-X", "importtime", "-m", "stochseg", command, "--help"], {"COLUMNS": "200"}
    done = subprocess.run(words, capture_output=True, encoding="utf-8", env=os.environ | environment)
    names = declared(command)
    lacking = {name for name in names if f"--{name.replace('_', '-')}" not in done.stdout}
    assert lacking <= {"callback", "extra", "like", "checkpoint"}
    assert "numpy._core" not in done.stderr


def test_a_calibration_is_made_used_and_kept(run):
    for number in range(3):
        tifffile.imwrite(f"image{number}.tif", noisy(ball((48, 48), 12), 0.2, number))
        Image.fromarray(ball((48, 48), 13.5 + number / 2)).save(f"truth{number}.png")
    images, truths = (sorted(Path().glob(f"{name}*")) for name in ("image", "truth"))
    assert run("calibrate -o people.json --images", *images, "--truths", *truths).status == 0
    run("sample image0.tif --calibration people.json -o out")
    assert (ss.read("out/labels.tif").data == 2).sum() == pytest.approx(np.pi * 14**2, rel=0.08)
    Path("people.json").unlink()
    assert "done before" in run("sample image0.tif --settings out/settings.toml -o out").out
