"""The worked examples run, and find what was put into their data."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / name))


def test_porosity(run):
    from scipy import ndimage

    found = run("porosity.py")
    assert found["porosity"].mean == pytest.approx(found["true_porosity"], rel=0.03)
    inside = found["post"].labels > 0
    pieces = ndimage.label(found["pores"] & inside)[0]
    first, last = pieces[inside.any((1, 2))][[0, -1]]
    spanning = sum((pieces == piece).sum() for piece in set(first.ravel()) & set(last.ravel()) - {0})
    low, high = found["connected"].interval(0.99)
    assert low - 0.02 < spanning / (pieces > 0).sum() < high + 0.02


def test_nuclei(run):
    found = run("nuclei.py")
    low, high = found["size"].ratio.interval()
    assert 1 < low < 1.25 < high
    assert found["glow"].probability_of_increase > 0.99
    assert Path("nuclei.png").stat().st_size > 5000


def test_lesion(run):
    found = run("lesion.py")
    (grown, remains), (gone, lingers) = found["outcomes"].values()
    truth = 4 * ((found["distance"] < 10).sum() - (found["distance"] < 9).sum())
    assert grown.difference.mean == pytest.approx(truth, rel=0.15)
    assert remains == 1
    assert gone.ratio.mean < 0.02
    assert lingers < 0.05
