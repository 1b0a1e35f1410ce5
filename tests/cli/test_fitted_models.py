from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import ball, noisy
from PIL import Image

import stochseg as ss


def test_a_model_from_files_is_that_of_python_and_is_kept_with_the_results(run, disc):
    disc("in/a.png", noise=20), disc("in/b.png", noise=50, seed=1), disc("c.png", noise=35, seed=2)
    assert "Saved as my.model" in run("fit in -o my.model").out
    model = ss.fit([ss.read("in/a.png"), ss.read("in/b.png")])
    assert ss.load("my.model").digest == model.digest
    assert "exists already" in run("fit c.png -o my.model").err
    assert "exists already" in run("fit in -o c.png --overwrite").err
    run("sample c.png --model my.model --rng 0 -o out")
    assert np.array_equal(ss.load("out").probability, ss.sample(ss.read("c.png"), model=model, rng=0).probability)
    Path("my.model").unlink()
    assert "done before" in run("sample c.png --settings out -o out").out
    assert run("segment in --settings out -o all").status == 0
    assert ss.load("all/b").fitted.digest == model.digest
    assert "is no saved model" in run("sample c.png --model c.png -o other").err


def test_strokes_on_one_image_number_the_regions_of_all(run, disc):
    truths = [disc(f"in/{name}.png", 8 + seed, seed) for seed, name in enumerate("abc")]
    strokes = np.zeros((40, 48), np.uint8)
    strokes[19:21, 18:30], strokes[2:4, 5:40] = 3, 7
    Path("marks").mkdir()
    assert "holds no labels for any" in run("fit in --labels marks -o my.model").err
    Image.fromarray(strokes).save("marks/b_labels.png")
    assert "one image only" in run("fit in --labels marks/b_labels.png -o my.model").err
    assert "1 of 3 images have labels" in run("fit in --labels marks -o my.model").out
    run("segment in --model my.model -o out")
    for name, truth in zip("abc", truths, strict=True):
        assert np.mean(ss.load(f"out/{name}").labels != np.where(truth, 3, 7)) < 0.01
    Image.fromarray(strokes[:30]).save("marks/c.png")
    assert "another geometry" in run("fit in --labels marks -o other.model").err


def test_gray_and_colour_images_get_a_model_each(run, disc):
    for seed in range(2):
        inside = disc(f"in/gray{seed}.png", seed=seed)
        colour = noisy(np.where(inside[..., None], (170, 90, 60), 80), 10, seed)
        Image.fromarray(colour.clip(0, 255).astype("u1")).save(f"in/colour{seed}.png")
    assert run("segment in -o out").status == 0
    for name, file in (("gray", "2D"), ("colour", "2D-3-channels")):
        shared = ss.load(f"out/settings-{file}.model").digest
        assert {ss.load(f"out/{name}{seed}").fitted.digest for seed in range(2)} == {shared}


def test_a_model_and_a_unit_from_python_reach_the_next_images(run, disc, table):
    disc("a.png"), disc("b.png", noise=40, seed=1)
    image = ss.Image(ss.read("a.png").data, unit="um")
    options = {"model": ss.fit(image, smoothness=1.25, spacing=(2, 2)), "spacing": (2, 2), "rng": 0}
    ss.write_results(ss.segment(image, **options), "first", settings=options)
    run("segment b.png --settings first -o second")
    assert ss.load("second").smoothness == 1.25
    assert table("second/measurements.csv", quantity="volume", unit="um^2")


@pytest.mark.parametrize("kind", ["mask", "numbers", "floats", "bytes", "channels"])
def test_a_prior_of_any_kind_picks_one_of_two_discs_and_replays(run, kind):
    one, other = (ball((40, 80), 11, centre=(20, at)) for at in (20, 60))
    tifffile.imwrite("a.tif", noisy(one | other, 0.2).astype("f4"))
    rough = ball((40, 80), 12, centre=(20, 21))
    chance = noisy(rough, 0, blur=1.5)
    data = {"mask": rough * np.uint8(255), "numbers": rough * np.uint8(200), "floats": chance.astype("f4")}
    data |= {"bytes": (255 * chance).astype("u1"), "channels": np.stack([1 - chance, chance]).astype("f4")}
    Path("priors").mkdir()
    tifffile.imwrite("priors/a_probabilities.tif", data[kind])
    done = run("segment a.tif --prior priors -o out")
    assert done.status == 0, done.err
    labels = ss.load("out").labels
    assert np.count_nonzero((labels == 2) != one) < np.count_nonzero(rough != one) / 3
    Path("priors/a_probabilities.tif").unlink()
    run("segment a.tif --settings out -o again")
    assert np.array_equal(ss.load("again").labels, labels)
