"""`evolve` against closed forms."""

import numpy as np
import pytest
from levelset.shapes import area, ball, brownian_path, radius

from stochseg.api.evolve import evolve

GEOMETRIES = [((64, 64), 1.0), ((48, 96), (1.0, 0.5)), ((44, 44, 44), 1.0), ((24, 44, 44), (2.0, 1.0, 1.0))]


@pytest.mark.parametrize("steps", [1, 30, 3000])
def test_disc_follows_the_path_however_finely_it_is_sampled(steps):
    path = brownian_path(1, 9, steps)
    assert radius(evolve(ball(18), 9, brownian=path)) == pytest.approx(18 + path[-1], abs=0.04)


@pytest.mark.parametrize(("shape", "spacing"), GEOMETRIES)
def test_speed_and_scaled_noise_add_up(shape, spacing):
    path = brownian_path(2, 4, 40)
    moved = evolve(ball(12, shape, spacing), 4, speed=0.75, noise=0.5, brownian=path, spacing=spacing)
    assert radius(moved, spacing) == pytest.approx(15 + 0.5 * path[-1], abs=0.08)


@pytest.mark.parametrize(("shape", "spacing"), GEOMETRIES)
def test_curvature_flow(shape, spacing):
    duration = 60 / (len(shape) - 1)
    moved = evolve(ball(16, shape, spacing), duration, curvature=1, noise=0, spacing=spacing)
    assert radius(moved, spacing) == pytest.approx(np.sqrt(16**2 - 120), abs=0.08)


def test_curvature_acts_only_where_it_has_weight():
    weights = np.zeros((64, 64))
    weights[:32] = 1
    start = ball(20)
    moved = evolve(start, 20, curvature=weights, noise=0)
    assert moved[11, 31] - start[11, 31] == pytest.approx(np.sqrt(20**2 - 40) - 20, abs=0.05)
    assert moved[51, 31] == pytest.approx(start[51, 31], abs=0.01)


@pytest.mark.parametrize("as_function", [False, True])
def test_speed_in_proportion_to_the_radius_grows_it_exponentially(as_function):
    centre = 31.3 * 0.5

    def speed(points, time):
        return 0.1 * np.linalg.norm(points - centre, axis=1)

    given = speed if as_function else -0.1 * ball(0, spacing=0.5)
    moved = evolve(ball(5, spacing=0.5), 8, speed=given, noise=0, spacing=0.5)
    assert radius(moved, 0.5) == pytest.approx(5 * np.exp(0.8), abs=0.02)


def test_speed_can_depend_on_time():
    moved = evolve(ball(15), 2, speed=lambda points, time: 3 * time**2, noise=0)
    assert radius(moved) == pytest.approx(23, abs=0.03)


def test_square_is_eroded_then_dilated():
    y, x = np.abs(np.indices((64, 64)) - 31.3)
    side, rim = 32 - 2 * 4, 9
    moved = evolve(16 - np.maximum(y, x), 1, brownian=[0, 2, -4, 5])
    assert area(moved) == pytest.approx(side**2 + 4 * side * rim + np.pi * rim**2, rel=0.02)


def test_every_level_of_a_cone_follows_the_exact_solution():
    x = np.abs(np.linspace(-4, 4, 401))[None]
    path = brownian_path(3, 1, 100)
    moved = evolve(x, 1, brownian=path, spacing=0.02, redistance=False)
    exact = np.maximum(x + path[-1], path.max())
    assert np.abs(moved - exact)[x < 2].max() < 0.06


def test_only_stratonovich_ignores_a_warp_of_phi():
    path, scale = brownian_path(4, 9, 400), 6
    warped = scale * np.expm1(ball(18) / scale)
    stratonovich, ito = (
        radius(evolve(warped, 9, brownian=path, redistance=False, calculus=calculus)) - 18 - path[-1]
        for calculus in ("stratonovich", "ito")
    )
    assert abs(stratonovich) < 0.06
    # The Itô solution is the geometric Brownian motion exp((d + W) / scale - [W] / (2 scale²)).
    assert ito == pytest.approx(-np.sum(np.diff(path) ** 2) / (2 * scale), abs=0.1)


@pytest.mark.parametrize("options", [{}, {"source_spacing": 8}, {"calculus": "ito"}])
def test_a_flat_front_spreads_as_a_brownian_motion(options):
    flat, runs = np.indices((14, 12))[0] - 7.0, 400
    moved = [evolve(flat, 2, noise=0.5, dt=0.2, rng=seed, **options)[7, 4] for seed in range(runs)]
    assert abs(np.mean(moved)) < 4 * np.sqrt(0.5 / runs)
    assert np.var(moved) == pytest.approx(0.5, rel=4 * np.sqrt(2 / runs))


def test_band_and_whole_grid_agree_on_the_same_noise():
    start = ball(18)
    narrow, whole = (evolve(start, 4, source_spacing=24, rng=5, redistance=flag) > 0 for flag in (True, False))
    assert np.sum(narrow != whole) < 0.05 * np.sum(narrow != (start > 0))


def test_pieces_merge():
    left, right = (np.roll(ball(6), shift, axis=1) for shift in (-9, 9))
    exact = np.maximum(left, right) + 6
    moved = evolve(np.maximum(left, right), 6, speed=1, noise=0)
    assert area(moved) == pytest.approx(area(exact), rel=0.01)


@pytest.mark.parametrize("redistance", [True, False])
def test_a_vanished_front_stays_away(redistance):
    moved = evolve(ball(4), 1, brownian=[0, -6, 10], redistance=redistance)
    assert np.isfinite(moved).all()
    assert (moved < 0).all()


def test_a_front_can_leave_through_the_border():
    assert (evolve(ball(10, (32, 32)), 30, speed=1, curvature=0.5, source_spacing=8, rng=0) == 5).all()


def test_a_front_slides_along_the_border():
    y, x = np.indices((40, 40))
    moved = evolve(12 - np.hypot(y + 0.5, x + 0.5), 10, speed=1, noise=0)
    exact = 22 - np.hypot(y + 0.5, x + 0.5)
    assert np.abs(moved - exact)[np.abs(exact) < 1].max() < 0.05
