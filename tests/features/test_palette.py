import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stochseg.features.palette import encode
from stochseg.features.standardise import standardised


def palette_of(pixels):
    return encode(standardised(pixels, np.ones(pixels.shape[:-1], bool)))


@given(st.integers(0, 1000))
def test_every_8_bit_value_keeps_a_code_of_its_own(seed):
    image = np.random.default_rng(seed).integers(0, 256, (30, 30, 1), np.uint8)
    assert np.array_equal(palette_of(image)[1], np.unique(image[..., 0], return_inverse=True)[1])


@given(st.integers(0, 1000), st.sampled_from([1, 3, 6]))
def test_codes_keep_the_moments_of_the_whole_image(seed, channels):
    rng = np.random.default_rng(seed)
    palette, codes = palette_of(rng.gamma(2, size=(60, 60, channels)) @ (np.eye(channels) + 0.3))
    assert np.array_equal(palette.sizes, np.bincount(codes.ravel())[: len(palette)])
    moments = (palette.sizes @ palette.moments).reshape(channels + 1, -1) / palette.sizes.sum()
    np.testing.assert_allclose(moments, np.eye(channels + 1), atol=1e-3)


def test_far_padding_leaves_the_codes_fine_where_the_data_are():
    image = np.random.default_rng(0).normal(0, 10, (100, 100, 1))
    image[:30] = -30_000
    assert len(np.unique(palette_of(image)[1][30:])) > 100


def test_a_hot_pixel_is_missing_data_but_a_bright_spot_is_not():
    image = np.random.default_rng(0).normal(size=(200, 200, 1))
    image[5, 5], image[9, 9:11], image[50:53, 50:53] = 1e6, -1e4, 500
    palette, codes = palette_of(image)
    assert np.argwhere(codes == len(palette)).tolist() == [[5, 5], [9, 9], [9, 10]]


def test_hundreds_of_channels_are_cut_to_the_few_directions_in_which_neighbours_agree():
    rng, inside = np.random.default_rng(0), np.indices((64, 64))[1] < 24
    values = inside[..., None] * rng.random(200) + rng.normal(0, 1, (64, 64, 200))
    palette, codes = encode(values.astype(np.float32))
    assert palette.moments.nbytes < 20e6
    assert np.array_equal(palette.brightness[codes] > 50, inside)
