"""Models and audits of format 1, and runs of format 2, open whole in every release. Never write these files anew."""

import shutil
import zlib
from pathlib import Path

import numpy as np
from pytest import approx

import stochseg as ss

STORED = Path(__file__).parent / "stored"


def test_a_plain_model_keeps_its_choices_and_its_calibration():
    model = ss.load(STORED / "plain-1.model")
    assert (model.ids, model.smoothness, model.spacing, model.unit) == ((1, 2), 1.68, (0.5, 0.5), "um")
    assert "people draw the last region 7.0%" in str(model)


def test_a_learned_model_tells_its_textures_apart_in_a_new_image():
    rows, columns = np.indices((48, 48))
    inside = np.hypot(rows - 28, columns - 24) < 14
    image = np.sin(1.3 * np.where(inside, rows, columns)) + np.random.default_rng(4).normal(0, 0.2, inside.shape)
    labels = ss.segment(image, model=ss.load(STORED / "learned-1.model"), rng=0).labels
    assert np.mean(labels != np.where(inside, 7, 3)) < 0.02


def test_a_run_keeps_its_draws_and_its_budget(tmp_path):
    shutil.unpack_archive(STORED / "posterior-2.zip", tmp_path / "run")
    posterior = ss.load(tmp_path / "run")
    area = posterior.measure("area", 2)
    assert zlib.crc32(np.array(posterior.draws[:], np.uint8)) == 3839525257
    assert (area.mean, *area.interval()) == approx((181.7125, 169.37694, 201.55469))
    assert area.budget == approx({"noise": 3.874271, "instrument": 0.0921072, "definition": 7.989179})
    assert (posterior.doubt, posterior.diagnostics.tolerance, posterior.fitted.smoothness) == ("all", 0.12, 1.69)


def test_an_audit_takes_its_answers():
    audit = ss.load(STORED / "audit-1.json")
    area = audit.measure("area", 2, answers=[*map(int, "121222222222211111112112211122")])
    assert audit.points[:2].tolist() == [[36, 39], [5, 44]]
    assert (area.mean, *area.interval()) == approx((223.56463, 190.80752, 256.43130))
