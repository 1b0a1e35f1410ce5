"""The promises of `evolve` to its caller."""

import numpy as np
import pytest
from levelset.shapes import ball, radius

from stochseg.api.evolve import evolve

DISC = ball(8, (32, 32))
WITH_NAN = np.where(np.arange(32 * 32).reshape(32, 32) == 34, np.nan, DISC)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phi": WITH_NAN}, r"phi is nan at index \(1, 2\)"),
        ({"phi": DISC * np.inf}, "phi is -inf"),
        ({"phi": DISC[0]}, r"shape \(32,\)"),
        ({"phi": DISC[:0]}, "non-empty"),
        ({"phi": DISC + 0j}, "complex128"),
        ({"phi": [[1, 2], [3]]}, "unequal length"),
        ({"duration": -1}, "duration is -1"),
        ({"duration": None}, "duration is None"),
        ({"spacing": 1e-6}, "check the units"),
        ({"dt": 0}, "dt is 0"),
        ({"noise": -2}, "noise is -2"),
        ({"noise": DISC}, "one number"),
        ({"spacing": (1, 1, 1)}, "phi has 2 axes"),
        ({"spacing": (1, 0)}, "must be positive"),
        ({"source_spacing": -3}, "source_spacing is -3"),
        ({"speed": np.ones(32)}, r"speed has shape \(32,\)"),
        ({"speed": WITH_NAN}, "speed is nan"),
        ({"speed": lambda points, time: np.nan}, "result of speed at time"),
        ({"speed": lambda points, time: points}, "one for each row"),
        ({"curvature": -1}, "unstable"),
        ({"brownian": [0]}, "two or more"),
        ({"brownian": [0, np.nan]}, "brownian is nan"),
        ({"brownian": [0, 1], "source_spacing": 8}, "drop one"),
        ({"brownian": [0, 1], "duration": 0}, "duration is 0"),
        ({"calculus": "euler"}, "'euler'"),
        ({"calculus": "ito", "dt": 1}, "cannot split"),
        ({"calculus": "ito", "brownian": [0, 1]}, "cannot split"),
        ({"callback": []}, "cannot be called"),
        ({"frame_interval": 0}, "frame_interval is 0"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        evolve(**{"phi": DISC, "duration": 1, **arguments})


@pytest.mark.parametrize("redistance", [True, False])
def test_arguments_are_only_read(redistance):
    arrays = {"phi": DISC, "speed": DISC / 9, "curvature": DISC**2 / 400, "brownian": np.array([0.0, 1.0])}
    given = {name: array.copy() for name, array in arrays.items()}
    evolve(duration=1, redistance=redistance, **given)
    assert all(np.array_equal(given[name], arrays[name]) for name in arrays)


@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, np.ndarray.tolist, lambda phi: phi.astype(">f8")])
def test_layout_and_type_do_not_matter(convert):
    phi = ball(8, (28, 36))
    assert np.allclose(evolve(convert(phi), 1, rng=0), evolve(phi, 1, rng=0), atol=1e-3)


def test_a_mask_is_accepted():
    assert radius(evolve(DISC > 0, 3, speed=1, noise=0)) == pytest.approx(11, abs=0.2)


def test_units_do_not_matter():
    def run(unit):
        options = {"speed": unit, "curvature": unit**2, "noise": unit, "source_spacing": 8 * unit, "spacing": unit}
        return evolve(DISC * unit, 2, rng=0, **options) / unit

    assert np.allclose(run(2.0**-20), run(1.0))


def test_the_seed_decides_the_result():
    first, again, other = (evolve(DISC, 1, source_spacing=8, rng=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_no_time_means_no_motion():
    assert np.array_equal(evolve(DISC, 0, speed=1, redistance=False), DISC)


@pytest.mark.parametrize(("interval", "times"), [(None, np.arange(11) * 0.3), (0.9, [0, 0.9, 1.8, 2.7, 3])])
def test_frames_show_the_front_at_their_times(interval, times):
    frames = {}
    evolve(DISC, 3, speed=1, noise=0, dt=0.3, callback=frames.__setitem__, frame_interval=interval)
    assert list(frames) == pytest.approx(times)
    assert [radius(phi) - 8 for phi in frames.values()] == pytest.approx(times, abs=0.03)


def test_a_callback_can_stop_the_run():
    def stop(time, phi):
        if time >= 2:
            raise StopIteration

    assert radius(evolve(DISC, 5, speed=1, noise=0, dt=0.5, callback=stop)) == pytest.approx(10, abs=0.03)
