import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reported import HOSTILE, PASSING, halves, stated

from stochseg.core.geometry import Geometry
from stochseg.plots.colours import REGIONS, doubt_ramp
from stochseg.plots.histogram import Histogram
from stochseg.plots.modes import side_by_side
from stochseg.plots.overview import overview
from stochseg.plots.planes import middle_sections, plane_of
from stochseg.plots.sections import sections
from stochseg.uncertainty.estimate import Estimate


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9000), st.floats(0.01, 10)), min_size=2, max_size=3))
def test_a_section_is_bounded_and_its_scale_bar_is_true(axes):
    shape, spacing = zip(*axes, strict=True)
    for section in sections(shape, spacing):
        plane = section.of(np.broadcast_to(0, shape))
        assert plane.shape == section.shape and max(plane.shape) <= 1200
        height, width = (n * side for axis, (n, side) in enumerate(axes) if axis != section.axis)
        length, share = section.scale_bar()
        assert length / share == pytest.approx(width, rel=0.002) and 0.1 < share <= 0.9
        assert "stretched" in section.note or section.proportion == pytest.approx(height / width, rel=0.06)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1), (1, -1, -1)])
def test_a_head_looks_the_same_however_its_file_orders_the_axes(order, signs):
    head = np.random.default_rng(0).integers(1, 3, (5, 7, 9))  # indexed towards right, anterior and superior
    stored = head[:: signs[0], :: signs[1], :: signs[2]].transpose(order)
    affine = np.eye(4)
    affine[:3, :3] = np.diag(signs)[:, order] + 0.1  # a little oblique
    result = stated(stored, geometry=Geometry("nrrd", affine.tolist()))
    shown = {cut.note: (cut.shape, plane_of(result, cut).ranks) for cut in middle_sections(result)}
    expected = {"S up, A at left": head[2], "S up, R at left": head[:, 3], "A up, R at left": head[..., 4]}
    for note, plane in expected.items():
        assert shown[note][0] == plane.T.shape and np.array_equal(shown[note][1], plane.T[::-1, ::-1])


def test_a_nifti_file_without_an_orientation_is_given_no_left_and_right():
    result = stated(halves((4, 5, 6)), geometry=Geometry("nifti", np.eye(4).tolist()))
    assert [cut.note for cut in middle_sections(result)] == ["", "", ""]


@pytest.mark.parametrize("ids", [(3, 70000), (9, 4)])
def test_regions_are_coloured_by_rising_id(ids):
    result = stated(np.array([[0, *sorted(ids)]] * 2), ids=ids)
    assert plane_of(result, middle_sections(result)[0]).ranks.tolist() == [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    "vision",  # Viénot, Brettel and Mollon's projections of linear RGB
    [
        np.eye(3),
        [[0.112, 0.888, 0], [0.112, 0.888, 0], [0.004, -0.004, 1]],
        [[0.293, 0.707, 0]] * 2 + [[-0.022, 0.022, 1]],
    ],
    ids=["full", "protanopia", "deuteranopia"],
)
def test_colours_stay_apart_for_colour_blind_readers(vision):
    from skimage.color import rgb2lab

    def seen(colours):
        return rgb2lab(((colours / 255) ** 2.2 @ np.transpose(vision)).clip(0, 1) ** (1 / 2.2))

    regions = seen(np.array([list(bytes.fromhex(each[1:])) for each in REGIONS]))
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(regions, 2)) > 14
    assert (np.diff(seen(doubt_ramp(10))[:, 0]) > 0).all()


@pytest.mark.parametrize("draws", [np.zeros(9), np.full(1, 5.0), 1e9 + np.arange(40) * 1e-7, 1e-12 * np.arange(40.0)])
def test_a_histogram_holds_draws_that_hardly_differ(draws):
    histogram = Histogram.of(Estimate(draws, draws, "volume"))
    assert histogram.heights.max() == 1 and histogram.is_within.any()


def test_a_unit_is_no_formula_in_a_figure():
    result, draws = stated(halves(), diagnostics=PASSING, cautions=(HOSTILE,)), np.arange(9.0)
    result.measure = lambda quantity, region: Estimate(draws, draws, quantity, "$^$")
    figure = overview(result)
    figure.draw_without_rendering()  # which raises on bad mathematics
    assert any("$^$" in axes.get_xlabel() for axes in figure.get_axes())


def test_modes_are_turned_as_the_overview_is():
    labels = np.random.default_rng(0).integers(1, 3, (5, 7, 9))
    result = stated(labels, geometry=Geometry("nrrd", np.eye(4).tolist()))
    mode = SimpleNamespace(labels=labels, share=1.0)
    figure = side_by_side([mode], (1, 2), (1, 1, 1), lambda cut: cut.of(labels * 1.0), result.scene.geometry)
    for axes, cut in zip(figure.axes, middle_sections(result), strict=True):
        shown = np.asarray(axes.images[0].get_array())
        assert axes.get_xlabel() == cut.note != ""
        assert np.array_equal(shown > shown.min(), plane_of(result, cut).ranks == 2)
