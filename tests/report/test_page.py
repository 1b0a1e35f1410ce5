import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from reported import FAILING, HOSTILE, PASSING, Lazy, halves, layers_of, page_of, row, stated, words

from stochseg.plots.colours import DOUBT, REGIONS
from stochseg.report import overview_png


def overview_of(result):
    return np.array(Image.open(io.BytesIO(overview_png(result))))


def test_the_layers_show_the_labels_the_mask_and_the_doubt():
    labels = halves((20, 30))
    labels[:5] = 0
    probability = np.float32([labels == 1, labels == 2])
    probability[:, 10, 3] = 0.5
    page = page_of(stated(labels, probability=probability, diagnostics=PASSING))
    (regions,), (doubt,) = layers_of(page, "regions"), layers_of(page, "doubt")
    middles = regions[20::40, 20::40]
    assert np.array_equal((middles[..., :3] == ImageColor.getrgb(REGIONS[0])).all(-1), labels == 2)
    assert np.array_equal(middles[..., 3] == 0, labels == 1)
    assert np.argwhere((doubt[..., :3] == ImageColor.getrgb(DOUBT[-1])).all(-1)).tolist() == [[10, 3]]
    assert "Outside the mask" in words(page) and "Outside the mask" not in words(page_of(stated(halves())))


@pytest.mark.parametrize(("channels", "is_red"), [(None, True), ([0], False)])
def test_colour_is_shown_if_it_was_segmented(channels, is_red):
    pixels = halves()[..., None] * np.uint8([100, 0, 0])
    result = stated(halves(), gray=pixels[..., 0], pixels=pixels, appearance={"channels": channels})
    assert layers_of(page_of(result), "image")[0][0, -1].tolist() == ([255, 0, 0, 255] if is_red else [255] * 4)


@pytest.mark.parametrize(
    ("measured", "shown"),
    [
        (row("volume", 1147097.3, 1100549.1, 1201857.9), "Area px² 1150000 1100000 to 1200000"),
        (row("volume", 12.3456, 12.2011, 12.4999, unit="um^2"), "Area µm² 12.35 12.20 to 12.50"),
        (row("fraction", 0.047113, 0.0401, 0.0555, unit=""), "Fraction % 4.7 4.0 to 5.5"),
        (row("count", 1210.25, 1101, 1343, unit="objects"), "Objects 1210 1101 to 1343"),
        (row("object_volume", "5.55", "4", "7", corrected="False"), "Mean object area px² 5.5 † 4.0 to 7.0"),
    ],
)
def test_numbers_have_the_digits_that_their_interval_supports(measured, shown):
    text = words(page_of(stated(halves(), diagnostics=PASSING), [measured]), "measurements")
    assert shown in text.replace(" All draws", "")
    assert ("Not corrected for bias" in text) == ("†" in shown)


def test_a_run_that_has_not_converged_says_so_first_and_everywhere():
    good, bad = (stated(halves(), diagnostics=each, cautions=("Two look alike.",)) for each in (PASSING, FAILING))
    page = page_of(bad, [row()])
    assert "<title>NOT CONVERGED" in page and page.index('role="alert"') < page.index("<img")
    assert "Not converged" in words(page, "measurements") and "did NOT converge" in words(page, "methods")
    assert "the size of region 2 (R-hat 1.75" in words(page) and "Two look alike." in words(page)
    assert "not converge" not in words(page_of(good, [row()])).lower()
    assert overview_of(bad)[0, 0].tolist() == [179, 38, 30] and overview_of(good)[0, 0].tolist() == [255] * 3


def test_a_segmentation_claims_no_intervals():
    page = page_of(stated(halves()), [row(low=None, high=None, converged=None, corrected=None)])
    assert "Area px² 10" in words(page) and "90%" not in words(page) and not layers_of(page, "doubt")


def test_every_one_of_255_regions_has_a_row():
    ids = range(1, 256)
    result = stated(np.arange(256, dtype=np.uint8).reshape(16, 16), ids=ids, diagnostics=PASSING)
    page = page_of(result, [row(region=each, mean=each, low=each - 1, high=each + 1) for each in ids])
    assert re.findall(r"Region (\d+) \1\.0", words(page, "measurements")) == list(map(str, ids))
    assert len(overview_of(result)) < 1000
    is_white = (layers_of(page, "regions")[0] == 255).all(-1)  # as only ids are
    assert is_white.reshape(16, 75, 16, 75).any((1, 3)).ravel().tolist() == [False] + [True] * 255


@pytest.mark.parametrize("shape", [(1, 2), (2, 5000), (5000, 2), (1, 9, 9), (2, 2, 3000), (3000, 40, 2)])
@pytest.mark.parametrize("diagnostics", [None, FAILING])
def test_any_shape_gives_pictures(shape, diagnostics):
    result = stated(halves(shape), diagnostics=diagnostics, unit=HOSTILE + "\n\udce9")
    assert (overview_of(result) == ImageColor.getrgb(REGIONS[0])).all(-1).any()
    assert all(min(layer.shape[:2]) >= 50 for layer in layers_of(page_of(result), "regions"))


@pytest.mark.parametrize("shape", [(4096, 4096), (500, 500, 500)])
def test_a_large_result_is_hardly_read_and_gives_a_bounded_page(shape):
    def noise(*index):
        return (sum(each**2 * prime for each, prime in zip(index, (7919, 6133, 3571), strict=False)) ** 2 % 251).astype(
            "u1"
        )

    labels, gray = Lazy(shape, lambda *index: 1 + noise(*index) % 2), Lazy(shape, lambda *index: 1 + noise(*index))
    probability = Lazy((2, *shape), lambda region, *index: abs(region - noise(*index) / 251).astype("f4"))
    page = page_of(stated(labels, gray=gray, probability=probability, diagnostics=PASSING))
    assert len(page) < 25e6 and max(labels.read, gray.read, probability.read / 2) < np.prod(shape) / 12


def test_a_volume_opens_on_a_slice_with_its_small_object():
    labels = np.ones((9, 9, 9), np.uint8)
    labels[1, 7, 4] = 2
    assert re.findall(r"<output>(\d+)", page_of(stated(labels))) == ["1", "7", "4"]


def test_settings_are_short_and_keep_the_users_folders_private():
    settings = {"mask": Path("/home/me/mask.tif"), "seeds": halves(), "box": np.s_[2:9, :5], "extra": len, "init": None}
    text = words(page_of(stated(halves()), name="caf\udce9.tif", **settings), "settings")
    assert "mask mask.tif seeds an array of 20 × 30 box 2:9, :5 extra len Options" in text


def test_matplotlib_is_not_imported():
    code = (
        "import sys, reported as r; from stochseg.report import overview_png; x = r.stated(r.halves(), "
        "diagnostics=r.PASSING); overview_png(x); r.page_of(x); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_without_rows_the_sizes_are_listed():
    page = page_of(stated(halves((4, 5, 6)), unit="mm", diagnostics=PASSING), None)
    assert words(page, "measurements").count("Volume mm³ 10.0 † 9.1 to 10.9") == 2
