import json

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import stochseg as ss
from stochseg.files.formats import write_image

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


@pytest.mark.parametrize(("dots", "unit"), [(300, "inch"), (28.35, "centimeter")])
def test_a_prints_or_a_screens_resolution_is_no_pixel_size(tmp_path, dots, unit):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, resolution=(dots, dots), resolutionunit=unit)
    assert ss.read(tmp_path / "a.tif").spacing is None


def test_the_largest_image_of_a_tiff_is_read(tmp_path):
    for data in (GRAY[:4, :5], GRAY):
        tifffile.imwrite(tmp_path / "a.tif", data, append=True)
    with pytest.warns(UserWarning, match="smaller images"):
        assert np.array_equal(ss.read(tmp_path / "a.tif").data, GRAY)


def test_a_mask_that_jpeg_smeared_is_refused(tmp_path):
    Image.fromarray(GRAY > 127).save(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="smeared"):
        ss.read(tmp_path / "a.jpg", labels=True)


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
    write_image(tmp_path / "a", data, spacing, unit, None)
    image = ss.read(tmp_path / "a.tif")
    assert np.array_equal(image.data, data)
    assert (image.spacing, image.unit) == (spacing, unit)


def test_a_scan_over_pillows_limit_is_read_without_a_word(tmp_path, monkeypatch, recwarn):
    Image.fromarray(GRAY).save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert np.array_equal(ss.read(tmp_path / "a.png").data, GRAY)
    assert not recwarn


def test_a_gray_palette_gives_one_channel(tmp_path):
    picture = Image.fromarray(GRAY)
    picture.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    picture.save(tmp_path / "a.bmp")
    assert np.array_equal(ss.read(tmp_path / "a.bmp").data, 255 - GRAY)


def test_ome_alpha_is_dropped(tmp_path):
    tifffile.imwrite(tmp_path / "a.OME.TIF", np.dstack([COLOUR, GRAY]), photometric="rgb", ome=True)
    assert np.array_equal(ss.read(tmp_path / "a.OME.TIF").data, COLOUR)


def test_a_fourth_plane_is_not_taken_for_alpha(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:4], photometric="rgb", planarconfig="separate")
    assert np.array_equal(ss.read(tmp_path / "a.tif").data, np.moveaxis(STACK[:4], 0, -1))


def test_frames_keep_channels_and_spacing(tmp_path):
    data = np.stack([STACK, STACK // 2], axis=1)
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 2), metadata={"axes": "TCYX", "unit": "nm"})
    frames = ss.read(tmp_path / "a.tif").frames()
    assert np.array_equal([frame.data for frame in frames], np.moveaxis(data, 1, -1))
    assert {(f.spacing, f.channel_axis, f.time_axis, f.spatial_shape) for f in frames} == {
        ((0.5, 0.25), -1, None, (12, 17))
    }
    assert frames[0].frames() == [frames[0]]


def test_an_ilastik_export_has_its_axes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["exported_data"] = np.stack([STACK, STACK // 2])[None]
        file["exported_data"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "tczyx"]})
    image = ss.read(tmp_path / "a.h5")
    assert np.array_equal(image.data, np.stack([STACK, STACK // 2], -1))
    assert (image.channel_axis, image.time_axis) == (-1, None)
