import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import stochseg as ss
from stochseg.files.formats.tiff import write_tiff

RNG = np.random.default_rng(0)
GRAY = RNG.integers(0, 256, (12, 17), np.uint8)
COLOUR = RNG.integers(0, 2**16, (12, 17, 3), np.uint16)
STACK = RNG.integers(0, 2**16, (5, 12, 17), np.uint16)


@pytest.mark.parametrize("data", [GRAY, STACK[0], COLOUR, (COLOUR >> 8).astype(np.uint8)], ids=["8", "16", "48", "24"])
@pytest.mark.parametrize("alpha", [False, True])
def test_png_keeps_its_depth_and_drops_transparency(tmp_path, data, alpha):
    (tmp_path / "a.PNG").write_bytes(imagecodecs.png_encode(np.dstack([data, GRAY]) if alpha else data))
    image = ss.read(tmp_path / "a.PNG")
    assert np.array_equal(image.data, data)
    assert image.channel_axis == (-1 if data.ndim == 3 else None)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_palette_gives_colours_for_an_image_and_indices_for_labels(tmp_path, suffix):
    picture = Image.fromarray(GRAY % 3)
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
    picture.save(tmp_path / f"a.{suffix}")
    assert np.array_equal(ss.read(tmp_path / f"a.{suffix}", labels=True).data, GRAY % 3)
    assert np.array_equal(ss.read(tmp_path / f"a.{suffix}").data[..., 2] > 0, GRAY % 3 == 2)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GRAY).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(ss.read(tmp_path / "a.png").data, np.rot90(GRAY, -1))


def test_imagej_axes_and_voxel_size(tmp_path):
    data = np.stack([STACK, STACK // 2], axis=1)
    notes = {"axes": "ZCYX", "spacing": 2.0, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 2), metadata=notes)
    image = ss.read(tmp_path / "a.tif")
    assert np.array_equal(image.data, np.moveaxis(data, 1, -1))
    assert (image.spacing, image.unit, image.channel_axis) == ((2, 0.5, 0.25), "um", -1)


def test_ome_sizes_are_brought_to_one_unit(tmp_path):
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata={"axes": "ZYX", **sizes})
    assert ss.read(tmp_path / "a.ome.tif").spacing == pytest.approx((0.5, 0.2, 0.2))


def test_dots_per_inch_are_no_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, resolution=(300, 300), resolutionunit="inch")
    assert ss.read(tmp_path / "a.tif").spacing is None


def test_a_stack_written_slice_by_slice_is_one_volume(tmp_path):
    for plane in STACK:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True, compression="lzw")
    assert np.array_equal(ss.read(tmp_path / "a.tif").data, STACK)


def test_time_points_are_not_taken_for_slices(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(ValueError, match="5 time points"):
        ss.sample(ss.read(tmp_path / "a.tif"))


def test_white_is_zero_reads_as_it_looks(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, photometric="miniswhite")
    assert np.array_equal(ss.read(tmp_path / "a.tif").data, 255 - GRAY)


@pytest.mark.parametrize("unit", ["um", None])
@pytest.mark.parametrize(("data", "spacing"), [(GRAY, (0.5, 0.25)), (STACK, (3.0, 0.5, 0.25))])
def test_what_is_written_is_read_back(tmp_path, data, spacing, unit):
    write_tiff(tmp_path / "a.tif", data, spacing, unit)
    image = ss.read(tmp_path / "a.tif")
    assert np.array_equal(image.data, data)
    assert (image.spacing, image.unit) == (spacing, unit)


@pytest.mark.parametrize("name", ["plain.tif", "imagej.tif", "pages.tif", "a.png"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_is_cut_short_is_named(tmp_path, name, share):
    path, stack = tmp_path / name, np.tile(STACK, (2, 4, 4))
    if name == "a.png":
        Image.fromarray(stack[0]).save(path)
    elif name == "pages.tif":
        Image.fromarray(stack[0]).save(path, save_all=True, append_images=list(map(Image.fromarray, stack[1:])))
    else:
        tifffile.imwrite(path, stack, imagej=name == "imagej.tif")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        ss.read(path)
