"""Pretrained features. These need the `deep` extra, and the first run downloads DINOv2-small."""

import os
import subprocess
import sys

import numpy as np
import pytest
from textured import strokes, textured

import stochseg as ss
from stochseg.fitting.learning import pretrained, probe

pytest.importorskip("transformers", reason="needs the deep extra")

IMAGES, TRUTHS = zip(*(textured(seed, (96, 96)) for seed in range(4)), strict=True)


@pytest.fixture(scope="module")
def model():
    return ss.fit(IMAGES[:3], [strokes(truth) for truth in TRUTHS[:3]], features="pretrained")


def test_a_saved_model_carries_them_to_a_new_image(model, tmp_path):
    model.save(tmp_path / "a.model")
    loaded = ss.load(tmp_path / "a.model")
    assert loaded.features == "pretrained"
    assert np.mean(ss.segment(IMAGES[3], model=loaded, rng=0).labels == TRUTHS[3]) > 0.9


@pytest.mark.parametrize("window", [48, 10])
def test_the_probes_alone_tell_the_regions_in_each_slice(model, window, monkeypatch):
    from stochseg.fitting.learning.blocks import Block

    monkeypatch.setattr(probe, "_WINDOW", window)
    monkeypatch.setattr(probe, "_OVERLAP", 2)
    block = Block(np.stack(IMAGES[2:], 1)[None].astype(np.float32), (1.0, 4.0, 1.0), (), ())
    found = probe.probed(model.classifier.probes, probe.tokens(block), block).values[0]
    assert np.corrcoef(found.ravel(), np.stack(TRUTHS[2:], 1).ravel())[0, 1] > 0.7


def test_weights_come_from_a_folder(model, tmp_path, monkeypatch):
    wanted = ss.segment(IMAGES[3], model=model, rng=0).labels
    pretrained.loaded(pretrained.DINO).save_pretrained(tmp_path / "dinov2-small")
    monkeypatch.setenv(pretrained.FOLDER_VARIABLE, str(tmp_path))
    np.testing.assert_array_equal(ss.segment(IMAGES[3], model=model, rng=0).labels, wanted)
    monkeypatch.setenv(pretrained.FOLDER_VARIABLE, str(tmp_path / "elsewhere"))
    with pytest.raises(ValueError, match=r"holds no dinov2-small/config\.json"):
        ss.segment(IMAGES[3], model=model)


def test_without_a_network_the_error_says_how_to_give_a_folder(tmp_path):
    code = "from stochseg.fitting.learning.pretrained import *; loaded(DINO)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), pretrained.FOLDER_VARIABLE: ""}
    error = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True).stderr
    assert "hf download facebook/dinov2-small" in error.splitlines()[-1]
    assert pretrained.FOLDER_VARIABLE in error.splitlines()[-1]
