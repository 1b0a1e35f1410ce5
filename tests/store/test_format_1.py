"""Runs that were saved in format 1 open, whole, in every release. Never write these files anew."""

import shutil
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
from pytest import approx
from runs import disc

import stochseg as ss
from stochseg.files.formats import write_image


def opened(name, folder):
    shutil.unpack_archive(Path(__file__).parent / "format_1" / f"{name}.zip", folder / name)
    return ss.load(folder / name)


@pytest.fixture(scope="module")
def posterior(tmp_path_factory):
    return opened("posterior", tmp_path_factory.mktemp("format_1"))


def test_the_draws_and_maps(posterior):
    assert posterior.ids == (3, 7, 300)
    assert np.shape(posterior.draws[:]) == (24, 10, 14, 13)
    assert zlib.crc32(np.array(posterior.draws[:], "<u2")) == 4094343467
    assert [np.count_nonzero(posterior.labels == region) for region in (0, 3, 7, 300)] == [219, 631, 544, 426]
    assert posterior.probability.sum((1, 2, 3)) == approx([622.9166, 549.375, 428.7083])


def test_the_choices_and_diagnostics(posterior):
    assert (posterior.model, posterior.smoothness, posterior.blur) == ("means", 0.97, (0.7, 0.35, 0.35))
    diagnostics = posterior.diagnostics
    assert (diagnostics.chains, diagnostics.draws, diagnostics.sweeps, diagnostics.converged) == (2, 12, 192, False)
    assert (diagnostics.rhat["volume 7"], diagnostics.map_ess) == approx((1.6715285, 13.31713))


@pytest.mark.parametrize(
    ("quantity", "unit", "raw", "corrected"),
    [
        ("volume", "mm^3", 137.34375, (128.5594, 114.6680, 142.8889)),
        ("surface", "mm^2", 143.7516, (142.6806, 69.4563, 216.9744)),
        ("intensity", "a.u.", 1039.354, (1039.3083, 1039.0916, 1039.6346)),
        (lambda region: region[2:5].sum(), "", 161.41667, (148.9068, 132.7744, 165.6411)),
    ],
)
def test_the_intervals(posterior, quantity, unit, raw, corrected):
    estimate = posterior.measure(quantity, 7)
    assert estimate.unit == unit
    assert (estimate.raw.mean(), estimate.mean, *estimate.interval()) == approx((raw, *corrected), rel=1e-5)


def test_the_labels_still_lie_on_their_scan(posterior, tmp_path):
    scene = posterior.scene
    path = write_image(tmp_path / "labels", posterior.labels, scene.lattice.spacing, scene.unit, scene.geometry)
    np.testing.assert_allclose(nibabel.load(path).affine[:3], [[0, 0, 0.5, -3], [0, -0.5, 0, 4], [1, 0, 0, 5]])


def test_the_segmentation(tmp_path):
    best = opened("segmentation", tmp_path)
    assert zlib.crc32(best.labels) == 3146165706
    assert (best.energy, len(best.history), best.measure("area", 2)) == approx((838.416339, 50, 5.14))
    assert best.measure("intensity", 2) == approx([138.863813, 140.564202, 139.836576])
    alike = ss.Energy(np.dstack([disc(3), disc(4), disc(5)]), channel_axis=-1, like=best)
    assert (alike.model, alike.smoothness) == (ss.Mixture(2, "kmeans"), 1.65)
    assert alike.scene.appearance["channels"] == [0, 2]
