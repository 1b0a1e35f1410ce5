import csv
import json

import numpy as np
import pytest
import roifile
import SimpleITK
import trimesh
from scans import TURN, oblique, write_itk
from scipy.ndimage import map_coordinates
from skimage.measure import points_in_poly

import stochseg as ss
from stochseg.files.exports import write_draws, write_outlines

RADIUS = np.hypot(*(np.indices((40, 48)) - np.reshape((17, 28), (2, 1, 1))))
RING = (RADIUS < 13) & (RADIUS > 5)
PLAIN = {"model": "gaussian", "smoothness": 1, "temperature": 1, "blur": 0, "rng": 0}


def noisy(inside, noise=0.1):
    return (inside + np.random.default_rng(0).normal(0, noise, inside.shape)).astype(np.float32)


@pytest.fixture(scope="module")
def posterior():
    return ss.sample(noisy(RING, 0.3), spacing=(2, 3), chains=2, draws=10, **PLAIN)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_contours_enclose_just_the_regions_pixels(tmp_path, posterior, is_sampled):
    result = posterior if is_sampled else ss.segment(noisy(RING), spacing=(2, 3), **PLAIN)
    table, rois, geojson = write_outlines(result, tmp_path)
    wanted = result.probability[1] > 0.5 if is_sampled else RING
    centres = np.indices(RING.shape)[::-1].reshape(2, -1).T + 0.5

    def enclosed(rings):
        return sum(points_in_poly(centres, ring).astype(int) for ring in rings).reshape(RING.shape) % 2

    assert np.array_equal(enclosed(r.coordinates() for r in roifile.roiread(rois) if "region2" in r.name), wanted)
    features = json.loads(geojson.read_text())["features"]
    shell, *holes = max(
        (each["geometry"]["coordinates"] for each in features if "2" in each["properties"]["classification"]["name"]),
        key=lambda rings: len(rings[0]),
    )
    assert enclosed([shell])[17, 28] == 1
    assert enclosed([shell, *holes])[17, [28, 37]].tolist() == [0, 1]
    areas = [np.dot(x[:-1], y[1:]) - np.dot(x[1:], y[:-1]) for x, y in map(np.transpose, (shell, *holes))]
    assert areas[0] > 0 > max(areas[1:])  # GeoJSON's right-hand rule
    for row in csv.DictReader(table.read_text().splitlines()):
        assert (float(row["x"]), float(row["y"])) == pytest.approx(
            (3 * float(row["x_px"]) - 1.5, 2 * float(row["y_px"]) - 1), abs=1e-4
        )


def test_a_posteriors_contour_is_at_a_probability_of_a_half(tmp_path, posterior):
    rows = csv.DictReader(write_outlines(posterior, tmp_path)[0].read_text().splitlines())
    points = np.array([(row["y_px"], row["x_px"]) for row in rows if row["region"] == "2"], float) - 0.5
    points = points[((points > 0) & (points < (39, 47))).all(1)]
    assert map_coordinates(posterior.probability[1], points.T, order=1) == pytest.approx(0.5, abs=2e-3)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd"])
def test_a_mesh_lies_on_its_image_and_faces_outwards(tmp_path, suffix, mirror):
    ball = np.linalg.norm(np.indices((18, 20, 24)).T - (8, 9, 14), axis=-1).T < 6.5
    scan = oblique(noisy(ball))
    scan.SetDirection((TURN * (1, mirror, 1)).ravel())
    result = ss.segment(ss.read(write_itk(tmp_path / f"a.{suffix}", scan)), **PLAIN)
    mesh = trimesh.load(write_outlines(result, tmp_path)[1])
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(ball.sum() * 0.5 * 0.7 * 2, rel=0.03)
    assert mesh.center_mass == pytest.approx(scan.TransformIndexToPhysicalPoint((14, 9, 8)), abs=0.05)


def test_draws_are_spread_over_the_run(tmp_path, posterior):
    paths = write_draws(posterior, tmp_path, 4)
    assert [path.name for path in paths] == [f"draw_{number}.tif" for number in (1, 2, 3, 4)]
    for path, number in zip(paths, (2, 7, 12, 17), strict=True):
        assert np.array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)), posterior.draws[number])
    assert len(write_draws(posterior, tmp_path / "all", 99)) == 20
