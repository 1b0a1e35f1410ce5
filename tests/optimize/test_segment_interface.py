"""What `segment` promises of its options, its errors and its command."""

import threading

import numpy as np
import pytest
import tifffile
from optimize.scenes import METHODS, as_labels, ball, checker, noisy, wrong

import stochseg as ss
from stochseg.cli.app import app

TRUTH = as_labels(ball((40, 40), 12))
IMAGE = noisy(TRUTH, 0.5)


@pytest.mark.parametrize("method", ["descent", "anneal"])
def test_a_named_method_starts_at_init_and_returns_its_best(method):
    energy, start = ss.Energy(IMAGE), checker(TRUTH.shape)
    found = ss.segment(energy, method=method, init=start, patience=10, rng=0)
    assert found.history[0] == pytest.approx(energy(start))
    assert found.energy == found.history.min() == pytest.approx(energy(found.labels))


def test_descent_needs_no_init_and_no_luck():
    first, second = (ss.segment(IMAGE, method="descent", rng=seed) for seed in (0, 1))
    assert np.array_equal(first.history, second.history)
    assert wrong(first.labels, TRUTH) < 0.02


@pytest.mark.parametrize("method", ["auto", "anneal"])
def test_the_seed_decides_the_result_and_the_workers_do_not(method):
    energy = ss.Energy(noisy(as_labels(ball((520, 520), 150)), 1.5))  # large enough to be swept in several blocks
    alone, paired, other = (
        ss.segment(energy, method=method, patience=2, rng=seed, workers=workers)
        for seed, workers in ((0, 1), (0, 2), (1, 1))
    )
    assert np.array_equal(alone.labels, paired.labels)
    assert np.array_equal(alone.history, paired.history)
    assert not np.array_equal(alone.labels, other.labels)


@pytest.mark.parametrize(("method", "stage"), [("auto", "cooling"), ("descent", "descent"), ("anneal", "annealing")])
def test_an_interrupt_ends_an_endless_run(method, stage):
    def interrupt(progress):
        assert threading.current_thread() is threading.main_thread()
        if progress.stage == stage and 0 < progress.done < progress.planned:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        ss.segment(IMAGE, method=method, patience=10**9, callback=interrupt)
    assert threading.active_count() == threads


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra": lambda labels: np.nan}, "extra returned nan"),
        ({"extra": lambda labels: np.nan if (labels == 2).sum() > 200 else 0, "init": 1 + ball((40, 40), 5)}, "nan"),
        ({"extra": lambda labels: np.inf, "patience": 2}, "inf for all"),
        ({"init": np.ones((40, 41), int)}, r"init has shape \(40, 41\)"),
        ({"topology": "fixed"}, "give init"),
        ({"patience": 0}, "patience is 0"),
    ],
)
def test_bad_input_is_named(method, options, message):
    with pytest.raises(ValueError, match=message):
        ss.segment(IMAGE, method=method, rng=0, **options)


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match=r"'snake'.*'descent'"):
        ss.segment(IMAGE, method="snake")


def test_the_command_writes_labels_and_a_picture(tmp_path, capsys):
    tifffile.imwrite(tmp_path / "disc.tif", IMAGE.astype(np.float32))
    arguments = ["segment", str(tmp_path / "disc.tif"), "-o", str(tmp_path / "out"), "--method", "descent"]
    app(arguments, result_action="return_value")
    labels = tifffile.imread(tmp_path / "out" / "labels.tif")
    assert wrong(labels, TRUTH) < 0.02
    assert (tmp_path / "out" / "overview.png").read_bytes().startswith(b"\x89PNG")
    assert f" {(labels == 2).sum()}" in capsys.readouterr().out
