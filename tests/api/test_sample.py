import inspect
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import ball, error, noisy, patches

import stochseg as ss

TRUTH = patches((64, 80))
IMAGE = noisy(TRUTH, 0.35)
IMAGE.flags.writeable = False
MASK = ball(IMAGE.shape, 34)


@pytest.fixture(scope="module")
def posterior():
    return ss.sample(IMAGE, mask=MASK, spacing=(0.5, 0.4), rng=0)


def test_the_maps_are_those_of_the_draws(posterior):
    draws = np.array(list(posterior.draws))
    shares = np.array([(draws == region).mean(0) for region in posterior.ids])
    np.testing.assert_allclose(posterior.probability, shares, atol=1e-6)
    assert np.array_equal(posterior.labels, (1 + shares.argmax(0)) * MASK)
    np.testing.assert_allclose(posterior.entropy, -(shares * np.log2(shares.clip(1e-9))).sum(0), atol=1e-5)
    padded = np.pad(draws, [(0, 0), (1, 1), (1, 1)])
    around = [np.roll(padded, step, axis)[:, 1:-1, 1:-1] for axis in (1, 2) for step in (1, -1)]
    on_boundary = np.any([(other != draws) & (other > 0) & (draws > 0) for other in around], axis=0)
    np.testing.assert_allclose(posterior.boundary_probability, on_boundary.mean(0), atol=1e-6)


def test_measurements_are_those_of_the_draws(posterior):
    pixels, volume = np.array([(draw == 2).sum() for draw in posterior.draws]), posterior.measure("volume", 2)
    np.testing.assert_allclose(volume.raw, pixels * 0.2)
    np.testing.assert_allclose(posterior.measure("fraction", 2).raw, pixels / MASK.sum())
    np.testing.assert_allclose(posterior.measure(lambda labels: (labels == 2).sum() * 0.2).draws, volume.draws)
    assert posterior.measure(lambda inside: inside.sum(0), 2).mean.shape == (80,)
    low, high = volume.interval(0.99)
    assert low < (TRUTH[MASK] == 2).sum() * 0.2 < high < 1.05 * low


def test_the_repr_and_the_plot_show_the_numbers(posterior):
    mean = posterior.measure("volume", 2).rounded()[0]
    assert mean in repr(posterior)
    assert "Converged" in repr(posterior)
    assert any(mean in axes.get_title() for axes in posterior.plot().get_axes())


def with_pixel(value):
    image = IMAGE.copy()
    image[20, 20] = value
    return image


GUISES = {
    "uint16": (IMAGE * 5000 + 9000).astype(np.uint16),
    "int64 far from 0": (IMAGE * 5000).astype(np.int64) - 10**12,
    "big-endian": IMAGE.astype(">f4"),
    "float16": IMAGE.astype(np.float16),
    "tiny": IMAGE * 1e-200,
    "huge": IMAGE * 1e200,
    "Fortran": np.asfortranarray(IMAGE),
    "list": IMAGE.tolist(),
    "masked": np.ma.masked_greater(with_pixel(9), 8),
    "NaN": with_pixel(np.nan),
    "-inf": with_pixel(-np.inf),
    "hot": with_pixel(1e30),
}


@pytest.mark.parametrize("guise", GUISES)
def test_one_picture_gives_one_answer(guise):
    plain, other = (ss.sample(image, rng=0) for image in (IMAGE, GUISES[guise]))
    assert abs(other.probability - plain.probability).max() < 0.35
    assert (other.model, other.smoothness) == (plain.model, pytest.approx(plain.smoothness, abs=0.03))


def test_missing_pixels_take_their_label_from_their_neighbours():
    image = np.where(np.random.default_rng(0).random(IMAGE.shape) < 0.5, np.nan, IMAGE)
    assert error(ss.sample(image, rng=0).labels, TRUTH) < 0.025


def test_seeds_are_obeyed_and_name_the_regions():
    seeds = np.zeros(IMAGE.shape, int)
    dark, bright = np.argwhere(TRUTH == 1), np.argwhere(TRUTH == 2)
    seeds[tuple(dark[::300].T)], seeds[tuple(bright[::300].T)], seeds[tuple(dark[1000])] = 700, 3, 3
    posterior = ss.sample(IMAGE, seeds=seeds, rng=0)
    assert posterior.ids == (3, 700)
    assert all((draw == seeds)[seeds > 0].all() for draw in posterior.draws)
    assert error(posterior.labels == 3, TRUTH == 2) < 0.01


def test_the_result_is_the_same_on_any_number_of_workers_even_with_more_workers_than_chains():
    image = noisy(patches((600, 600), size=20), 0.8)
    one, many = (ss.sample(image, chains=2, draws=5, rng=3, workers=workers) for workers in (1, 8))
    assert np.array_equal(list(one.draws), list(many.draws))
    assert one.diagnostics == many.diagnostics
    assert not np.array_equal(one.draws[0], ss.sample(image, chains=2, draws=5, rng=4).draws[0])


def test_a_bad_init_is_only_one_candidate():
    assert error(ss.sample(IMAGE, init=1 + ball(IMAGE.shape, 5), rng=0).labels, TRUTH) < 0.01


def test_an_interrupt_ends_the_run_and_its_threads():
    def interrupt(progress):
        if progress.done:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        ss.sample(IMAGE, draws=10**7, callback=interrupt)
    assert threading.active_count() == threads


def test_infinite_costs_forbid_labels_and_nan_is_missing():
    costs = np.zeros((2, 6, 6))
    costs[0, :3], costs[1, 5, 5] = np.inf, np.nan
    probability = ss.sample(ss.Energy.from_costs(costs, smoothness=0), draws=2500, rng=0).probability[1]
    assert (probability[:3] == 1).all()
    np.testing.assert_allclose(probability[3:], 0.5, atol=0.08)


@settings(max_examples=60)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=3), st.integers(2, 5), st.integers(0, 99), st.booleans())
def test_any_tiny_image_gets_probabilities(shape, regions, seed, coarse):
    image = np.random.default_rng(seed).integers(0, 2 if coarse else 1000, shape)
    if np.ptp(image):
        posterior = ss.sample(image, regions=regions, spacing=1, draws=4, rng=0)
        np.testing.assert_allclose(posterior.probability.sum(0), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.full((9, 9), 7), {}, "value 7"),
        (np.zeros((0, 4)), {}, r"\(0, 4\)"),
        (np.full((9, 9), np.nan), {}, "NaN"),
        (IMAGE[0], {}, "1 spatial"),
        (IMAGE + 0j, {}, "complex"),
        ("cells.tif", {}, "stochseg.read"),
        (np.dstack([IMAGE] * 3), {}, "channel_axis=-1"),
        (IMAGE, {"channel_axis": 2}, "channel_axis is 2"),
        (IMAGE, {"regions": 1}, "regions is 1"),
        (IMAGE, {"regions": 2.5}, "whole number"),
        (IMAGE, {"smoothness": np.nan}, "smoothness is nan"),
        (IMAGE, {"temperature": 0}, "temperature is 0"),
        (IMAGE, {"spacing": (1, 1, 1)}, "3 values"),
        (IMAGE, {"spacing": (1, -1)}, "positive"),
        (IMAGE, {"mask": TRUTH.T}, r"\(80, 64\)"),
        (IMAGE, {"mask": 0 * TRUTH}, "zero everywhere"),
        (IMAGE, {"seeds": TRUTH == 1}, "every region"),
        (IMAGE, {"seeds": TRUTH, "regions": 3}, "3 are needed"),
        (IMAGE, {"seeds": TRUTH / 2}, "0.5"),
        (IMAGE, {"init": TRUTH == 1}, "add 1"),
        (IMAGE, {"model": "gausian"}, "'gaussian'"),
        (IMAGE, {"method": "gibbs"}, "'auto'"),
        (IMAGE, {"features": np.ravel}, "one value for each pixel"),
        (IMAGE, {"edges": 2.0 * TRUTH}, "scale it"),
        (IMAGE, {"extra": lambda labels: np.nan}, "returned nan"),
        (IMAGE, {"topology": "fixed"}, "give init"),
        (IMAGE, {"rng": -1}, "rng is -1"),
    ],
)
def test_bad_input_is_refused_with_its_value_and_a_cure(image, options, words):
    with pytest.raises(ValueError, match=words):
        ss.sample(image, **options)


def test_misplaced_and_misspelt_options_are_refused(posterior):
    with pytest.raises(ValueError, match="beside an Energy"):
        ss.sample(ss.Energy(IMAGE), smoothness=1)
    with pytest.raises(TypeError, match="'smoothness'"):
        ss.sample(IMAGE, smoothnes=1)
    with pytest.raises(ValueError, match=r"\[1, 2\]"):
        posterior.measure("volume", 3)
    with pytest.raises(ValueError, match="'fraction'"):
        posterior.measure("mass", 1)


def test_help_shows_every_option():
    for name in list(inspect.signature(ss.sample).parameters):
        assert f"\n{name}" in ss.sample.__doc__
