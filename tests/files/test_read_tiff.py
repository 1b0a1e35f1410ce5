"""What programs and instruments note in a TIFF."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import stochseg as ss
from stochseg.files.formats import write_image
from stochseg.files.inputs import find_inputs
from stochseg.files.overlay import read_onto
from stochseg.files.read import images_of

STACK = np.random.default_rng(0).integers(0, 256, (5, 12, 17), np.uint8)
GRAY = STACK[0]
PALETTE = {"photometric": "palette", "colormap": np.random.default_rng(1).integers(0, 2**16, (3, 256), np.uint16)}
either_way = pytest.mark.parametrize("lazy", [False, True])


def written(folder, data, name="a.tif", **options):
    tifffile.imwrite(folder / name, data, **options)
    return folder / name


@either_way
@pytest.mark.parametrize("shown", [PALETTE, {"photometric": "miniswhite"}], ids=["palette", "inverted"])
@pytest.mark.parametrize("kind", ["ome", "imagej", "labels"])
def test_a_way_to_show_values_does_not_replace_them(tmp_path, shown, kind, lazy):
    options = {"description": "ImageJ=1.54", "metadata": None} if kind == "imagej" else {"ome": kind == "ome"}
    assert np.array_equal(
        ss.read(written(tmp_path, GRAY, **shown, **options), labels=kind == "labels", lazy=lazy), GRAY
    )


def test_a_boolean_array_comes_back_as_it_was(tmp_path):
    assert np.array_equal(ss.read(written(tmp_path, GRAY > 99)), GRAY > 99)


@either_way
@pytest.mark.parametrize(("terms", "dtype"), [((-32768, 1), "int16"), ((3, -0.5), "float32"), ((1, 2, 3), "float32")])
def test_imagejs_calibration_is_applied(tmp_path, terms, dtype, lazy):
    stored = GRAY.astype(np.uint16) * 257
    notes = {"cf": len(terms) - 2} | {f"c{power}": term for power, term in enumerate(terms)}
    image = ss.read(written(tmp_path, stored, imagej=True, metadata=notes), lazy=lazy)
    assert np.allclose(image, sum(term * stored.astype(float) ** power for power, term in enumerate(terms)))
    assert image.data.dtype == dtype


@either_way
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_tag_is_obeyed_as_in_a_photograph(tmp_path, orientation, lazy):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(GRAY).save(tmp_path / "a.png", exif=exif)
    tags = [(274, "H", 1, orientation, True)]
    image = ss.read(written(tmp_path, GRAY, resolution=(4, 2), resolutionunit="micrometer", extratags=tags), lazy=lazy)
    assert np.array_equal(image, ss.read(tmp_path / "a.png"))
    assert image.spacing == ((0.5, 0.25) if orientation < 5 else (0.25, 0.5))


def text_tag(code, text):
    return {"extratags": [(code, "s", 0, text.replace("|", "\r\n"), True)], "metadata": None}


FEI = text_tag(34682, "[User]|A=1|[Scan]|PixelWidth=2e-8|PixelHeight=2e-8|[Image]|ResolutionX=17|ResolutionY=9|")


@pytest.mark.parametrize(
    ("options", "side", "unit", "rows"),
    [
        (FEI, 20, "nm", 9),
        (text_tag(50431, "ImageStripSize=2|PixelSizeX=3e-8|PixelSizeY=3e-8|"), 30, "nm", 10),
        (text_tag(34118, "0|AP_IMAGE_PIXEL_SIZE|Image Pixel Size = 4.5 nm|"), 4.5, "nm", 12),
        ({"description": "Aperio Image Library\r\n|MPP = 0.25", "metadata": None, "tile": (16, 16)}, 0.25, "um", 12),
        ({"imagej": True, "resolution": (2e4, 2e4), "resolutionunit": 3, "metadata": {"unit": "um"}}, 0.5, "um", 12),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u00C5"}}, 0.5, "A", 12),
        ({"resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.5, "um", 12),
        ({"resolution": (50800, 50800), "resolutionunit": "inch"}, 1 / 50800, "inch", 12),
    ],
)
def test_the_pixel_size_wherever_it_is_kept_and_no_data_bar(tmp_path, options, side, unit, rows):
    image = ss.read(written(tmp_path, GRAY, **options))
    assert np.array_equal(image, GRAY[:rows])
    assert (image.spacing, image.unit) == (pytest.approx((side, side)), unit)


def test_a_mask_that_was_drawn_with_the_data_bar_fits(tmp_path):
    image = ss.read(written(tmp_path, GRAY, **FEI))
    assert np.array_equal(read_onto(written(tmp_path, GRAY % 2, "mask.tif"), image, "mask"), GRAY[:9] % 2)


def test_a_gap_between_slices_is_not_made_up_in_silence(tmp_path):
    path = written(tmp_path, STACK, ome=True, metadata={"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2})
    with pytest.warns(UserWarning, match="cubes of 2 um"):
        ss.read(path)


@pytest.mark.parametrize(("side", "unit", "metres"), [(1e-10, "m", 1e-10), (5e7, "nm", 0.05)])
def test_extreme_sizes_are_written_in_another_unit(tmp_path, side, unit, metres):
    image = ss.read(write_image(tmp_path / "a", STACK, (3 * side, side, side), unit, None))
    assert np.multiply(image.spacing, {"A": 1e-10, "cm": 1e-2}[image.unit]) / metres == pytest.approx((3, 1, 1))


@either_way
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "ome": True}])
def test_positions_are_images_and_wavelengths_channels(tmp_path, options, lazy):
    data = np.stack([STACK, ~STACK])[:, None]
    path = written(tmp_path, data, photometric="minisblack", metadata={"axes": "RTEYX"}, **options)
    with pytest.raises(ValueError, match="2 images: position1, position2"):
        ss.read(path)
    assert np.array_equal(ss.read(path / "position2", lazy=lazy), np.moveaxis(~STACK, 0, -1))


def test_each_image_of_an_ome_tiff_has_its_own_name_and_size(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif", ome=True) as file:
        for name, data, side in (("overview", STACK[0, :4, :5], 8), ("left", GRAY, 2), ("left", ~GRAY, 3)):
            file.write(data, metadata={"Name": name, "PhysicalSizeX": side, "PhysicalSizeY": side})
    assert [(each.name, ss.read(each).spacing[0]) for each in images_of(path)] == [("left", 2), ("left_2", 3)]


def write_set(folder, master, named=lambda name: name):
    """A file for each slice, of which `master` or a companion file alone describes the stack."""
    names = [f"z{z}.ome.tif" for z in range(len(STACK))]

    def ome(name, body):
        return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:{name}">{body}</OME>'

    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{named(name)}">urn:{name}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    sizes = 'SizeX="17" SizeY="12" SizeZ="5" SizeC="1" SizeT="1" PhysicalSizeX="1" PhysicalSizeZ="3"'
    whole = ome(master, f'<Image><Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels></Image>')
    (folder / master).write_text(whole)
    for name, plane in zip(names, STACK, strict=True):
        text = whole if name == master else ome(name, f'<BinaryOnly MetadataFile="{master}"/>')
        written(folder, plane, name, description=text, metadata=None)


@either_way
@pytest.mark.parametrize("master", ["z0.ome.tif", "z3.ome.tif", "z.companion.ome"])
def test_any_file_of_an_ome_set_stands_for_it_and_it_counts_once(tmp_path, master, lazy):
    write_set(tmp_path, master)
    for path in (tmp_path, tmp_path / master, tmp_path / "z2.ome.tif"):
        image = ss.read(path, lazy=lazy)
        assert np.array_equal(image, STACK)
        assert image.spacing == (3, 1, 1)
    assert len(find_inputs([tmp_path], False, [])[0]) == 1
    (tmp_path / "z4.ome.tif").unlink()
    with pytest.raises(ValueError, match="plane 5 of 5 is missing"):
        ss.read(tmp_path / "z1.ome.tif")


def test_an_ome_set_cannot_lead_out_of_its_folder(tmp_path):
    write_set(tmp_path, "z0.ome.tif")
    (inner := tmp_path / "inner").mkdir()
    write_set(inner, "z0.ome.tif", lambda name: f"../{name}")
    with pytest.raises(ValueError, match="outside its own folder"):
        ss.read(inner / "z0.ome.tif")


@either_way
def test_empty_tiles_may_be_left_out(tmp_path, lazy):
    tile = np.resize(STACK, (16, 16))
    path = written(tmp_path, iter([tile, None]), shape=(16, 32), dtype=np.uint8, tile=(16, 16))
    assert np.array_equal(ss.read(path, lazy=lazy), np.hstack([tile, 0 * tile]))


@either_way
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_what_is_transparent_is_missing_and_in_labels_unmarked(tmp_path, name, lazy):
    is_clear = GRAY < 80
    Image.fromarray(np.dstack([STACK[1]] * 3 + [~is_clear * np.uint8(255)])).save(tmp_path / name)
    data = ss.read(tmp_path / name, lazy=lazy).data
    assert np.array_equal(np.ma.getmaskarray(data.compute() if hasattr(data, "compute") else data)[..., 0], is_clear)
    assert np.array_equal(ss.read(tmp_path / name, labels=True, lazy=lazy), STACK[1] * ~is_clear)


def test_four_channels_from_a_script_are_all_kept(tmp_path):
    data = np.moveaxis(STACK[:4], 0, -1).astype(np.uint16)
    assert np.array_equal(ss.read(written(tmp_path, data, photometric="rgb")), data)
