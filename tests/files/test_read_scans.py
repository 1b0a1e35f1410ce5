import bz2

import nibabel
import numpy as np
import pytest
import SimpleITK
from scans import TURN, VOLUME, element, oblique, write_dicom, write_itk, write_nifti, write_series

import stochseg as ss
from stochseg.core.geometry import to_world
from stochseg.files.read import is_image


def position(image, *index):
    return (to_world(image.geometry, image.spacing) @ (*index, 1))[:3]


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd", "dicom"])
@pytest.mark.parametrize("packed", [False, True])
def test_every_format_puts_a_voxel_at_the_same_place(tmp_path, suffix, packed):
    if suffix == "dicom":
        path = write_series(tmp_path / "é 图")
    else:
        path = write_itk(tmp_path / f"a.{suffix}", packed=packed).rename(tmp_path / f"é 图.{suffix.upper()}")
    image, order = ss.read(path), 1 if "nii" in suffix else -1
    assert np.array_equal(image.data, VOLUME.T if order > 0 else VOLUME)
    assert (image.data.dtype, image.unit) == (np.int16, "mm")
    assert image.spacing == pytest.approx((0.5, 0.7, 2)[::order])
    assert position(image, *(16, 7, 3)[::order]) == pytest.approx(oblique().TransformIndexToPhysicalPoint((16, 7, 3)))


@pytest.mark.parametrize(
    ("shape", "wanted", "time", "channels"),
    [
        ((4, 5, 6, 1, 1), (4, 5, 6), None, None),
        ((4, 5, 1), (4, 5), None, None),
        ((4, 5, 6, 2), (2, 4, 5, 6), 0, None),
        ((4, 5, 6, 1, 3), (4, 5, 6, 3), None, -1),
        ((4, 5, 1, 2, 3), (2, 4, 5, 3), 0, -1),
    ],
)
def test_niftis_fourth_axis_is_time_and_its_fifth_channels(tmp_path, shape, wanted, time, channels):
    data = np.random.default_rng(0).random(shape, np.float32)
    image = ss.read(write_nifti(tmp_path / "a.nii", data))
    assert (image.data.shape, image.time_axis, image.channel_axis) == (wanted, time, channels)
    assert np.array_equal(image.frames()[-1].data, (data[:, :, :, -1] if time == 0 else data).squeeze())
    assert image.spacing == (0.5, 0.7, 2)[: len(image.spatial_shape)]


@pytest.mark.parametrize("lazy", [False, True])
def test_nifti_slope_unit_and_colour(tmp_path, lazy):
    scan = nibabel.Nifti2Image(VOLUME / 7 - 90, np.eye(4), dtype=np.int16)
    scan.header.set_xyzt_units("micron", "sec")
    scan.to_filename(tmp_path / "a.nii")
    image = ss.read(tmp_path / "a.nii", lazy=lazy)
    assert np.allclose(image.data, nibabel.load(tmp_path / "a.nii").get_fdata(), atol=1e-4)
    assert image.unit == "um"
    colours = np.stack([VOLUME // 16, VOLUME // 32, VOLUME // 64, VOLUME * 0], -1).astype(np.uint8)
    image = ss.read(write_nifti(tmp_path / "b.nii", colours.view([(c, "u1") for c in "RGBA"])[..., 0]), lazy=lazy)
    assert np.array_equal(image, colours[..., :3])


def test_nrrd_in_bzip2_with_units_and_in_ras(tmp_path):
    header = (
        "NRRD0004\ntype: short\ndimension: 3\nspace: RAS\nsizes: 17 12 5\nendian: big\nencoding: bzip2\n"
        "space directions: (1,0,0) (0,2,0) (0,0,3)\nspace origin: (4,5,6)\n"
        'space units: "microns" "microns" "microns"\n\n'
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + bz2.compress(VOLUME.astype(">i2").tobytes()))
    image = ss.read(tmp_path / "a.nrrd")
    assert np.array_equal(image.data, VOLUME)
    assert (image.spacing, image.unit) == ((3, 2, 1), "um")
    assert position(image, 1, 1, 1) == pytest.approx((-5, -7, 9))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("kind", ["time", "list", "vector"])
def test_an_nrrds_extra_axis_is_what_it_says(tmp_path, kind, first, lazy):
    data = np.stack([VOLUME, VOLUME // 2])
    line = lambda extra, space: f"{extra} {space}" if first else f"{space} {extra}"  # noqa: E731
    header = (
        f"NRRD0004\ntype: short\ndimension: 4\nspace: LPS\nsizes: {line(2, '17 12 5')}\nendian: little\nencoding: raw\n"
        f"kinds: {line(kind, 'domain domain domain')}\nspace directions: {line('none', '(1,0,0) (0,2,0) (0,0,3)')}\n"
    ) + (f"axis {0 if first else 3} index type:=numeric\n\n" if kind == "list" else "\n")
    (tmp_path / "a.nrrd").write_bytes(header.encode() + (np.moveaxis(data, 0, -1) if first else data).tobytes())
    image = ss.read(tmp_path / "a.nrrd", lazy=lazy)
    assert np.array_equal(image, np.moveaxis(data, 0, -1) if kind == "vector" else data)
    assert (image.time_axis, image.spacing) == (None if kind == "vector" else 0, (3, 2, 1))


def test_each_dicom_slice_has_its_own_rescale(tmp_path):
    for z, slope in enumerate((1, 0.25)):
        write_dicom(
            tmp_path / f"{z}.dcm", VOLUME[z], (0, 0, z), z, more={0x281052: ("DS", -1024), 0x281053: ("DS", slope)}
        )
    assert np.array_equal(ss.read(tmp_path).data, [VOLUME[0] - 1024, VOLUME[1] / 4 - 1024])


def test_monochrome1_reads_as_it_looks(tmp_path):
    image = ss.read(write_dicom(tmp_path / "a", VOLUME[0].astype(np.uint16), more={0x280004: ("CS", "MONOCHROME1")}))
    assert np.array_equal(image.data, 65535 - VOLUME[0].astype(int))
    assert image.spacing == (0.7, 0.5)


def test_one_dicom_file_holds_a_volume_or_a_film(tmp_path):
    volume = ss.read(write_itk(tmp_path / "a.dcm", oblique(VOLUME.astype(np.uint16))))
    assert np.array_equal(volume.data, VOLUME)
    assert (volume.time_axis, volume.spacing) == (None, pytest.approx((2, 0.7, 0.5)))
    tags = {0x280008: ("IS", 5), 0x181063: ("DS", 40)}
    film = ss.read(write_dicom(tmp_path / "b.dcm", VOLUME, storage="1.2.840.10008.5.1.4.1.1.3.1", more=tags))
    assert np.array_equal(film.data, VOLUME)
    assert film.time_axis == 0


def test_the_frames_of_one_file_go_by_their_positions(tmp_path):
    def item(content):
        return b"\xfe\xff\0\xe0" + len(content).to_bytes(4, "little") + content

    frames = b"".join(item(element(0x209113, "SQ", item(element(0x200032, "DS", (1, 2, z))))) for z in (8, 8, 5, 5))
    tags = {0x280008: ("IS", 4), 0x200032: None, 0x52009230: ("SQ", frames)}
    image = ss.read(write_dicom(tmp_path / "a.dcm", VOLUME[:4], storage="1.2.840.10008.5.1.4.1.1.4.1", more=tags))
    assert np.array_equal(image.data, VOLUME[[[2, 0], [3, 1]]])
    assert image.time_axis == 0
    assert position(image, 1, 0, 0) == pytest.approx((1, 2, 8))


@pytest.mark.parametrize("is_defined", [False, True])
def test_an_icon_is_not_taken_for_the_pixels(tmp_path, is_defined):
    icon = element(0x7FE00010, "OW", bytes(8))
    size = lambda content: (len(content) if is_defined else 2**32 - 1).to_bytes(4, "little")  # noqa: E731
    item = b"\xfe\xff\0\xe0" + size(icon) + icon + (b"" if is_defined else b"\xfe\xff\x0d\xe0\0\0\0\0")
    sequence = b"\x88\0\1\2SQ\0\0" + size(item) + item + (b"" if is_defined else b"\xfe\xff\xdd\xe0\0\0\0\0")
    path = write_dicom(tmp_path / "a.dcm", VOLUME[0])
    path.write_bytes(path.read_bytes().replace(b"\xe0\x7f\x10\0OW", sequence + b"\xe0\x7f\x10\0OW"))
    assert np.array_equal(ss.read(path).data, VOLUME[0])


def test_packed_dicom(tmp_path):
    path = write_itk(tmp_path / "a.dcm", SimpleITK.GetImageFromArray(VOLUME[0]), packed=True)
    assert np.array_equal(ss.read(path).data, VOLUME[0])


def test_gantry_tilt_keeps_positions_and_volumes(tmp_path):
    image = ss.read(write_series(tmp_path, step=(0, 0.6, 2), turn=np.eye(3)))
    assert image.spacing == pytest.approx((2, 0.7, 0.5))
    assert position(image, 4, 1, 0) == pytest.approx((10, -20 + 2.4 + 0.7, 38))


def test_repeated_positions_are_time_points_but_copies_are_not(tmp_path):
    for number in range(4):
        write_dicom(tmp_path / f"{9 - number}.dcm", VOLUME[number], (0, 0, number % 2), number)
    (tmp_path / "9 copy.dcm").write_bytes((tmp_path / "9.dcm").read_bytes())
    image = ss.read(tmp_path)
    assert image.time_axis == 0
    assert np.array_equal(image.data, VOLUME[:4].reshape(2, 2, 12, 17))


def test_dicom_without_positions_goes_by_number(tmp_path):
    for number, plane in enumerate(VOLUME):
        write_dicom(tmp_path / f"{9 - number}.dcm", plane, number=number, more={0x200032: None})
    image = ss.read(tmp_path)
    assert np.array_equal(image.data, VOLUME)
    assert image.time_axis is None


def test_what_lies_beside_a_series_is_passed_over(tmp_path):
    write_series(tmp_path)
    write_dicom(tmp_path / "DICOMDIR", VOLUME[0], series=7, storage="1.2.840.10008.1.3.10")
    write_dicom(tmp_path / "dose.dcm", VOLUME[0], series=8, storage="1.2.840.10008.5.1.4.1.1.88.67")
    (tmp_path / "._IM0_0").write_bytes((tmp_path / "IM0_0").read_bytes()[:200])
    (tmp_path / "README").write_text("a scan")
    assert np.array_equal(ss.read(tmp_path).data, VOLUME)
    assert is_image(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "unevenly spaced, from 2 to 4 mm, as between IM3_1 and IM4_3"),
        (lambda path: write_dicom(path, VOLUME[0], series=2), "2 images: series 1, series 2"),
        (lambda path: write_dicom(path, VOLUME[0, 1:], turn=TURN), "IM1_2 differs .* in size or orientation"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "IM1_2 cannot be read: it is cut short"),
        (lambda path: path.with_name("last.dcm").touch(), "last.dcm cannot be read"),
        (lambda path: path.with_name("IM2_4").write_bytes(b""), "IM2_4 cannot be read"),
    ],
)
def test_a_series_that_is_no_even_volume_is_refused(tmp_path, spoil, message):
    spoil(write_series(tmp_path) / "IM1_2")
    with pytest.raises(ValueError, match=message):
        ss.read(tmp_path)
