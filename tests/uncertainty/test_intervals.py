"""Intervals against known truths."""

import numpy as np
import pytest
from pictures import ball, noisy, patches
from scipy import stats
from scipy.special import stdtrit

import stochseg as ss
from stochseg.uncertainty.simulation import STUDENT_END, TRIALS


def holds(values, truth):
    low, high = np.quantile(values, [0.05, 0.95])
    return low <= truth <= high


def test_intervals_cover_under_blur_and_correlated_noise_and_stay_narrow():
    covered, widths = [], []
    for seed in range(10):
        truth = patches((112, 112), size=9, seed=seed)
        volume = ss.sample(noisy(truth, 0.3, seed, blur=1.2, grain=1), draws=20, rng=seed).measure("volume", 2)
        covered.append(holds(volume.draws, (truth == 2).sum()))
        widths.append(np.ptp(volume.interval()) / 2 / volume.mean)
    assert sum(covered) >= 8
    assert np.mean(widths) < 0.04


def test_the_size_of_blurred_specks_is_corrected_for_any_function_of_the_labels():
    centres = np.argwhere(np.ones((8, 8))) * 16 + 8 + np.random.default_rng(0).uniform(-2, 2, (64, 2))
    specks = sum(ball((128, 128), 3.5, centre=centre) for centre in centres)
    posterior = ss.sample(noisy(specks, 0.25, blur=1.5), draws=20, rng=0)
    for estimate, truth in [
        (posterior.measure("volume", 2), specks.sum()),
        (posterior.measure(lambda inside: inside[:64].sum() ** 0.5, 2), specks[:64].sum() ** 0.5),
    ]:
        assert estimate.is_corrected
        assert holds(estimate.draws, truth)
        assert not holds(estimate.raw, truth)
        assert estimate.common > 0.3  # size trades against contrast in all such images alike


def test_a_measurement_that_cannot_be_corrected_says_so():
    image = noisy(patches((48, 48)), 0.5)
    volume = ss.sample(ss.Energy.from_costs([(image - 1) ** 2, (image - 2) ** 2]), rng=0).measure("volume", 2)
    assert np.array_equal(volume.draws, volume.raw)
    assert "not corrected" in repr(volume)


def test_the_correction_is_the_same_on_any_number_of_workers():
    image = noisy(patches((64, 64)), 0.3, blur=1)
    one, two = (ss.sample(image, draws=10, rng=0, workers=n).measure("volume", 2).draws for n in (1, 2))
    assert np.array_equal(one, two)


def outlined(seed, shape=(64, 64)):
    """A disc, and a person's outline of it, which lies 1.5 ± 0.5 pixels too far out."""
    radius, generosity = np.random.default_rng(seed).normal((16, 1.5), (2, 0.5))
    return noisy(ball(shape, radius), 0.2, seed), ball(shape, radius + generosity)


@pytest.fixture(scope="module")
def calibration():
    return ss.calibrate(*zip(*map(outlined, range(12)), strict=True), rng=0)


def test_calibration_learns_how_far_out_people_draw(calibration):
    radii, generosities = np.transpose([np.random.default_rng(seed).normal((16, 1.5), (2, 0.5)) for seed in range(12)])
    np.testing.assert_allclose(np.array(calibration.shifts)[:, 1] * radii, generosities, atol=0.25)


def test_calibrated_intervals_cover_peoples_areas(calibration, tmp_path):
    calibration.save(tmp_path / "people.json")
    assert ss.Calibration.load(tmp_path / "people.json") == calibration
    cases = [outlined(seed) for seed in range(100, 110)]
    areas = [ss.sample(image, calibration=tmp_path / "people.json", rng=0).measure("volume", 2) for image, _ in cases]
    assert sum(holds(area.draws, truth.sum()) for area, (_, truth) in zip(areas, cases, strict=True)) >= 8
    assert max(np.ptp(area.interval()) / area.mean for area in areas) < 0.5


def test_two_odd_outlines_among_twenty_hardly_widen_the_interval():
    shifts = 0.1 + 0.03 * stats.norm.ppf((np.arange(20) + 0.5) / 20)
    widths = []
    for seen in (shifts, [*shifts[:9], -0.9, 2.5, *shifts[11:]]):
        calibration = ss.Calibration(tuple((-shift, shift) for shift in seen), 0.02)
        widths.append(np.ptp(ss.sample(outlined(0)[0], calibration=calibration, rng=0).measure("volume", 2).interval()))
    assert widths[1] < 1.4 * widths[0]


def test_several_readers_may_come_as_a_list_a_stack_or_a_repeated_image():
    images = [noisy(ball((48, 48), 12), 0.2, seed) for seed in range(2)]
    readers = [ball((48, 48), radius) for radius in (11, 13)]
    repeated = ss.calibrate([images[0], images[0], images[1], images[1]], readers * 2, rng=0)
    assert ss.calibrate(images, [readers, np.array(readers)], rng=0) == repeated
    np.testing.assert_allclose(np.array(repeated.shifts)[:, 1] * 12, [-1, 1, -1, 1], atol=0.25)


def test_a_file_of_format_1_opens(tmp_path):
    text = '{"stochseg_calibration": 1, "shifts": [[-1, 1], [-0.5, 0.5], [0, 0]], "wobble": 0.25}'
    (tmp_path / "old.json").write_text(text)
    assert ss.Calibration.load(tmp_path / "old.json") == ss.Calibration(((-1, 1), (-0.5, 0.5), (0, 0)), 0.25)


def test_a_few_slices_of_one_volume_are_enough():
    shape, truth = (24, 40, 40), np.zeros((24, 40, 40), int)
    rod = np.broadcast_to(ball(shape[1:], 10), shape)
    truth[[4, 11, 19]] = 1 + ball(shape[1:], 11)
    shifts = ss.calibrate([noisy(rod, 0.2)], [truth], rng=0).shifts
    np.testing.assert_allclose(np.array(shifts)[:, 1] * 15, [1, 1, 1], atol=0.25)  # a ball as thick has radius 15


def test_bad_calibrations_are_refused(calibration, tmp_path):
    image, truth = outlined(0)
    (tmp_path / "notes.json").write_text("{}")
    for call, words in [
        (lambda: ss.calibrate([image], [truth]), "at least 3"),
        (lambda: ss.calibrate([image], [truth * np.arange(64)]), "truth > 0"),
        (lambda: ss.calibrate([image], []), "one length"),
        (lambda: ss.sample(image, regions=3, calibration=calibration), "for 2 regions"),
        (lambda: ss.sample(image, calibration=tmp_path / "notes.json"), "is no calibration"),
        (lambda: ss.segment(image, calibration=calibration), "use sample"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_students_quantile_is_that_for_the_number_of_trials():
    assert stdtrit(TRIALS - 1, 0.95) == pytest.approx(STUDENT_END, rel=1e-9)
