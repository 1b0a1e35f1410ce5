"""Measurements and sub-pixel outlines of a result."""

import numpy as np
import pytest
from optimize.scenes import ball, costs_for
from pictures import noisy, patches
from skimage import measure

import stochseg as ss


def result_of(within, **options):
    return ss.segment(ss.Energy.from_costs(costs_for(within), smoothness=0, **options), patience=1, rng=0)


def signed_area(line):
    rows, columns = line.T
    return (rows[:-1] @ columns[1:] - rows[1:] @ columns[:-1]) / 2


def radial_error(points, centre, radius):
    return np.sqrt(np.mean((np.linalg.norm(points - centre, axis=1) - radius) ** 2))


def test_measurements_are_plain_numbers_in_physical_units():
    within, mask = ball((20, 30), 6), np.indices((20, 30))[1] < 25
    found = result_of(within, spacing=(2, 0.25), mask=mask)
    assert type(found.measure("area", 2)) is float
    assert found.measure("volume", 2) == within.sum() * 0.5
    assert found.measure("fraction", 2) == within.sum() / 500
    assert found.measure(np.sum, 1) == 500 - within.sum()
    assert found.measure(np.max) == 2
    with pytest.raises(ValueError, match="no region 3"):
        found.measure("volume", 3)


@pytest.mark.parametrize("radius", [4.2, 9.6, 25.1])
@pytest.mark.parametrize("spacing", [(1.0, 1.0), (0.8, 0.5)])
def test_a_contour_is_closer_to_the_circle_than_the_staircase(radius, spacing):
    centre = np.array([28.3, 27.6])
    within = ball((72, 112), radius, centre, np.array(spacing))
    (line,), (stairs,) = result_of(within, spacing=spacing).contours(2), measure.find_contours(within, 0.5)
    assert radial_error(line, centre, radius) < 0.6 * radial_error(stairs * spacing, centre, radius)
    assert np.linalg.norm(np.diff(line, axis=0), axis=1).sum() == pytest.approx(2 * np.pi * radius, rel=0.015)


@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (2.0, 0.8, 0.8)])
def test_a_mesh_is_closer_to_the_sphere_than_the_staircase(spacing):
    centre = np.array([13.3, 12.6, 13.1])
    within = ball((28, 34, 34), 10, centre, np.array(spacing))
    vertices, faces = result_of(within, spacing=spacing).mesh(2)
    stairs = measure.marching_cubes(within, 0.5, spacing=spacing)[0]
    assert radial_error(vertices, centre, 10) < 0.6 * radial_error(stairs, centre, 10)
    assert measure.mesh_surface_area(vertices, faces) == pytest.approx(400 * np.pi, rel=0.02)
    assert np.linalg.det(vertices[faces]).sum() / 6 == pytest.approx(4000 * np.pi / 3, rel=0.02)


def test_contours_enclose_just_the_labelled_pixels_however_ragged():
    within = np.random.default_rng(0).random((20, 20)) < 0.5
    lines = result_of(within).contours(2)
    assert all(np.array_equal(line[0], line[-1]) for line in lines)
    assert np.array_equal(sum(measure.grid_points_in_poly(within.shape, line) * 1 for line in lines) % 2, within)
    assert sum(signed_area(line) > 0 for line in lines) == measure.label(within).max()


def test_a_thin_line_and_a_small_hole_keep_their_size():
    within = np.zeros((30, 40), bool)
    within[4, 5:35], within[12:, :], within[20, 20] = True, True, False
    hole, line, slab = sorted(map(signed_area, result_of(within).contours(2)))
    assert -1 < hole < -0.3
    assert line == pytest.approx(30, rel=0.2)
    assert slab == pytest.approx(18 * 40, rel=0.002)


def test_the_outline_of_the_other_dimension_is_refused():
    with pytest.raises(ValueError, match="use contours"):
        result_of(ball((8, 8), 3)).mesh(2)
    with pytest.raises(ValueError, match="use mesh"):
        result_of(ball((8, 8, 8), 3)).contours(2)


def test_an_empty_region_has_an_empty_mesh():
    assert result_of(np.zeros((6, 6, 6), bool)).mesh(2).faces.shape == (0, 3)


@pytest.mark.parametrize(("shape", "panels"), [((20, 20), 2), ((12, 12, 12), 4)])
def test_the_plot_outlines_every_section(shape, panels):
    *sections, curve = result_of(ball(shape, 4)).plot().axes
    assert len(sections) + 1 == panels
    assert all(axes.collections for axes in sections)
    assert curve.get_ylabel() == "energy"


def test_regions_too_faint_for_any_one_outline_to_beat_a_blank_image_are_still_drawn():
    truth = patches((128, 128), seed=1)
    image = noisy(truth, 2, seed=1)
    energy, best = ss.Energy(image), ss.segment(image, rng=0)
    assert np.mean(best.labels != truth) < 0.15
    assert np.array_equal(best.labels, ss.segment(energy, rng=0).labels)
    assert energy(best.labels) == pytest.approx(best.energy, rel=1e-6)
