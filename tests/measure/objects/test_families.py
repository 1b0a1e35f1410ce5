"""Cells around their nuclei, and foci within their cells."""

import numpy as np
import pytest
from pictures import ball, noisy

import stochseg as ss

SHAPE = (48, 100)
Y, X = np.indices(SHAPE)
# Three cells in a row, the last two equally bright, and a piece of debris.
CELLS = (abs(Y - 20) < 14) * np.digitize(X, [6, 40, 62, 84]) % 4
DEBRIS = ball(SHAPE, 4, (1, 1), (42, 92))


def discs(radius, *centres):
    return np.max([number * ball(SHAPE, radius, (1, 1), at) for number, at in enumerate(centres, 1)], axis=0)


NUCLEI = discs(4, (20, 16), (20, 50.5), (20, 72.5))
FOCI = discs(2.5, (12, 12), (12, 30), (28, 22), (28, 76), (42, 50))


@pytest.fixture(scope="module")
def runs():
    image = noisy(np.dstack([NUCLEI > 0, np.array([0, 1.3, 1, 1])[CELLS] + DEBRIS, 2.0 * (FOCI > 0)]), 0.05)
    return [ss.sample(image, channel_axis=-1, channels=[channel], draws=20, rng=0) for channel in range(3)]


def test_borders_follow_edges_and_are_in_doubt_without(runs):
    cells = runs[1].objects(2, around=runs[0].objects(2))
    assert np.mean(cells.labels != CELLS) < 0.012 and not cells.labels[DEBRIS].any()
    areas, widths = np.bincount(CELLS.ravel())[1:], cells["volume_high"] - cells["volume_low"]
    assert (cells["volume_low"] <= areas).all() and (areas <= cells["volume_high"]).all()
    assert widths[2] > 1.5 * widths[0]
    np.testing.assert_allclose(cells["perimeter"], [122, 98, 98], rtol=0.1)


def test_cells_keep_their_markers_numbers_and_a_stray_marker_an_empty_row(runs):
    markers = np.array([0, 70_000, 5, 300])[NUCLEI] + 8 * ball(SHAPE, 2, (1, 1), (44, 10))
    cells = runs[1].objects(2, around=markers)
    assert cells["object"].tolist() == [5, 8, 300, 70_000] and cells.labels[20, 30] == 70_000
    assert cells["probability"][1] == 0 and np.isnan(cells["volume"][1]) and np.isnan(cells["centroid_0"][1])
    assert runs[1].objects(2, around=markers, min_size=700, max_size=1000)["object"].tolist() == [8, 70_000]
    assert [len(runs[1].objects(2, around=(NUCLEI > 0) * value)) for value in (True, 1, 255)] == [3, 3, 3]


def test_a_cell_holds_its_dark_nucleus():
    cell = ball((48, 48), 18)
    cells = ss.sample(noisy(cell & ~ball((48, 48), 8), 0.1), draws=10, rng=0).objects(2, around=ball((48, 48), 5))
    assert np.array_equal(cells.labels, cell)
    np.testing.assert_allclose([cells["volume"][0], cells["perimeter"][0]], [cell.sum(), 36 * np.pi], rtol=0.02)


def test_foci_are_counted_and_summed_in_their_cells(runs):
    foci = runs[2].objects(2, within=runs[1].objects(2, around=NUCLEI))
    assert foci["parent"].tolist() == [1, 1, 1, 3, 0] and foci.parents.tolist() == [1, 2, 3]
    np.testing.assert_allclose(foci.per_parent("count").mean, [3, 0, 1])
    sizes = np.bincount(CELLS[FOCI > 0])[1:]
    np.testing.assert_allclose(foci.per_parent("area").mean, sizes, rtol=0.03)
    np.testing.assert_allclose(foci.per_parent("intensity", channel=2).mean, [2, np.nan, 2], rtol=0.03)
    np.testing.assert_allclose(foci.per_parent("total_intensity", channel=2).mean, 2 * sizes, rtol=0.03)


def test_a_focus_on_a_border_goes_to_either_side(runs):
    counts = runs[2].objects(2, within=1 + (Y + X / 100 > 42.5)).per_parent("count")
    assert (counts.raw.sum(1) == 5).all() and 0.25 < counts.raw[:, 1].mean() < 0.75


def test_no_markers_or_parents_give_empty_tables(runs):
    nothing = np.zeros(SHAPE, int)
    cells = runs[1].objects(2, around=nothing)
    assert len(cells.to_pandas()) == cells.labels.max() == cells.count().mean == 0
    foci = runs[2].objects(2, within=cells)
    assert not foci["parent"].any() and foci.per_parent("count").mean.shape == (0,)
    assert runs[2].objects(2, within=CELLS, min_size=1e4).per_parent("count").mean.tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", ["around", "within"])
def test_bad_markers_and_parents_are_explained(runs, name):
    for given, message in [
        (CELLS.T, r"shape \(100, 48\), but the image has \(48, 100\)"),
        (CELLS / 2, "holds 0.5"),
        (-CELLS, "holds -3"),
        (runs[0], r"is a Posterior; give its objects\(region\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            runs[1].objects(2, **{name: given})
    with pytest.raises(ValueError, match="no parents"):
        runs[2].objects(2).per_parent("count")
