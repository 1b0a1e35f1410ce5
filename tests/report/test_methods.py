from dataclasses import replace

import numpy as np
import pytest
from reported import PASSING, halves, page_of, row, stated, words

import stochseg as ss

IMAGE = halves((32, 32)) + np.random.default_rng(0).normal(0, 0.4, (32, 32))
MODEL = ss.Model(ids=(1, 2), region_model="means", smoothness=2, blur=(0, 0), ndim=2, channel_count=1, spacing=(1, 1))


def methods(result, rows=None, **settings):
    return words(page_of(result, [row(), row("count")] if rows is None else rows, **settings), "methods")


def test_it_gives_the_figures_of_a_real_run():
    post = ss.sample(ss.Image(IMAGE, (0.5, 0.25), "µm"), smoothness=1.25, rng=42)
    text, run = methods(post, smoothness=1.25, rng=42), post.diagnostics
    assert post.converged
    for fact in (
        f"32 × 32 pixels of 0.5 × 0.25 µm) was segmented into 2 regions with stochseg {ss.__version__}",
        f"“{post.model}”",
        "smoothness 1.25",
        f"temperature of {post.temperature:.3g}. The model and temperature were set automatically",
        f"seed 42), with 4 chains from separate starts, each giving {len(post.draws) // 4} draws",
        f"R-hat was {max(run.rhat.values()):.3f}",
        "corrected for bias",
        "[1] Juan",
        "[2] Chang",
    ):
        assert fact in text
    assert not any(word in text for word in ("blur", "mask", "marked", "calibrat", "reference image", "not corrected"))


def test_given_costs_have_no_model_and_no_correction():
    post = ss.sample(ss.Energy.from_costs(np.stack([IMAGE - 1, IMAGE - 2]) ** 2, smoothness=1), rng=0, draws=5)
    text = methods(post, [row(corrected=post.measure("volume", 2).is_corrected)], smoothness=1)
    assert "was supplied" in text and "not corrected for bias" in text
    assert "Gaussian" not in text and "automatically" not in text


def test_a_segmentation_names_its_search():
    text = methods(ss.segment(IMAGE, method="descent"), [row(low=None, high=None)])
    assert "active-contour descent" in text and "was not assessed" in text and "Monte Carlo" not in text


@pytest.mark.parametrize(
    ("settings", "scene", "said"),
    [
        ({"like": object()}, {}, "model and smoothness were taken from a reference image. The temperature was set"),
        ({"model": MODEL}, {}, "model and smoothness were chosen once, and shared between the images."),
        ({"mask": "specimen"}, {}, "detected specimen"),
        ({"mask": halves()}, {}, "inside a mask"),
        ({"seeds": halves()}, {}, "marked beforehand"),
        ({"box": "1:5,1:5"}, {}, "confined to a given box"),
        ({"balloon": -0.5}, {}, "balloon term of -0.5"),
        ({"method": "fan"}, {}, "approximate Markov chain Monte Carlo (method “fan”)"),
        (
            {"split": True, "min_size": 30.0},
            {},
            "Touching objects were cut apart at necks and dark seams. Objects under 30 px² were not counted",
        ),
        ({}, {"blur": (1.5, 0.75)}, "standard deviation of 1.5 × 0.75 pixels"),
        ({}, {"appearance": {"features": "texture"}}, "“texture” features"),
        ({}, {"model": ss.Mixture()}, "a Mixture model"),
        ({}, {"smoothness": 0}, "Boundaries were not penalised"),
        ({}, {"diagnostics": replace(PASSING, started_apart=False)}, "4 chains from one start"),
    ],
)
def test_a_sentence_is_there_just_when_it_is_true(settings, scene, said):
    assert said in methods(stated(halves(), **{"diagnostics": PASSING} | scene), **settings)
    assert said not in methods(stated(halves(), diagnostics=PASSING))


def test_a_calibrated_run_claims_no_simulation():
    result = stated(halves(), diagnostics=PASSING)
    result.calibrated = True
    assert "calibrated against reference outlines" in methods(result) and "simulated" not in methods(result)


def test_a_tiled_run_says_so(tmp_path):
    post = ss.sample(np.tile(IMAGE, (2, 4)), output=tmp_path / "run.zarr", tile=64, draws=4, rng=0)
    assert "in 2 tiles" in methods(post) and "up to 4 draws" in methods(post)
    assert "Each of 2 tiles" in words(page_of(post), "diagnostics")
