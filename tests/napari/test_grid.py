"""Where layers lie, judged by napari's own transforms. These need no display."""

import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("napari.layers")
from napari.layers import Image, Labels, Shapes

from stochseg.napari.grid import LayerGrid, LayerOverlay, rescale


@given(seed=st.integers(0, 10**6), ndim=st.sampled_from([2, 3]), rgb=st.booleans(), level=st.integers(0, 1))
def test_results_lie_on_the_image_under_any_transform(seed, ndim, rgb, level):
    rng, shape = np.random.default_rng(seed), (8, 12, 16)[-ndim:]
    affine = np.eye(ndim + 1)
    affine[:ndim] += rng.uniform(-0.2, 0.2, (ndim, ndim + 1))
    frame = {"scale": rng.uniform(0.3, 3, ndim), "translate": rng.uniform(-9, 9, ndim), "rotate": rng.uniform(0, 90)}
    frame |= {"shear": rng.uniform(-0.3, 0.3, ndim * (ndim - 1) // 2), "affine": affine}
    data = [np.zeros([length // factor for length in shape] + [4] * rgb, np.uint8) for factor in (1, 2)]
    image = Image(data, multiscale=True, rgb=rgb, **frame)
    grid = LayerGrid(image, (0.0,) * ndim, 0 if ndim == 3 else None, level)
    assert grid.pixels().shape == grid.shape + (3,) * rgb
    marks = rng.integers(0, 3, grid.shape)
    result = Labels(grid.expanded(marks), **grid.placement)
    for corner in (np.zeros(ndim), rng.integers(0, 2, ndim), np.ones(ndim)):
        edges = [layer.data_to_world(corner * size - 0.5) for layer, size in [(result, grid.shape), (image, shape)]]
        np.testing.assert_allclose(*edges, atol=1e-9)
    volume = frame["scale"].prod() * abs(np.linalg.det(affine)) * 2 ** (ndim * level)
    assert np.prod(grid.spacing) == pytest.approx(volume)
    np.testing.assert_array_equal(LayerOverlay(result, grid).read(), marks)

    rescale(image, grid.axes, sides := rng.uniform(0.1, 9, ndim), "nm", [result])
    grid = LayerGrid(image, (0.0,) * ndim, 0 if ndim == 3 else None, level)
    assert grid.spacing == pytest.approx(sides * 2**level) and grid.unit == "nm" and result.units == image.units
    np.testing.assert_array_equal(LayerOverlay(result, grid).read(), marks)


def test_the_spacing_is_the_scale_in_one_unit():
    image = Image(np.zeros((4, 5, 6)), scale=(0.002, -0.5, 0.25), units=("mm", "um", "um"))
    grid = LayerGrid(image, (0, 0, 0), 0)
    assert (grid.spacing, grid.unit) == ((2, 0.5, 0.25), "um")
    turned = LayerGrid(Image(np.zeros((5, 6)), scale=(2, 3), rotate=30, shear=[0.4]), (0, 0), None)
    assert (turned.spacing, turned.unit) == ((2, 3), None)


def test_a_lazy_series_is_read_only_at_the_point_on_view():
    read = []

    def frame(block_id):
        read.append(block_id[0])
        return np.full((1, 3, 5, 6), block_id[0])

    data = dask.array.map_blocks(frame, chunks=((1,) * 9, 3, 5, 6), meta=np.empty((0,) * 4, int))
    image = Image(data, scale=(10, 1, 1, 1), units=("s", "um", "um", "um"), contrast_limits=(0, 9))
    read.clear()
    pixels = LayerGrid(image, (70, 0, 0, 0), 1).pixels()
    assert pixels.shape == (3, 5, 6) and (pixels == 7).all() and read == [7]


@pytest.mark.parametrize("frame", [{"scale": (2, 0.5)}, {"scale": (-1, 1)}, {"rotate": 90}, {"rotate": 25}])
def test_scribbles_on_other_pixels_count_where_they_show(frame):
    image = Image(np.zeros((20, 30)), translate=(3, 4), **frame)
    low, high = image.extent.world
    marks = np.random.default_rng(0).integers(0, 9, np.rint((high - low) / 0.3).astype(int) + 1)
    scribbles = Labels(marks, scale=(0.3, 0.3), translate=low)
    read = LayerOverlay(scribbles, LayerGrid(image, (0, 0), None)).read()
    for pixel in [(1, 1), (7, 22), (18, 3)]:
        assert read[pixel] == marks[tuple(np.rint(scribbles.world_to_data(image.data_to_world(pixel))).astype(int))]


@pytest.mark.parametrize(
    "shape, frame", [((21, 30), {}), ((30, 20), {}), ((20, 30), {"scale": (2, 2)}), ((20, 30), {"translate": (0, 1)})]
)
def test_scribbles_that_lie_elsewhere_are_refused(shape, frame):
    with pytest.raises(ValueError, match="does not lie on"):
        LayerOverlay(Labels(np.zeros(shape, int), **frame), LayerGrid(Image(np.zeros((20, 30))), (0, 0), None))


def test_a_box_holds_the_pixels_inside_the_shapes():
    grid = LayerGrid(Image(np.zeros((9, 20, 30)), scale=(3, 2, 2), translate=(0, 10, 0)), (0, 0, 0), 0)
    flat = [[6, 13, -4], [6, 13, 21], [6, 30, 21], [6, 30, -4]]
    assert grid.box(Shapes([flat])) == ":,2:11,0:11"
    assert grid.box(Shapes([flat, np.add(flat, (9, 0, 0))])) == "2:6,2:11,0:11"
    assert grid.box(Shapes()) is None
